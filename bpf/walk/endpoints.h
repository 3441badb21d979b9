/*
 * Finds the endpoint that a stack works for.
 *
 * Mostly the stack has the framework's frames itself. A child task or a pool's thread has none, so
 * the search goes on through the tasks that await it, until it meets the start of a request. Those
 * tasks may be resumed meanwhile, so the first link is followed again at the end.
 */
#pragma once

#include "walk/rule_steps.h"
#include "walk/running_task.h"

#define SEARCHED_AWAITERS_MAX 16

SHARED_INLINE void begin_endpoint_search(struct walk *walk)
{
	struct endpoint_walk *endpoints = &walk->endpoints;

	endpoints->marked_cnt = endpoints->flags = endpoints->is_broken = 0;
	endpoints->work_future_addr = 0;
	walk->tasks.kinds.heap.has_faulted = false;
}

SHARED_INLINE bool has_start_of_request(const struct walk *walk)
{
	return walk->labels.endpoint.kind != ENDPOINT_NONE && !walk->endpoints.continues;
}

SHARED_ROUTINE int walk_run_rules(struct walk *walk)
{
	if (walk)
		run_rules(walk);
	return 0;
}

SHARED_ROUTINE int walk_mark_task(struct walk *walk, __u64 task_addr)
{
	if (walk)
		mark_task_frames(walk, task_addr);
	return 0;
}

SHARED_ROUTINE __u64 walk_find_awaiter(struct walk *walk, __u64 future_addr)
{
	if (!walk)
		return 0;
	__u64 addr = find_awaiter(walk, future_addr);

	walk->endpoints.is_broken |= !addr && walk->tasks.kinds.faulted;
	return addr;
}

SHARED_INLINE void search_awaiters(struct walk *walk, __u64 future_addr)
{
	struct endpoint_walk *endpoints = &walk->endpoints;
	__u64 first_addr = walk_find_awaiter(walk, future_addr), addr = first_addr;

	for (__u64 i = 0; addr && i < SEARCHED_AWAITERS_MAX; i++) {
		__u64 marked_cnt = endpoints->marked_cnt;

		walk_mark_task(walk, addr);
		if (endpoints->marked_cnt != marked_cnt)
			walk_run_rules(walk);
		addr = has_start_of_request(walk) || endpoints->is_broken
			       ? 0
			       : walk_find_awaiter(walk, addr);
	}
	if (addr || (first_addr && walk->labels.endpoint.kind &&
		     walk_find_awaiter(walk, future_addr) != first_addr))
		endpoints->is_broken = true;
}

SHARED_ROUTINE int walk_is_outermost_task(struct walk *walk, __u64 addr)
{
	if (!walk)
		return false;
	struct py_kinds *kinds = &walk->tasks.kinds;
	__u64 coroutine_addr = py_task_field(kinds, addr, TASK_COROUTINE);

	return coroutine_addr && coroutine_frame(&kinds->heap, coroutine_addr) ==
					 thread_frame_addr(walk, walk->coroutine_frame_cnt - 1);
}

/* A routine of its own, so that the verifier reads it once and not for each entry. */
SHARED_ROUTINE __u64 walk_read_running_task(struct walk *walk, __u64 index)
{
	return walk ? py_entry_value(&walk->tasks.kinds.heap, &walk->endpoints.run.entries, index)
		    : 0;
}

/* The task whose coroutine is the outermost on the thread's stack, or 0. */
SHARED_ROUTINE __u64 walk_find_outermost_task(struct walk *walk)
{
	if (!walk || !walk->coroutine_frame_cnt || walk->stack.end != STACK_COMPLETE)
		return 0;
	const struct py_heap *heap = &walk->tasks.kinds.heap;
	struct py_entries *entries = &walk->endpoints.run.entries;
	__u64 addr =
		heap->tasks.thread_running_task == PY_ABSENT
			? 0
			: py_word(heap, walk->thread.state_addr, heap->tasks.thread_running_task);

	if (walk_is_outermost_task(walk, addr))
		return addr;
	py_dict_entries(heap, walk->tasks.running_tasks_addr, entries);
	entries->values_addr = 0;
	for (__u64 i = 1; i <= RUNNING_TASK_ENTRIES_MAX && i <= read_once(entries->count); i++) {
		addr = walk_read_running_task(walk, entries->count - i);
		if (addr && walk_is_outermost_task(walk, addr))
			return addr;
	}
	walk->tasks.thread_frame_cnt = walk->stack.frame_cnt;
	addr = find_handled_task(walk);
	return walk_is_outermost_task(walk, addr) ? addr : 0;
}

/* Gives the endpoint's texts their ids, or takes the endpoint back. */
SHARED_ROUTINE int walk_settle_endpoint(struct walk *walk)
{
	if (!walk)
		return 0;
	struct endpoint *endpoint = &walk->labels.endpoint;

	for (__u64 i = 0; i < ENDPOINT_TEXT_CNT && endpoint->kind; i++) {
		__u64 addr =
			endpoint->kind == ENDPOINT_UNROUTED ? 0 : walk->endpoints.text_addrs[i];

		endpoint->text_ids[i] = addr ? walk_identify_text(walk, addr) : 0;
		walk->endpoints.is_broken |= addr && !endpoint->text_ids[i];
	}
	/* A part that could not be read, as while its page is being moved, may still be there. */
	if (walk->endpoints.is_broken || walk->tasks.kinds.heap.has_faulted)
		endpoint->kind = ENDPOINT_NONE;
	return 0;
}

/* Follows walk_frames(), and leaves the stack as it is. The result is in walk->labels. */
SHARED_INLINE void find_thread_endpoint(struct walk *walk)
{
	struct endpoint_walk *endpoints = &walk->endpoints;
	__u16 stack_end = walk->stack.end;

	begin_endpoint_search(walk);
	walk_mark_thread_frames(walk);
	if (endpoints->serving == SERVES_NOTHING)
		return;
	walk_run_rules(walk);
	if (endpoints->serving == SERVES_IN_TASKS && !has_start_of_request(walk)) {
		__u64 task_addr = walk_find_outermost_task(walk);

		endpoints->is_broken |= endpoints->continues && !task_addr;
		/* A task is the nearer, but its loop may be run by work that a request awaits. */
		for (__u64 i = 0; i < 2; i++) {
			__u64 addr = i ? endpoints->work_future_addr : task_addr;

			if (addr && !(i && walk->labels.endpoint.kind))
				search_awaiters(walk, addr);
		}
	}
	walk->stack.end = stack_end;
	walk_settle_endpoint(walk);
}

/* Of all the tasks of a request, only one gets its endpoint while it is suspended. */
SHARED_INLINE void find_suspended_endpoint(struct walk *walk, __u64 task_addr)
{
	__u16 stack_end = walk->stack.end;

	begin_endpoint_search(walk);
	walk_mark_task(walk, task_addr);
	if (walk->endpoints.flags & RULE_AWAITS_ELSEWHERE)
		return;
	walk_run_rules(walk);
	if (walk->endpoints.continues)
		search_awaiters(walk, task_addr);
	walk->stack.end = stack_end;
	walk_settle_endpoint(walk);
}
