/* Shared by the files of this folder only. */
#pragma once

#include "injection/injector.h"
#include "kernel/tracing.h"
#include "processes/processes.h"
#include "stacks/stack_store.h"
#include "tracing/call_ledger.h"
#include "tracing/call_tasks.h"
#include "tracing/hook_server.h"
#include "tracing/tick_clock.h"
#include "tracing/tracer.h"

/* How far tracing has got with a process's present image. */
struct traced_image {
	uint64_t image_id;
	bool predates_trace;
	bool is_python;
	bool is_checked;
	bool is_fed;
	bool is_refused;
	enum hook_phase seen_phase;
	struct injection injection;
};

struct traced_process {
	struct traced_image image;
	struct trace_coverage coverage;
	struct python_attachment *function_attachment;
	uint64_t counted_probe_loss_cnt;
	uint32_t gaps; /* a bit for each enum trace_gap that it has had */
};

/* An image that began during the trace, and that the function probes reached in this window. */
struct new_image {
	uint64_t key; /* its id */
	struct followed_process *process;
	uint64_t first_function_id; /* the outermost at the first probe that counted, or 0 */
};

struct traced_thread {
	struct thread_calls calls;
	bool is_checked_for_hook;
};

/* The recorder's end of one image's hook. It lasts until that image's streams have been read. */
struct hook_link {
	struct hook_memory *memory;
	VEC(uint32_t) places; /* the recorder's for each of the hook's */
	uint64_t refused_task_cnt;
};

/* What the ledger has had of one stream. */
struct followed_stream {
	struct table counted; /* of struct call_entry */
	struct table counted_tallies;
	struct trace_stream counted_totals;
};

/* Ways in which calls go uncounted. The first process that each befalls is named. */
enum trace_gap {
	GAP_NO_PROBES,
	GAP_NO_HOOK,
	GAP_FROZEN,
	GAP_NEVER_ENTERED,
	GAP_SECOND_INTERPRETER,
	GAP_LATE_START,
	GAP_DISPLACED,
	GAP_UNHOOKED_THREAD,
	GAP_FIRST_THREAD_ENDED,
	GAP_UNANSWERED,
	TRACE_GAP_CNT,
};

struct tracer {
	struct trace_options options;
	struct recording_env *env;
	struct process_tracker *tracker;
	struct process_table *table;
	struct catalog *catalog;
	struct walk *walk;
	struct side_table *processes; /* of struct traced_process */
	struct side_table *threads;   /* of struct traced_thread */
	struct table new_images;
	struct tick_clock clock;
	VEC(struct hook_link *) links;
	struct injector *injector; /* these two only with the hook */
	struct hook_server *server;
	struct question_record request; /* that is being served */

	struct followed_stream **stream_in_slot;
	uint32_t *call_of_node; /* the catalog's node plus one, for each of BPF's */
	uint64_t timeline_read_cnt;
	struct call_ledger ledger;
	struct call_tasks *tasks; /* NULL without --tasks */

	struct profile *so_far; /* the windows that save() and clear() have closed */
	bool has_begun;		/* a process that turns up from now on has had a head start */
	bool has_traced;
	bool must_stop;
	bool counts_are_inexact;
	bool times_are_sampled;
	bool misses_collections;
	uint64_t probed_cpu_ns; /* of the closed windows, with the function probes */
	uint64_t probes_cost_ns;
	uint32_t gap_cnts[TRACE_GAP_CNT]; /* of processes */
	uint32_t denied_process_cnt;	  /* whose hook was refused memory */
	struct failure refusal;		  /* the first of a process that can't be traced */
};

static inline struct traced_process *traced_of(const struct tracer *tracer,
					       const struct followed_process *process)
{
	return side_table_get(tracer->processes, process->id);
}

static inline struct traced_thread *traced_thread(const struct tracer *tracer, uint64_t thread_id)
{
	return side_table_get(tracer->threads, thread_id);
}

static inline void detach_function_probes(struct tracer *tracer,
					  const struct followed_process *process)
{
	struct traced_process *traced = traced_of(tracer, process);

	python_probes_detach(tracer->env->python_probes, traced->function_attachment);
	traced->function_attachment = NULL;
}

static inline void withdraw_injection(struct tracer *tracer, struct followed_process *process)
{
	injection_withdraw(tracer->injector, process, &traced_of(tracer, process)->image.injection);
}

/* missed_calls.c: says what a trace has missed. */
void tracer_note_gap(struct tracer *tracer, enum trace_gap gap, struct followed_process *process);
void tracer_refuse(struct tracer *tracer, struct followed_process *process,
		   const struct failure *reason);
/* Notes the hooks that the server has refused. */
void gaps_take_refusals(struct tracer *tracer);
/* For a hook's last status in an image. */
void gaps_check_hook(struct tracer *tracer, struct followed_process *process,
		     const struct hook_status *status);
/* For a process that was asked to load the hook, and has. */
void gaps_check_entry(struct tracer *tracer, struct followed_process *process);
void gaps_note_first_function(struct tracer *tracer, uint64_t image_id, uint64_t function_id);
/* For an image that is being left: by exec, exit, or the end of the trace. */
void gaps_check_image(struct tracer *tracer, struct followed_process *process);

/* hook_links.c */
void hook_links_follow_phase(struct tracer *tracer, struct followed_process *process);
/* NULL unless the hook has handed over a block. */
struct hook_link *hook_link_of(struct tracer *tracer, uint64_t image_id);
/* The buffer at an address in the target, or NULL if that is in no block. */
struct event_buffer *hook_link_buffer(const struct hook_link *link, uint64_t addr);
static inline struct task_area *hook_link_tasks(const struct hook_link *link)
{
	return link ? block_item(&link->memory->blocks, BLOCK_TASK_AREA, 0) : NULL;
}
/* Tells each hook whether it may unmap its blocks, in case pitviper is killed. */
void hook_links_check_unmapping(struct tracer *tracer);
/* Notes a thread that runs Python code where the hook doesn't hear of it. */
void hook_links_check_threads(struct tracer *tracer);
void hook_links_read(struct tracer *tracer);
/* Frees those whose image and streams are gone; with `all`, every one, and tells its hook. */
void hook_links_release(struct tracer *tracer, bool all);

/* probe_feed.c: CPython's own probes. */
void probe_feed_pursue(struct tracer *tracer, struct followed_process *process);
/* Notes it if its probes have ended before it. */
void probe_feed_check_probes(struct tracer *tracer, struct followed_process *process);
/* With only function__return, the calls that are still open have not been counted. */
void probe_feed_count_open_calls(struct tracer *tracer);

/* streams.c */
void streams_collect_ended(struct tracer *tracer);
/* From the hook, for the streams that have missed events. */
void streams_ask_for_lost_stacks(struct tracer *tracer);
void streams_collect_all(struct tracer *tracer, uint64_t until_ns, bool is_last);
/* Waits until every thread's events from before a moment have been replayed. */
void streams_await_replay(const struct tracer *tracer, uint64_t moment_ns);
void followed_stream_free(struct followed_stream *stream);
