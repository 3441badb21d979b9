/* Chooses the requests that are slow enough to be worth a verdict. */
#include "requests/internal.h"

void ranking_offer(struct requests *requests, struct request *request)
{
	const struct followed_thread *thread = thread_by_id(requests->table, request->thread_id);
	const char *service = thread ? thread->process->labels.values[FOUND_SERVICE] : NULL;
	struct ranking_key key = { string_pool_intern(&requests->names, service ?: ""),
				   string_pool_intern(&requests->names, request->endpoint ?: "") };
	struct ranked_request *places =
		((struct ranking *)table_upsert(&requests->rankings, &key))->places;
	uint64_t duration_ns = request->end_ns - request->start_ns;
	size_t index = SLOW_REQUESTS_PER_ENDPOINT - 1;

	if (duration_ns <= places[index].duration_ns)
		return;
	request_release(places[index].request);
	for (; index && duration_ns > places[index - 1].duration_ns; index--)
		places[index] = places[index - 1];
	places[index] = (struct ranked_request){ duration_ns, request_retain(request) };
}

static int slowest_first(const void *left, const void *right)
{
	const struct request *a = *(struct request *const *)left,
			     *b = *(struct request *const *)right;

	return compare_numbers(b->end_ns - b->start_ns, a->end_ns - a->start_ns);
}

request_list ranking_list_new(const struct requests *requests)
{
	request_list list = { 0 };

	table_for_each(const struct ranking, ranking, &requests->rankings) {
		for (size_t i = 0; i < SLOW_REQUESTS_PER_ENDPOINT; i++) {
			if (ranking->places[i].request)
				vec_push(&list, ranking->places[i].request);
		}
	}
	vec_sort(&list, slowest_first);
	list.count = min_u64(list.count, SLOW_REQUESTS_MAX);
	vec_for_each(request, &list)
		request_retain(*request);
	return list;
}

void ranking_drop_requests(struct requests *requests, bool keeps_durations)
{
	table_for_each(struct ranking, ranking, &requests->rankings) {
		for (size_t i = 0; i < SLOW_REQUESTS_PER_ENDPOINT; i++) {
			request_release(ranking->places[i].request);
			ranking->places[i].request = NULL;
		}
	}
	if (!keeps_durations)
		table_clear(&requests->rankings);
}
