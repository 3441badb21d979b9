/* Percentiles against a sort of all durations, and the limits on the slowest requests. */
#include "unit.h"

#include "analysis/request_figures.h"
#include "portable.h"
#include "profile/requests.h"

#define WINDOW_CNT 7

static struct profile *new_window(void)
{
	struct profile *profile = profile_new();

	profile->has_requests = true;
	profile->window_cnt = 1;
	table_intern(&profile->processes, &(struct process_key){ .pid = 1 });
	table_intern(&profile->threads, &(struct thread_key){ .tid = 1 });
	return profile;
}

static void add_request(struct profile *profile, const char *endpoint, uint64_t duration_ns)
{
	uint32_t name = profile_intern(profile, endpoint);

	profile_add_requests(
		profile,
		&(struct request_bucket){
			{ request_floor_ns(duration_ns), 0, name }, 1, duration_ns, duration_ns });
	profile_add_slow_request(profile,
				 &(struct incident){ INCIDENT_REQUEST, .duration_ns = duration_ns,
						     .labels = { name } });
}

static int by_value(const void *left, const void *right)
{
	return compare_numbers(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Durations go from 1 us to over a minute. */
static void check_windows(uint64_t seed, size_t count)
{
	uint64_t *durations_ns = alloc_zeroed(count, sizeof(*durations_ns));
	struct profile *sum = profile_new();

	for (size_t first = 0; first < WINDOW_CNT; first++) {
		struct profile *window = new_window();

		for (size_t i = first; i < count; i += WINDOW_CNT) {
			uint64_t random = hash_pair(seed, i);

			durations_ns[i] = (1000 + random % 1000) << (random >> 32) % 27;
			add_request(window, "GET /", durations_ns[i]);
		}
		profile_merge(sum, window);
		profile_free(window);
	}
	qsort(durations_ns, count, sizeof(*durations_ns), by_value);

	request_rows rows = request_rows_sum(sum, &(struct view){ 0 });

	assert_int_equal(rows.count, 1);
	assert_int_equal(rows.items->count, count);
	assert_int_equal(rows.items->longest_ns, durations_ns[count - 1]);
	for (int i = 0; i < PERCENTILE_CNT; i++) {
		uint64_t true_ns = durations_ns[(count * request_percentiles[i] + 99) / 100 - 1];

		assert_in_range(rows.items->percentile_ns[i], true_ns - true_ns / 32,
				true_ns + true_ns / 32);
	}
	assert_int_equal(sum->slow_requests.count, min_u64(count, SLOW_REQUESTS_PER_ENDPOINT));
	for (size_t i = 0; i < sum->slow_requests.count; i++)
		assert_int_equal(sum->slow_requests.items[i].duration_ns,
				 durations_ns[count - 1 - i]);
	free(rows.items);
	free(durations_ns);
	profile_free(sum);
}

static void windows_add_up_to_the_figures_of_all_their_requests(void **state)
{
	static const size_t counts[] = { 1, 2, 99, 100, 101, 30000 };

	for (size_t i = 0; i < ARRAY_LEN(counts); i++)
		check_windows(i + 1, counts[i]);
}

static void many_endpoints_keep_only_the_slowest_of_all(void **state)
{
	struct profile *profile = new_window();
	const uint64_t count = 3ULL * SLOW_REQUESTS_MAX;

	for (uint64_t i = 1; i <= count; i++) {
		char *name = alloc_format("test_%d", (int)i);

		add_request(profile, name, i);
		free(name);
	}
	profile_settle_slow_requests(profile);
	assert_int_equal(profile->request_buckets.count, count);
	assert_int_equal(profile->slow_requests.count, SLOW_REQUESTS_MAX);
	assert_int_equal(profile->slow_requests.items[SLOW_REQUESTS_MAX - 1].duration_ns,
			 count - SLOW_REQUESTS_MAX + 1);
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(windows_add_up_to_the_figures_of_all_their_requests),
		cmocka_unit_test(many_endpoints_keep_only_the_slowest_of_all),
	};

	return cmocka_run_group_tests_name("requests", tests, NULL, NULL);
}
