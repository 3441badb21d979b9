#include "profile/requests.h"

#include "portable.h"

#define BUCKET_BITS 6

struct endpoint_tally {
	struct endpoint_tally_key {
		uint32_t service;
		uint32_t endpoint;
	} key;
	uint32_t count;
};

uint64_t request_floor_ns(uint64_t duration_ns)
{
	uint64_t dropped_bit_cnt = excess_u64(64 - __builtin_clzll(duration_ns | 1), BUCKET_BITS);

	return duration_ns >> dropped_bit_cnt << dropped_bit_cnt;
}

void request_bucket_add(struct request_bucket *sum, const struct request_bucket *more)
{
	sum->count += more->count;
	sum->time_ns += more->time_ns;
	sum->longest_ns = max_u64(sum->longest_ns, more->longest_ns);
}

void profile_add_requests(struct profile *profile, const struct request_bucket *bucket)
{
	if (bucket->count)
		request_bucket_add(table_upsert(&profile->request_buckets, &bucket->key), bucket);
}

void profile_add_slow_request(struct profile *profile, const struct incident *request)
{
	vec_push(&profile->slow_requests, *request);
	if (profile->slow_requests.count > 2UL * SLOW_REQUESTS_MAX)
		profile_settle_slow_requests(profile);
}

static int slowest_first(const void *left, const void *right)
{
	const struct incident *a = left, *b = right;

	return compare_numbers(b->duration_ns, a->duration_ns)
		       ?: compare_numbers(a->start_unix_ns, b->start_unix_ns)
		       ?: compare_numbers(a->culprit.tid, b->culprit.tid);
}

void profile_settle_slow_requests(struct profile *profile)
{
	struct table tallies = TABLE_OF(struct endpoint_tally);
	incident_list *list = &profile->slow_requests;
	size_t kept_cnt = 0;

	vec_sort(list, slowest_first);
	for (size_t i = 0; i < list->count && kept_cnt < SLOW_REQUESTS_MAX; i++) {
		const struct incident *request = &list->items[i];
		const char *service = profile_label(
			profile, profile_thread(profile, request->thread)->key.process,
			LABEL_SERVICE);
		struct endpoint_tally_key key = {
			string_pool_find(&profile->strings, service ?: ""), request->labels.endpoint
		};
		struct endpoint_tally *tally = table_upsert(&tallies, &key);

		if (tally->count++ < SLOW_REQUESTS_PER_ENDPOINT)
			list->items[kept_cnt++] = *request;
	}
	list->count = kept_cnt;
	table_clear(&tallies);
}

void profile_keep_requests(struct profile *profile, const bool *are_wanted)
{
	struct table buckets = profile->request_buckets;
	size_t kept_cnt = 0;

	profile->request_buckets = TABLE_OF(struct request_bucket);
	table_for_each(const struct request_bucket, bucket, &buckets) {
		if (are_wanted && are_wanted[bucket->key.endpoint])
			profile_add_requests(profile, bucket);
	}
	table_clear(&buckets);
	vec_for_each(request, &profile->slow_requests) {
		if (are_wanted && are_wanted[request->labels.endpoint])
			profile->slow_requests.items[kept_cnt++] = *request;
	}
	profile->slow_requests.count = kept_cnt;
}
