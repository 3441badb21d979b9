/*
 * Counts the threads that are inside the hook, so that the last one out can free its memory.
 *
 * The GIL alone doesn't tell. A call into Python can run a finalizer or an audit hook, and that can
 * let the GIL go, or come back into the hook. Every way in from the interpreter begins with VISIT.
 */
#pragma once

#include "hook/hook.h"

#define VISIT __attribute__((cleanup(visit_end), unused)) int *visit_cnt = visit_begin()

/* Under the lock, after a session has ended. Returns false if a thread is still inside. */
bool visits_release_memory(bool is_checked_anew);
/* Frees the memory when the last thread leaves. */
void visits_release_memory_later(void);
void visit_do_chores(void);

HOT_PATH int *visit_begin(void)
{
	if (likely(!hook.is_free_threaded)) {
		process.visits[0].count++;
		return &process.visits[0].count;
	}

	/* Any shard will do. Threads' stacks lie far apart, so two seldom share a cache line. */
	__u64 stack_number = (__u64)__builtin_frame_address(0) >> 20;
	int *count = &process.visits[stack_number % (VISIT_SHARD_CNT - 1) + 1].count;

	__atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
	return count;
}

HOT_PATH void visit_end(int *const *count)
{
	if (likely(!hook.is_free_threaded))
		--**count;
	else
		__atomic_sub_fetch(*count, 1, __ATOMIC_SEQ_CST);
	if (!likely(!__atomic_load_n(&process.chore_cnt, __ATOMIC_SEQ_CST)))
		visit_do_chores();
}
