/*
 * The memory that the hook shares with the recorder. It outlives a process that is killed or execs,
 * and with it the last events and the tasks' figures. The recorder trusts nothing in it.
 *
 * It is a few arrays, each mapped in segments as it fills. A segment is one block of shared
 * anonymous memory, which takes no descriptor and no file. Each is as long as all before it
 * together, so an array is at least half used and has few segments.
 */
#pragma once

#include "arch.h"
#include "hook/task_area.h"
#include "trace/events.h"

#include <unistd.h>

#define HOOK_MAX_THREADS 2048
#define SEGMENTS_MAX 11

enum block_kind {
	BLOCK_BUFFERS,
	BLOCK_TASK_AREA,
	/* The first segment of each of these is inside the task area. */
	BLOCK_PLACES,
	BLOCK_TALLIES,
	BLOCK_RECORDS,
	BLOCK_SPAWNS,
	BLOCK_KIND_CNT,
};

struct block {
	/* From the hook. */
	__u64 session_id;
	__u32 kind;
	__u32 segment;

	/* From the recorder, in the first block of buffers alone. */
	__u32 forbids_unmapping; /* a seccomp filter did, at the last check */
	__u32 is_abandoned;	 /* that check was made just now, for the hook to leave */

	__u8 items[] __attribute__((aligned(64)));
};

/* One process's. Those that aren't mapped are NULL. */
struct blocks {
	struct block *of[BLOCK_KIND_CNT][SEGMENTS_MAX];
};

struct array_shape {
	size_t item_sz;
	__u32 first_cnt;
	__u32 max_cnt;
	size_t task_area_off; /* of the first segment, if it is there */
};

#define TASK_ARRAY(name, type, max_cnt)                                                            \
	{                                                                                          \
		sizeof(type), TASK_FIRST_CNT, max_cnt, offsetof(struct task_area, name)            \
	}

static const struct array_shape array_shapes[BLOCK_KIND_CNT] = {
	[BLOCK_BUFFERS] = { sizeof(struct event_buffer), 2, HOOK_MAX_THREADS },
	[BLOCK_TASK_AREA] = { sizeof(struct task_area), 1, 1 },
	[BLOCK_PLACES] = TASK_ARRAY(places, struct task_place, TASK_MAX_PLACES),
	[BLOCK_TALLIES] = TASK_ARRAY(tallies, struct task_tally, TASK_MAX_TALLIES),
	[BLOCK_RECORDS] = TASK_ARRAY(records, struct task_record, TASK_MAX_RECORDS),
	[BLOCK_SPAWNS] = TASK_ARRAY(spawns, struct task_spawn, TASK_MAX_SPAWNS),
};

static inline __u32 segment_of(enum block_kind kind, __u32 index)
{
	__u32 first_cnt = array_shapes[kind].first_cnt;

	/* Each first_cnt is a power of two. */
	return index < first_cnt ? 0 : 1 + __builtin_clz(first_cnt) - __builtin_clz(index);
}

/* Also the length of that segment, unless it is the first. */
static inline __u32 segment_start(enum block_kind kind, __u32 segment)
{
	return segment ? array_shapes[kind].first_cnt << (segment - 1) : 0;
}

static inline size_t block_size(enum block_kind kind, __u32 segment)
{
	size_t item_cnt = segment ? segment_start(kind, segment) : array_shapes[kind].first_cnt;
	size_t page_sz = getpagesize();

	return (sizeof(struct block) + item_cnt * array_shapes[kind].item_sz + page_sz - 1) &
	       -page_sz;
}

/* Returns NULL if the index is past the array's limit, or its segment isn't mapped. */
static inline void *block_item(const struct blocks *blocks, enum block_kind kind, __u32 index)
{
	const struct array_shape *shape = &array_shapes[kind];

	if (index >= shape->max_cnt)
		return NULL;

	__u32 segment = segment_of(kind, index);
	size_t area_off = segment ? 0 : shape->task_area_off;
	struct block *block = __atomic_load_n(
		&blocks->of[area_off ? BLOCK_TASK_AREA : kind][segment], __ATOMIC_ACQUIRE);

	if (!block)
		return NULL;
	return block->items + area_off + (index - segment_start(kind, segment)) * shape->item_sz;
}
