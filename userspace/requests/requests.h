/*
 * --requests: hears the start and the end of each request, counts
 * them, and says where the time of the slowest went.
 */
#pragma once

#include "timeline/timeline.h"

struct requests;

/* Where a request was suspended when the recorder looked. */
struct suspension {
	uint64_t at_ns;
	uint64_t weight_ns; /* the time since the look before */
	uint64_t stack_id;
};

/* Times are on monotonic_ns(). */
struct request {
	uint64_t image_id;
	uint64_t addr;
	uint64_t thread_id; /* in which it began */
	uint64_t start_ns;
	uint64_t end_ns;   /* 0 while it is open */
	bool is_cut_short; /* by the end of its thread or of the recording, so it is in no count */
	bool shares_thread;
	bool is_overdue;
	bool was_listed_ended; /* as overdue */
	char *endpoint;	       /* NULL unless the hook has marked its end */
	char trace_id[TRACE_ID_CHARS + 1];
	uint32_t settled_triggers; /* for them to use */
	uint32_t reference_cnt;
	uint64_t seen_ns;
	VEC(struct suspension) suspensions;
	bool has_history;
	entry_list history; /* its thread's entries, and those of others that have its tag */
};

typedef VEC(struct request *) request_list;

/* `overdue_ns` is the lowest limit of a trigger, or 0. Those after it take NULL too. */
struct requests *requests_new(struct process_table *table, struct stack_store *store,
			      struct timeline *timeline, uint64_t overdue_ns);
void requests_free(struct requests *requests);
/* Follows the reading of BPF's records. */
void requests_look(struct requests *requests);
/* Reads where requests are suspended, which is due more often than a look. */
uint64_t requests_due_ns(const struct requests *requests);
void requests_read_suspended(struct requests *requests);
/* The steps of closing a window. The recorder's own cut goes between the first two. */
void requests_hold_marks(struct requests *requests, bool is_last);
void requests_cut(struct requests *requests);
void requests_export(struct requests *requests, struct profile *profile);
void requests_mark_stacks(const struct requests *requests);
void requests_end_window(struct requests *requests);

/* The rest need one that isn't NULL. */
void requests_take_mark(struct requests *requests, const struct request_record *record);

/* Those that have reached overdue_ns. One that has ended is listed for the last time. */
const request_list *requests_list_overdue(struct requests *requests);
struct request *request_retain(struct request *request);
/* These two take NULL too. */
void request_release(struct request *request);
void request_mark_stacks(const struct request *request, struct stack_store *store);
/* Reads what its verdict needs. */
void request_prepare(struct requests *requests, struct request *request);
/* Sets all of a verdict that is about the request, up to end_ns. Its thread must be known. */
void request_judge(struct requests *requests, const struct request *request, uint64_t end_ns,
		   struct profile *profile, struct catalog_export *export, struct incident *out);
