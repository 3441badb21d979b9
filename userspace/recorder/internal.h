/* Shared by the files of this folder only. */
#pragma once

#include "injection/marked_processes.h"
#include "memory/allocations.h"
#include "memory/resident_watch.h"
#include "processes/processes.h"
#include "recorder/recorder.h"
#include "requests/requests.h"
#include "sampling/sampler.h"
#include "timeline/timeline.h"

struct recorder {
	struct recorder_options options;
	struct trace_options trace_options; /* a copy, or zeros */
	struct recording_env *env;
	struct process_tracker *tracker;
	struct process_table *table;
	struct stack_store *store;
	struct sampler *sampler;
	struct timeline *timeline;
	struct resident_watch *resident;
	struct marked_processes *marked; /* NULL unless one of the next two is there */
	struct allocations *allocations; /* NULL unless they are sampled */
	struct requests *requests;	 /* NULL unless they are marked */
	struct triggers *triggers;	 /* NULL with no triggers */
	struct tracer *tracer;		 /* NULL when sampling */
	uint64_t counted_losses[KERNEL_LOSS_CNT];
};

/* events.c: catches up with the slots and the ring buffer. */
void recorder_look(struct recorder *recorder);
void recorder_take_record(void *context, const void *record, size_t size);
void recorder_tick(struct recorder *recorder);
/* As processes_adopt(), and reads the stacks that its threads wait in. */
bool recorder_adopt(struct recorder *recorder, pid_t pid, struct interpreter *interpreter,
		    bool awaits_exec, struct followed_process **out, struct failure *failure);
void recorder_adopt_discovered(struct recorder *recorder);

/* windows.c: moves everything up to this instant into the ledger. */
void recorder_cut(struct recorder *recorder);
struct profile *window_close(struct recorder *recorder, bool is_last);

/* window_profile.c: turns the ledger into a profile. */
struct profile *window_build_profile(struct recorder *recorder);
