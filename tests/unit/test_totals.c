#include "unit.h"

#include "agent/totals.h"
#include "portable.h"
#include "profile/losses.h"

#define HOUR_NS (3600 * NS_PER_S)

/* Each service is one process, which sleeps for the time. */
static void add_services(struct totals *totals, int first, int count, uint64_t time_ns,
			 uint64_t now_ns)
{
	struct profile *profile = profile_new();

	for (int number = first; number < first + count; number++) {
		struct process_key process = { .pid = number + 1 };
		struct thread_key thread = { .process =
						     table_intern(&profile->processes, &process) };
		struct sample sample = {
			.key = { table_intern(&profile->threads, &thread), .state = STATE_SLEEP },
			.time_ns = time_ns,
		};
		char *name = alloc_format("s%d", number);

		profile_set_label(profile, thread.process, LABEL_SERVICE, name);
		profile_add_sample(profile, &sample);
		free(name);
	}
	profile_add_loss(profile, LOST_RING_FULL, 3);
	totals_add(totals, profile, now_ns);
	profile_free(profile);
}

static int count_in_metrics(const struct totals *totals, const char *part)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int count = 0;

	totals_write_metrics(out, totals);
	fclose(out);
	for (const char *at = text; (at = strstr(at, part)); at++)
		count++;
	free(text);
	return count;
}

static void services_are_bounded_and_those_that_left_make_room(void **state)
{
	struct totals *totals = totals_new();

	add_services(totals, 0, 300, NS_PER_S, HOUR_NS);
	assert_int_equal(count_in_metrics(totals, "state=\"sleep\"} 1.000000000"), 256);
	assert_int_equal(count_in_metrics(totals, "\"<other>\",state=\"sleep\"} 44.000000000"), 1);

	add_services(totals, 0, 1, NS_PER_S, 3 * HOUR_NS);
	add_services(totals, 299, 1, NS_PER_S, 3 * HOUR_NS);
	assert_int_equal(count_in_metrics(totals, "state=\"sleep\"}"), 2);
	assert_int_equal(count_in_metrics(totals, "\"s0\",state=\"sleep\"} 2.000000000"), 1);
	assert_int_equal(count_in_metrics(totals, "\"s299\",state=\"sleep\"} 1.000000000"), 1);
	assert_int_equal(count_in_metrics(totals, "{cause=\"ring_buffer_full\"} 9\n"), 1);
	assert_int_equal(count_in_metrics(totals, "gc_pauses_total{"), 0);
	totals_free(totals);
}

static void thread_time_goes_past_64_bits_of_nanoseconds(void **state)
{
	struct totals *totals = totals_new();

	for (int i = 0; i < 20; i++)
		add_services(totals, 0, 1, 1000000000 * NS_PER_S + NS_PER_S / 8, HOUR_NS);
	assert_int_equal(count_in_metrics(totals, "state=\"sleep\"} 20000000002.500000000"), 1);
	totals_free(totals);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(services_are_bounded_and_those_that_left_make_room),
		cmocka_unit_test(thread_time_goes_past_64_bits_of_nanoseconds),
	};

	return cmocka_run_group_tests_name("totals", tests, NULL, NULL);
}
