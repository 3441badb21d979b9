#include "analysis/request_figures.h"

#include "portable.h"
#include "profile/requests.h"

const uint32_t request_percentiles[PERCENTILE_CNT] = { 50, 90, 99 };

static int by_endpoint_and_duration(const void *left, const void *right)
{
	const struct request_key *a = left, *b = right;

	return compare_numbers(a->endpoint, b->endpoint)
		       ?: compare_numbers(a->floor_ns, b->floor_ns);
}

static int most_time_first(const void *left, const void *right)
{
	const struct request_row *a = left, *b = right;

	return compare_numbers(b->time_ns, a->time_ns) ?: compare_numbers(a->endpoint, b->endpoint);
}

/* The rank counts from 1. Only a bucket's longest request is known by itself. */
static uint64_t duration_at_rank_ns(const struct request_bucket *bucket, uint64_t rank)
{
	for (; rank > bucket->count; bucket++)
		rank -= bucket->count;
	return rank == bucket->count ? bucket->longest_ns
				     : min_u64(bucket->time_ns / bucket->count, bucket->longest_ns);
}

/* Of one endpoint's buckets, which are in order. */
static struct request_row sum_row(const struct request_bucket *buckets, size_t bucket_cnt)
{
	struct request_bucket sum = { 0 };

	for (size_t i = 0; i < bucket_cnt; i++)
		request_bucket_add(&sum, &buckets[i]);

	struct request_row row = { buckets->key.endpoint, sum.count, sum.time_ns,
				   .longest_ns = sum.longest_ns };

	for (int i = 0; i < PERCENTILE_CNT; i++)
		row.percentile_ns[i] = duration_at_rank_ns(
			buckets,
			((unsigned __int128)sum.count * request_percentiles[i] + 99) / 100);
	return row;
}

request_rows request_rows_sum(const struct profile *profile, const struct view *view)
{
	struct table sums = TABLE_OF(struct request_bucket);
	request_rows rows = { 0 };

	table_for_each(const struct request_bucket, bucket, &profile->request_buckets) {
		struct request_key key = { bucket->key.floor_ns, 0, bucket->key.endpoint };

		if (view_has_thread(view, profile, bucket->key.thread))
			request_bucket_add(table_upsert(&sums, &key), bucket);
	}

	struct request_bucket *buckets = sums.entries;

	if (sums.count)
		qsort(buckets, sums.count, sizeof(*buckets), by_endpoint_and_duration);
	for (size_t start = 0, end = 0; start < sums.count; start = end) {
		while (end < sums.count && buckets[end].key.endpoint == buckets[start].key.endpoint)
			end++;
		vec_push(&rows, sum_row(buckets + start, end - start));
	}
	vec_sort(&rows, most_time_first);
	table_clear(&sums);
	return rows;
}

incident_list request_list_slowest(const struct profile *profile, const struct view *view,
				   size_t count)
{
	incident_list list = { 0 };

	vec_for_each(request, &profile->slow_requests) {
		if (list.count < count && view_has_thread(view, profile, request->thread))
			vec_push(&list, *request);
	}
	return list;
}
