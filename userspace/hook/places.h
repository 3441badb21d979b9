/* The places and tallies of task_area.h. All of this is called under the lock. */
#pragma once

#include "hook/thread.h"

/* These are made first. */
enum {
	NO_PLACE,
	FULL_PLACE,
	UNKNOWN_PLACE,
};

/* In an open call, beside its place: it has a spawn. */
#define PLACE_HAS_SPAWN (1U << 31)

/* NULL until tasks_begin() has worked. */
static inline struct task_area *task_area(void)
{
	return block_item(&process.blocks, BLOCK_TASK_AREA, 0);
}

/* An index that the hook has given out is in a mapped segment. */
__attribute__((returns_nonnull)) static inline void *task_item(enum block_kind kind, __u32 index)
{
	void *item = block_item(&process.blocks, kind, index);

	if (!item)
		__builtin_unreachable();
	return item;
}

static inline const struct task_place *place_at(__u32 place)
{
	return task_item(BLOCK_PLACES, place);
}

static inline struct task_tally *tally_at(__u32 tally)
{
	return task_item(BLOCK_TALLIES, tally);
}

/* Returns an array's next item, or counts that there is no room for it and returns NULL. */
static inline void *task_new_item(enum block_kind kind, __u32 index)
{
	void *item = memory_reach(kind, index);

	task_area()->refused_cnt += !item;
	return item;
}

/* Each array of buckets has a power of two. */
#define bucket_in(array, hash) (&(array)[((hash) >> 32) % (sizeof(array) / sizeof(*(array)))])

void places_begin(void);
__u32 place_of_callee(__u32 parent, __u64 function_id);
__u32 place_of_open_call(const struct hook_thread *thread, struct open_call *call);
__u32 place_of_task(__u32 creator, __u64 coroutine_id, __u64 name_id);
__u32 place_of_executor(__u32 sender);
/* From a place upwards, within its task: the one above a call of this function, or NO_PLACE. */
__u32 place_above_call(__u32 place, __u64 function_id);
/* This one needs no lock. */
bool places_take_names(void);

/* Returns 0 if there is no room. Nobody reads that tally. */
__u32 tally_of(struct hook_thread *thread, __u32 place);
