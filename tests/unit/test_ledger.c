#include "unit.h"

#include "recorder/lending.h"

#define THREAD 7
#define STACK_CNT 8

struct shares {
	uint64_t ns[STACK_CNT][TIME_KIND_SLOTS];
};

static void take(void *context, const struct ledger_share *share)
{
	((struct shares *)context)->ns[share->key.stack_id][share->key.kind] += share->time_ns;
}

static void add(struct ledger *ledger, uint64_t stack_id, enum time_kind kind,
		struct counter counter)
{
	ledger_add_counter(ledger, &(struct counter_key){ stack_id, THREAD, kind, 0 }, &counter);
}

static struct shares settle(struct ledger *ledger)
{
	struct shares shares = { 0 };

	ledger_settle(ledger, take, &shares);
	ledger_clear(ledger);
	return shares;
}

static void samples_share_the_measured_cpu_to_the_nanosecond(void **state)
{
	struct ledger ledger;

	ledger_init(&ledger);
	add(&ledger, 1, TIME_CPU, (struct counter){ .event_cnt = 1 });
	add(&ledger, 3, TIME_CPU, (struct counter){ .event_cnt = 1 });
	add(&ledger, 5, TIME_GC_INFERRED, (struct counter){ .event_cnt = 1 });
	ledger_add_total(&ledger, THREAD, TIME_CPU, 0, 100);

	struct shares shares = settle(&ledger);

	assert_int_equal(shares.ns[1][TIME_CPU], 33);
	assert_int_equal(shares.ns[3][TIME_CPU], 33);
	assert_int_equal(shares.ns[5][TIME_GC_INFERRED], 34);
	assert_int_equal(shares.ns[0][TIME_CPU], 0);
}

static void measured_waits_are_not_scaled(void **state)
{
	struct ledger ledger;

	ledger_init(&ledger);
	add(&ledger, 1, TIME_SLEEP, (struct counter){ .event_cnt = 1, .measured_ns = 600 });
	add(&ledger, 3, TIME_SLEEP, (struct counter){ .event_cnt = 9, .sampled_ns = 30 });
	add(&ledger, 5, TIME_SLEEP, (struct counter){ .event_cnt = 1, .sampled_ns = 10 });
	ledger_add_total(&ledger, THREAD, TIME_SLEEP, 0, 1000);

	struct shares shares = settle(&ledger);

	assert_int_equal(shares.ns[1][TIME_SLEEP], 600);
	assert_int_equal(shares.ns[3][TIME_SLEEP], 300);
	assert_int_equal(shares.ns[5][TIME_SLEEP], 100);
}

static void time_with_no_sample_has_no_stack(void **state)
{
	struct ledger ledger;

	ledger_init(&ledger);
	add(&ledger, 1, TIME_LOCK, (struct counter){ .event_cnt = 1, .measured_ns = 600 });
	add(&ledger, 3, TIME_CPU, (struct counter){ .event_cnt = 5 });
	ledger_add_total(&ledger, THREAD, TIME_LOCK, 0, 1000);
	ledger_add_total(&ledger, THREAD, TIME_GC_PROBED, 2, 50);
	ledger_add_total(&ledger, THREAD + 1, TIME_CPU, 0, 70);

	struct shares shares = settle(&ledger);

	assert_int_equal(shares.ns[0][TIME_LOCK], 400);
	assert_int_equal(shares.ns[0][TIME_GC_PROBED], 50);
	assert_int_equal(shares.ns[0][TIME_CPU], 70);
	assert_int_equal(shares.ns[3][TIME_CPU], 0);
}

static void a_year_of_weights_does_not_overflow(void **state)
{
	const uint64_t year_ns = 365ULL * 86400 * NS_PER_S;
	struct ledger ledger;

	ledger_init(&ledger);
	add(&ledger, 1, TIME_IO, (struct counter){ .sampled_ns = 3 * year_ns });
	add(&ledger, 3, TIME_IO, (struct counter){ .sampled_ns = year_ns });
	ledger_add_total(&ledger, THREAD, TIME_IO, 0, year_ns);
	assert_int_equal(settle(&ledger).ns[3][TIME_IO], year_ns / 4);
}

static struct shares lend(uint32_t lender_cnt, uint32_t borrowers_family)
{
	struct shares shares = { 0 };
	struct lending lending;

	lending_init(&lending);
	for (uint32_t i = 0; i < lender_cnt; i++)
		lending_add_lender(
			&lending, 1,
			&(struct counter_key){ i ? 1 : 3, i, i ? TIME_CPU : TIME_GC_INFERRED, 0 },
			i ? 1 : 3);
	for (uint32_t i = 0; i < 7; i++)
		lending_add_borrower(&lending, borrowers_family,
				     &(struct ledger_share){ { 0, 100 + i, TIME_CPU, 0 }, 120 });
	lending_settle(&lending, take, &shares);
	return shares;
}

static void unsampled_time_is_lent_stacks_by_weight(void **state)
{
	struct shares shares = lend(LENDERS_MIN, 1);

	assert_int_equal(shares.ns[3][TIME_GC_INFERRED], 210);
	assert_int_equal(shares.ns[1][TIME_CPU], 630);
	assert_int_equal(shares.ns[0][TIME_CPU], 0);
}

static void too_few_lenders_and_strangers_lend_nothing(void **state)
{
	assert_int_equal(lend(LENDERS_MIN - 1, 1).ns[0][TIME_CPU], 840);
	assert_int_equal(lend(LENDERS_MIN, 2).ns[0][TIME_CPU], 840);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_share_the_measured_cpu_to_the_nanosecond),
		cmocka_unit_test(measured_waits_are_not_scaled),
		cmocka_unit_test(time_with_no_sample_has_no_stack),
		cmocka_unit_test(unsampled_time_is_lent_stacks_by_weight),
		cmocka_unit_test(too_few_lenders_and_strangers_lend_nothing),
		cmocka_unit_test(a_year_of_weights_does_not_overflow),
	};

	return cmocka_run_group_tests_name("ledger", tests, NULL, NULL);
}
