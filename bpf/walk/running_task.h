/* Finds the task that a thread's stack belongs to, or that awaits the work which it does. */
#pragma once

#include "walk/task_links.h"

/* Of the dict that has a running task for each loop, from its newest entry. */
#define RUNNING_TASK_ENTRIES_MAX 64
/* A pool's thread has its work item in one of this many outermost frames. */
#define WORK_ITEM_MAX_DEPTH 8

SHARED_INLINE __u64 thread_frame_addr(const struct walk *walk, __u64 index)
{
	return walk->frame_addrs[bounded(index, STACK_MAX_FRAMES)];
}

SHARED_INLINE void add_calls(struct walk *walk, __u64 inner_cnt, __u64 frame_cnt)
{
	walk_add_link(walk, LINK_CALLS, inner_cnt << 32 | frame_cnt, 0);
}

static inline long find_frame_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	struct task_walk *tasks = &walk->tasks;

	if (!tasks->own_frame_cnt ||
	    thread_frame_addr(walk, tasks->own_frame_cnt - 1) == tasks->chain.frame_addr)
		return REPEAT_STOP;
	tasks->own_frame_cnt--;
	return REPEAT_CONTINUE;
}

/*
 * A child that was forked inside a step has that task on its stack for good. It has no loop, but
 * may have been seen before asyncio forgot it, so only a second task makes a loop certain.
 */
SHARED_INLINE bool runs_loop_of(struct walk *walk, __u64 task_addr)
{
	struct task_walk *tasks = &walk->tasks;
	__u64 loop_addr = py_future_loop(&tasks->kinds, task_addr);

	return (loop_addr == tasks->loop.addr && !tasks->loop.only_task_addr) ||
	       loop_addr == py_running_loop(&tasks->kinds, walk->thread.state_addr, tasks->own_pid);
}

/*
 * Adds a task if it runs on this stack, and sets own_frame_cnt to how many frames it has there.
 * One that is known to run in this thread may have a coroutine with no frame.
 */
SHARED_ROUTINE int walk_try_running_task(struct walk *walk, __u64 addr, int is_this_threads)
{
	if (!walk || !addr)
		return false;
	struct task_walk *tasks = &walk->tasks;
	struct link_point before = link_point_now(walk);
	int state = walk_add_task(walk, addr);
	struct walk_ref ref = { walk };

	tasks->own_frame_cnt = walk->coroutine_frame_cnt;
	if (state == COROUTINE_RUNNING)
		repeat(STACK_MAX_FRAMES, find_frame_step, &ref);
	else if (state != COROUTINE_FOREIGN || !is_this_threads)
		tasks->own_frame_cnt = 0;
	if (tasks->own_frame_cnt && !runs_loop_of(walk, addr))
		tasks->own_frame_cnt = 0;
	if (!tasks->own_frame_cnt)
		go_back_to(walk, before);
	return tasks->own_frame_cnt > 0;
}

/* Returns the innermost running task. It has been added unless own_frame_cnt is 0. */
SHARED_INLINE __u64 find_running_task(struct walk *walk)
{
	struct task_walk *tasks = &walk->tasks;
	const struct py_heap *heap = &tasks->kinds.heap;
	struct py_entries entries = { 0 };
	__u64 own_addr = 0;

	tasks->own_frame_cnt = 0;
	if (heap->tasks.thread_running_task != PY_ABSENT)
		own_addr = py_word(heap, walk->thread.state_addr, heap->tasks.thread_running_task);
	if (own_addr) {
		walk_try_running_task(walk, own_addr, true);
		return own_addr;
	}
	py_dict_entries(heap, tasks->running_tasks_addr, &entries);
	entries.values_addr = 0;
	for (__u64 i = 1; i <= RUNNING_TASK_ENTRIES_MAX && i <= entries.count; i++) {
		__u64 addr = py_entry_value(heap, &entries, entries.count - i);
		bool is_own =
			addr && py_entry_key(heap, &entries, entries.count - i) == tasks->loop.addr;

		if (walk_try_running_task(walk, addr, is_own) || is_own)
			return addr;
	}
	return 0;
}

/* In asyncio's own loop, the caller of the outermost coroutine is a Handle that knows its task. */
SHARED_INLINE __u64 find_handled_task(struct walk *walk)
{
	if (!walk->coroutine_frame_cnt || walk->coroutine_frame_cnt >= walk->tasks.thread_frame_cnt)
		return 0;
	struct py_kinds *kinds = &walk->tasks.kinds;
	__u64 addr =
		py_first_local(&kinds->heap, thread_frame_addr(walk, walk->coroutine_frame_cnt));

	if (py_kind_of(kinds, addr) != KIND_HANDLE)
		return 0;
	return py_callback_self(kinds, py_nth_field(&kinds->heap, addr, 1));
}

SHARED_INLINE __u64 outermost_frame_addr(const struct walk *walk)
{
	return thread_frame_addr(walk, walk->tasks.thread_frame_cnt - 1);
}

SHARED_INLINE bool is_in_other_greenlet(const struct walk *walk)
{
	return walk->tasks.loop.addr &&
	       walk->tasks.loop.outermost_frame_addr != outermost_frame_addr(walk);
}

/* Its frames between the task's own and the switch are in no stack. */
SHARED_INLINE bool link_greenlet(struct walk *walk, __u64 addr)
{
	if (!addr || !is_in_other_greenlet(walk) || walk_add_task(walk, addr) != COROUTINE_RUNNING)
		return false;
	take_chain_frame(walk);
	walk_add_link(walk, LINK_GAP, 0, 0);
	add_calls(walk, 0, walk->tasks.thread_frame_cnt);
	return true;
}

/* An eager task takes its first step inside its creator's. Returns that one, or 0. */
SHARED_INLINE __u64 link_creator(struct walk *walk, __u64 eager_addr)
{
	__u64 eager_frame_cnt = walk->tasks.own_frame_cnt;
	__u64 addr = find_handled_task(walk);

	/* Then this is a loop of its own, under a task that a fork has left behind. */
	if (addr && !walk_try_running_task(walk, addr, true))
		return eager_addr;
	if (!addr) {
		walk_add_link(walk, LINK_TASK, 0, 0);
		walk->stack.end = STACK_BAD_FRAME;
	}
	add_calls(walk, eager_frame_cnt, walk->coroutine_frame_cnt);
	return addr;
}

/* Every step enters its task's context, and the thread counts those entries. */
SHARED_INLINE void note_step(struct walk *walk, __u64 addr)
{
	const struct py_heap *heap = &walk->tasks.kinds.heap;

	walk->tasks.step_id = hash_pair(addr, py_word(heap, walk->thread.state_addr,
						      heap->tasks.thread_context_version)) |
			      1;
}

SHARED_INLINE void note_loop(struct walk *walk, __u64 task_addr)
{
	struct py_loop *loop = &walk->tasks.loop;
	__u64 addr = py_future_loop(&walk->tasks.kinds, task_addr);

	if (addr != loop->addr)
		loop->only_task_addr = task_addr;
	else if (task_addr != loop->only_task_addr)
		loop->only_task_addr = 0;
	loop->addr = addr;
	loop->outermost_frame_addr = outermost_frame_addr(walk);
}

/* Returns whether there is one. */
SHARED_INLINE bool link_running_task(struct walk *walk)
{
	struct task_walk *tasks = &walk->tasks;
	__u32 link_cnt = walk->stack.frame_cnt;
	__u64 addr = find_running_task(walk);

	if (!tasks->own_frame_cnt) {
		__u64 handled_addr = find_handled_task(walk);

		if (walk_try_running_task(walk, handled_addr, true))
			addr = handled_addr;
	}
	if (!tasks->own_frame_cnt && !link_greenlet(walk, addr))
		return false;
	note_step(walk, addr);
	if (tasks->own_frame_cnt) {
		/* Before 3.11 a throw() leaves outer frames out of the stack, and may cut it short.
		 */
		bool is_thrown_into = walk->stack.frame_cnt > link_cnt + 1;

		add_calls(walk, 0, tasks->own_frame_cnt);
		if (!is_thrown_into) {
			note_loop(walk, addr);
			if (tasks->own_frame_cnt < walk->coroutine_frame_cnt)
				addr = link_creator(walk, addr);
		}
	}
	add_awaiters(walk, addr);
	return true;
}

/* Returns its future, and sets own_frame_cnt; or returns 0. */
SHARED_ROUTINE __u64 walk_find_work(struct walk *walk)
{
	if (!walk)
		return 0;
	struct task_walk *tasks = &walk->tasks;

	for (__u64 depth = 1; depth <= WORK_ITEM_MAX_DEPTH && depth <= tasks->thread_frame_cnt;
	     depth++) {
		__u64 index = tasks->thread_frame_cnt - depth;
		__u64 addr = py_work_future(
			&tasks->kinds,
			py_first_local(&tasks->kinds.heap, thread_frame_addr(walk, index)));

		tasks->own_frame_cnt = index + 1;
		if (addr)
			return addr;
	}
	/* AnyIO's threads have it in a local, which the search for an endpoint has read. */
	tasks->own_frame_cnt = walk->endpoints.work_frame_cnt;
	return walk->endpoints.work_future_addr;
}

/* Returns whether a task awaits it. */
SHARED_INLINE bool link_work(struct walk *walk)
{
	__u64 future_addr = walk_find_work(walk);

	if (!future_addr)
		return false;
	walk_add_link(walk, LINK_EXECUTOR, 0, 0);
	add_calls(walk, 0, walk->tasks.own_frame_cnt);

	__u32 link_cnt = walk->stack.frame_cnt;

	add_awaiters(walk, future_addr);
	return walk->stack.frame_cnt != link_cnt || walk->stack.end;
}

/*
 * Follows walk_frames(), and uses walk->stack up. Returns whether that now has a RECORD_TASKS,
 * whose id stands for the thread's stack and its tasks together.
 */
SHARED_INLINE bool walk_link_stack(struct walk *walk)
{
	struct task_walk *tasks = &walk->tasks;
	bool is_whole = walk->stack.end == STACK_COMPLETE;

	tasks->step_id = 0;
	tasks->thread_frame_cnt = walk->stack.frame_cnt;
	if (!tasks->thread_frame_cnt || !is_whole)
		return false;

	struct link_point start;
	bool is_linked = false;

	begin_links(walk, walk->stack.stack_id);
	start = link_point_now(walk);
	if (walk->coroutine_frame_cnt || is_in_other_greenlet(walk))
		is_linked = link_running_task(walk);
	if (!is_linked) {
		go_back_to(walk, start);
		is_linked = link_work(walk);
	}
	end_links(walk);
	return is_linked;
}
