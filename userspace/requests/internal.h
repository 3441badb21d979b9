/* Shared by the files of this folder only. */
#pragma once

#include "profile/requests.h"
#include "requests/requests.h"

/* An address is used again at once, so an entry outlasts its request. */
struct open_request {
	struct open_key {
		uint64_t image_id;
		uint64_t addr;
	} key;
	struct request *request; /* or NULL */
};

struct counted_bucket {
	struct counted_key {
		uint64_t thread_id;
		uint64_t floor_ns;
		uint64_t endpoint; /* in `names` */
	} key;
	struct request_bucket sums;
};

/* The slowest requests of one endpoint of one service. */
struct ranking {
	struct ranking_key {
		uint32_t service; /* both in `names` */
		uint32_t endpoint;
	} key;
	struct ranked_request {
		uint64_t duration_ns;
		struct request *request;      /* NULL once a window has it */
	} places[SLOW_REQUESTS_PER_ENDPOINT]; /* the slowest first */
};

struct requests {
	struct recording_env *env;
	struct process_table *table;
	struct stack_store *store;
	struct timeline *timeline;
	bool has_gaps; /* in its counts */

	struct string_pool names;
	struct table open;
	struct table buckets; /* of the open window */
	struct table rankings;
	uint64_t overdue_ns;
	request_list overdue;
	uint64_t lost_mark_cnt;

	bool holds_marks; /* while a window is being closed */
	bool is_last_window;
	VEC(struct request_record *) held_marks;

	uint64_t last_shared_ns; /* when a request that shares its thread was last heard of */
	uint64_t next_reading_ns;
	uint64_t history_read_cnt; /* of entries that had been written by then */
};

static inline uint64_t request_end_ns(const struct request *request, uint64_t now_ns)
{
	return request->end_ns ?: now_ns;
}

/* request.c: releases each of them. */
void request_list_free(request_list *list);

/* suspensions.c: reads an open request's trace id, and where it is suspended. */
void request_inspect(struct requests *requests, struct request *request);
/* The tag of the request that a thread works for now, or 0. */
uint32_t request_read_current_tag(const struct followed_thread *thread);

/* request_verdict.c: copies their entries out of the history, unless they have them. */
void requests_read_history(struct requests *requests, const request_list *list);

/* ranking.c */
void ranking_offer(struct requests *requests, struct request *request);
/* Those that no window has had yet. The caller frees the list. */
request_list ranking_list_new(const struct requests *requests);
/* With `keeps_durations`, a later request must beat these to be ranked. */
void ranking_drop_requests(struct requests *requests, bool keeps_durations);
