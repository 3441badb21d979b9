#include "unit.h"

#include "timeline/stretches.h"

#define MS NS_PER_MS
#define PERIOD_NS (50 * MS)

enum {
	ORDINARY = 1,
	GUILTY = 3,
	SELECTOR = 5,
	COLLECTOR = 7
};

struct slice {
	enum time_kind kind;
	uint64_t ms;
};

static struct history_entry sliced(uint64_t start_ms, struct slice first, struct slice second)
{
	struct history_entry entry = { .start_ns = start_ms * MS, .end_ns = start_ms * MS };

	slice_add(&entry, first.kind, first.ms * MS);
	slice_add(&entry, second.kind, second.ms * MS);
	return entry;
}

static struct history_entry sampled(uint64_t start_ms, uint64_t cpu_ms, uint64_t idle_ms,
				    uint64_t stack_id)
{
	struct history_entry entry = sliced(start_ms, (struct slice){ TIME_CPU, cpu_ms },
					    (struct slice){ TIME_EPOLL, idle_ms });

	entry.kind = stack_id == COLLECTOR ? TIME_GC_PROBED : TIME_CPU;
	entry.stack_id = stack_id;
	entry.weight_ns = PERIOD_NS;
	return entry;
}

static struct history_entry drawn(struct history_entry entry, struct slice wait, uint64_t stack_id)
{
	entry.kind = wait.kind;
	entry.stack_id = stack_id;
	entry.end_ns += wait.ms * MS;
	entry.weight_ns = PERIOD_NS;
	return entry;
}

static stretch_list lay_out(const struct history_entry *entries, size_t count,
			    struct spotlight spotlight)
{
	stretch_list list = { 0 };
	uint64_t at_ns = entries[0].start_ns;

	stretches_lay_out(entries, count, &spotlight, PERIOD_NS, &list);
	vec_for_each(stretch, &list) {
		assert_int_equal(stretch->start_ns, at_ns);
		at_ns = stretch->end_ns;
	}
	assert_int_equal(at_ns, entries[count - 1].end_ns);
	return list;
}

static uint64_t ms_of(const stretch_list *list, uint64_t from_ms, uint64_t to_ms,
		      enum time_kind kind, uint64_t stack_id)
{
	uint64_t sum_ns = 0;

	vec_for_each(stretch, list) {
		if (stretch->kind == kind && stretch->stack_id == stack_id)
			sum_ns += excess_u64(min_u64(stretch->end_ns, to_ms * MS),
					     max_u64(stretch->start_ns, from_ms * MS));
	}
	return sum_ns / MS;
}

static void a_stall_has_only_its_own_stacks_and_no_idle_time(void **state)
{
	const struct history_entry entries[] = {
		sampled(0, 20, 30, ORDINARY),
		sampled(50, 30, 20, GUILTY),
		sampled(100, 50, 0, GUILTY),
		sampled(150, 30, 20, ORDINARY),
	};
	stretch_list list =
		lay_out(entries, ARRAY_LEN(entries), (struct spotlight){ 80 * MS, 170 * MS, true });

	assert_int_equal(ms_of(&list, 80, 170, TIME_CPU, GUILTY), 90);
	assert_int_equal(ms_of(&list, 0, 200, TIME_CPU, GUILTY), 90);
	assert_int_equal(ms_of(&list, 0, 200, TIME_CPU, ORDINARY), 40);
	free(list.items);
}

static void a_stall_with_no_sample_borrows_none_from_outside(void **state)
{
	const struct history_entry entries[] = { sampled(0, 50, 0, ORDINARY),
						 sampled(50, 50, 0, ORDINARY) };
	struct spotlight spotlight = { 60 * MS, 90 * MS, true };
	stretch_list list = lay_out(entries, ARRAY_LEN(entries), spotlight);

	assert_int_equal(ms_of(&list, 60, 90, TIME_CPU, 0), 30);
	free(list.items);

	spotlight.look = (struct stretch){ 0, 80 * MS, GUILTY, TIME_CPU };
	list = lay_out(entries, ARRAY_LEN(entries), spotlight);
	assert_int_equal(ms_of(&list, 0, 100, TIME_CPU, GUILTY), 30);
	free(list.items);
}

static void a_gil_wait_fills_its_incident_at_both_edges(void **state)
{
	const struct slice gil = { TIME_GIL, 30 }, cpu = { TIME_CPU, 20 };
	struct history_entry entries[] = {
		sliced(0, gil, cpu),
		drawn(sliced(50, gil, (struct slice){ TIME_GIL }), (struct slice){ TIME_GIL, 20 },
		      SELECTOR),
		sliced(100, gil, cpu),
	};
	stretch_list list =
		lay_out(entries, ARRAY_LEN(entries), (struct spotlight){ 20 * MS, 130 * MS });

	assert_int_equal(ms_of(&list, 20, 130, TIME_GIL, SELECTOR), 110);
	free(list.items);
}

static void a_probed_collection_has_its_measured_length(void **state)
{
	const struct history_entry entries[] = {
		sampled(0, 50, 0, ORDINARY),
		sampled(50, 50, 0, COLLECTOR),
		{ .start_ns = 90 * MS, .end_ns = 115 * MS, .kind = TIME_GC_PAUSE },
		sampled(100, 50, 0, ORDINARY),
	};
	stretch_list list = lay_out(entries, ARRAY_LEN(entries), (struct spotlight){ 0 });

	assert_int_equal(ms_of(&list, 90, 115, TIME_GC_PROBED, COLLECTOR), 25);
	assert_int_equal(ms_of(&list, 0, 150, TIME_CPU, ORDINARY), 125);
	free(list.items);
}

static void a_wait_comes_after_the_slice_and_then_its_delay(void **state)
{
	struct history_entry entry = sliced(0, (struct slice){ TIME_CPU, 10 }, (struct slice){ 0 });

	entry.end_ns = 316 * MS;
	entry.kind = TIME_SLEEP;
	entry.stack_id = GUILTY;
	entry.queued_ns = 5 * MS;
	entry.waking_ns = MS;

	stretch_list list = lay_out(&entry, 1, (struct spotlight){ 0 });

	assert_int_equal(ms_of(&list, 0, 10, TIME_CPU, 0), 10);
	assert_int_equal(ms_of(&list, 10, 310, TIME_SLEEP, GUILTY), 300);
	assert_int_equal(ms_of(&list, 310, 315, TIME_RUNQUEUE, GUILTY), 5);
	assert_int_equal(ms_of(&list, 315, 316, TIME_WAKING, GUILTY), 1);
	free(list.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stall_has_only_its_own_stacks_and_no_idle_time),
		cmocka_unit_test(a_stall_with_no_sample_borrows_none_from_outside),
		cmocka_unit_test(a_gil_wait_fills_its_incident_at_both_edges),
		cmocka_unit_test(a_probed_collection_has_its_measured_length),
		cmocka_unit_test(a_wait_comes_after_the_slice_and_then_its_delay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
