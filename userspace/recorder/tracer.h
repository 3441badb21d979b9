/* The part of a recorder that traces. Shared by the files of this folder only. */
#pragma once

#include "probe/tracing.h"
#include "recorder/call_tasks.h"
#include "recorder/hook_server.h"
#include "recorder/internal.h"
#include "recorder/tick_clock.h"
#include "target/hook_folder.h"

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
	struct tick_clock clock;
	uint64_t session_id;
	VEC(struct hook_folder *) folders;
	VEC(struct hook_link *) links;
	struct hook_safety *safety; /* these two only with the hook */
	struct hook_server *server;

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
	uint32_t gap_cnts[TRACE_GAP_CNT]; /* of processes */
	uint32_t denied_process_cnt;	  /* whose hook was refused memory */
	struct failure refusal;		  /* the first of a process that can't be traced */
};

/* tracer.c */
struct tracer *tracer_new(const struct recorder_options *options);
/* Once the recorder has its probe. */
bool tracer_start(struct recorder *recorder, struct failure *failure);
void tracer_free(struct recorder *recorder);
void tracer_look(struct recorder *recorder, bool ticks);
/* With an exec, an exit, or the end of the trace. */
void tracer_leave_image(struct recorder *recorder, struct followed_process *process);
void tracer_report_progress(const struct recorder *recorder, struct recorder_progress *progress);
void tracer_serve_requests(struct recorder *recorder);
/* Moves everything up to the last cut into the ledger. */
void tracer_collect(struct recorder *recorder);
struct profile *tracer_finish(struct recorder *recorder);

/* gaps.c: says what a trace has missed. */
void tracer_note_gap(struct recorder *recorder, enum trace_gap gap,
		     struct followed_process *process);
void tracer_refuse(struct recorder *recorder, struct followed_process *process,
		   const struct failure *reason);
/* Notes the hooks that the server has refused. */
void gaps_take_refusals(struct recorder *recorder);
/* For a hook's last status in an image. */
void gaps_check_hook(struct recorder *recorder, struct followed_process *process,
		     const struct hook_status *status);
/* For a process that was asked to load the hook, and has. */
void gaps_check_entry(struct recorder *recorder, struct followed_process *process);
/* For an image that is being left: by exec, exit, or the end of the trace. */
void gaps_check_image(struct recorder *recorder, struct followed_process *process);
void gaps_add_to_profile(struct recorder *recorder, struct profile *profile);

/* hook_links.c */
void hook_links_follow_phase(struct recorder *recorder, struct followed_process *process);
/* NULL unless the hook has handed over a block. */
struct hook_link *hook_link_of(struct tracer *tracer, uint64_t image_id);
/* The buffer at an address in the target, or NULL if that is in no block. */
struct event_buffer *hook_link_buffer(const struct hook_link *link, uint64_t addr);
static inline struct task_area *hook_link_tasks(const struct hook_link *link)
{
	return link ? block_item(&link->memory->blocks, BLOCK_TASK_AREA, 0) : NULL;
}
/* Tells each hook whether it may unmap its blocks, in case pitviper is killed. */
void hook_links_check_unmapping(struct recorder *recorder);
/* Notes a thread that runs Python code where the hook doesn't hear of it. */
void hook_links_check_threads(struct recorder *recorder);
void hook_links_read(struct recorder *recorder);
/* Frees those whose image and streams are gone; with `all`, every one, and tells its hook. */
void hook_links_release(struct recorder *recorder, bool all);

/* hook_injection.c. The first returns whether the process still waits for a signal. */
bool invitation_pursue(struct recorder *recorder, struct followed_process *process);
void invitation_withdraw(const struct recorder *recorder, struct followed_process *process);

/* probe_feed.c: CPython's own probes. */
bool probe_feed_attach(struct recorder *recorder, struct followed_process *process,
		       const struct py_binary *binary, int binary_fd);
void probe_feed_pursue(struct recorder *recorder, struct followed_process *process);
void probe_feed_check_code(struct recorder *recorder, const struct py_code *code);
/* With only function__return, the calls that are still open have not been counted. */
void probe_feed_count_open_calls(struct recorder *recorder);

/* streams.c */
void streams_collect_ended(struct recorder *recorder);
/* From the hook, for the streams that have missed events. */
void streams_ask_for_lost_stacks(struct recorder *recorder);
void streams_collect_all(struct recorder *recorder, uint64_t until_ns, bool is_last);
/* Waits until every thread's events from before a moment have been replayed. */
void streams_await_replay(const struct recorder *recorder, uint64_t moment_ns);
bool streams_have_image(const struct recorder *recorder, uint64_t image_id);
void followed_stream_free(struct followed_stream *stream);

/* call_export.c: adds the call ledger to a window's profile, whose threads are in it already. */
void call_export(struct recorder *recorder, struct profile *profile, struct catalog_export *export);
