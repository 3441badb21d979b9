/*
 * What the hook tells the recorder about asyncio's tasks.
 *
 * Around each step of a task the hook enters an uncounted call, whose id stands for a place: the
 * stack that the step's frames have under the task's creator. What BPF can't see is added up here.
 * Index 0 of every array stands for none.
 */
#pragma once

#include "portable.h"

/* In an event's id, above an index. No function's id has these bits. */
#define TASK_PLACE_BIT (1ULL << 63)
#define TASK_OWNER_BIT (1ULL << 62) /* with the first tally of the thread that sends it */

#define TASK_FIRST_CNT 1024
#define TASK_MAX_PLACES (1U << 17)
#define TASK_MAX_TALLIES (1U << 17)
#define TASK_MAX_RECORDS (1U << 17)
#define TASK_MAX_SPAWNS (1U << 19)
#define TASK_MAX_NAMED_PLACES 1000

enum place_kind {
	PLACE_CALL,
	PLACE_TASK,
	PLACE_EXECUTOR,
};

struct task_place {
	struct place_key {
		__u64 function_id; /* or an enum trace_marker; of a task, its coroutine's */
		__u64 name_id;	   /* the program's own name for a task, sent as a region's is */
		__u32 parent;	   /* always an earlier place */
		__u32 kind;
	} key;

	/* Only for the hook. */
	__u64 link; /* a hash of the path since the task above */
	__u32 task_above;
	__u32 next_in_bucket;
};

/* One thread's figures at one place. */
struct task_tally {
	__u32 place;
	__u32 owner;	     /* the thread's first tally */
	__u32 next_of_owner; /* always a later tally */
	__u32 next_in_bucket;
	__u64 task_cnt;
	__u64 awaiting_ticks;
	__u64 spawned_ticks;
	__u64 longest_step_ticks; /* the recorder takes it away */
};

/* One call of asyncio's own that has started tasks. */
struct task_spawn {
	__u64 longest_ticks; /* of those tasks, as far as the tally has it */
	__u32 tally;
	__u32 outer; /* the call that made this one, if that is asyncio's too */

	/* Only for the hook. */
	__u32 user_cnt;
	__u32 depth;
	__u32 next; /* among the free ones, or its thread's open ones */
};

enum task_state {
	TASK_NEW,
	TASK_STEPPING,
	TASK_WAITING,
	TASK_UNSEEN, /* it may wait or have ended: its coroutine isn't one of Python's own */
};

/* A live task, or work that one has sent to a thread. */
struct task_record {
	/* Both move on by what tracing adds to a step. */
	__u64 start_ticks;
	__u64 since_ticks; /* in its present state */
	__u32 state;
	__u32 tally; /* for the open step or wait */
	__u32 spawn;

	/* Only for the hook. */
	__u32 index;
	__u32 next; /* in its bucket, or among the free ones */
	const void *key;
	const void *task;      /* NULL for work */
	__u64 number;	       /* of its default name, if that is known */
	const void *frame;     /* by which it was entered, or in which it waits */
	__u64 entry_event_cnt; /* its thread's, as it was entered, like the next */
	__u64 entry_batch_ticks;
	__u32 creator; /* a place, like the next two */
	__u32 home;
	__u32 place; /* above the frame by which it was entered, or of the one in which it waits */
	__u32 outer; /* the record whose step this one's is inside */
	__u8 is_entered;
	__u8 is_foreign;
	__u8 awaits_registration; /* it began eagerly */
};

struct task_area {
	/* From the hook. */
	__u32 place_cnt;
	__u32 tally_cnt;
	__u32 record_cnt;
	__u32 spawn_cnt;
	__u32 refused_cnt; /* for want of room in these arrays */
	__u8 has_older_tasks;
	__u8 has_dropped_names;

	/* From the recorder: the trace has ended, and the figures must stay as they are. */
	__u8 is_stopped;

	/* The arrays' first segments: see blocks.h. */
	struct task_place places[TASK_FIRST_CNT];
	struct task_tally tallies[TASK_FIRST_CNT];
	struct task_record records[TASK_FIRST_CNT];
	struct task_spawn spawns[TASK_FIRST_CNT];

	struct task_buckets {
		__u32 places[TASK_MAX_PLACES / 4];
		__u32 tallies[TASK_MAX_TALLIES / 4];
		__u32 records[TASK_MAX_RECORDS / 4];
	} buckets;
};
