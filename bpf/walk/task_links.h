/*
 * Adds tasks, and the tasks that await them, to the RECORD_TASKS in walk->stack.
 *
 * Linux 6.1 allows calls eight deep, with 512 bytes of stack, and these use all of both: hence
 * which of them are inline.
 */
#pragma once

#include "walk/coroutines.h"
#include "walk/futures.h"

#ifdef __bpf__
#include "maps.bpf.h"
/* stacks.bpf.c has these. */
int walk_digest(struct walk *walk, __u64 addr, int is_str);
int walk_identify_code(struct walk *walk, __u64 code_addr);
#else
#include "walk/frames.h"
#endif

/* Of each future. One with more is followed only if an awaiter is among these. */
#define FOLLOWED_CALLBACKS_MAX 16
#define TASK_NUMBER_MAX_DIGITS 20

/* A state of the record that it can go back to. */
struct link_point {
	__u64 stack_id;
	__u32 frame_cnt;
};

SHARED_INLINE struct link_point link_point_now(const struct walk *walk)
{
	return (struct link_point){ walk->stack.stack_id, walk->stack.frame_cnt };
}

SHARED_INLINE void go_back_to(struct walk *walk, struct link_point point)
{
	walk->stack.stack_id = point.stack_id;
	walk->stack.frame_cnt = point.frame_cnt;
}

SHARED_ROUTINE int walk_add_link(struct walk *walk, __s64 link, __u64 value, __u64 name_addr)
{
	if (!walk)
		return 0;
	struct stack_record *stack = &walk->stack;
	__u64 index = stack->frame_cnt;

	keep_bound(index);
	if (index >= STACK_MAX_FRAMES) {
		stack->end = STACK_TRUNCATED;
		return 0;
	}
	stack->frames[index].function_id = value;
	stack->frames[index].instruction_off = link;
	walk->code_addrs[index] = name_addr;
	stack->frame_cnt = index + 1;
	stack->stack_id = hash_step(stack->stack_id + link, value);
	return 0;
}

/* thread_stack_id is 0 for a task that is suspended. */
SHARED_INLINE void begin_links(struct walk *walk, __u64 thread_stack_id)
{
	walk->stack.type = RECORD_TASKS;
	walk->stack.stack_id = walk->runtime.image_id;
	walk->stack.frame_cnt = 0;
	walk->stack.end = STACK_COMPLETE;
	walk->gc_trigger_frame_addr = 0;
	walk->tasks.task_cnt = 0;
	walk_add_link(walk, LINK_THREAD_STACK, thread_stack_id, 0);
}

SHARED_INLINE void end_links(struct walk *walk)
{
	walk->stack.stack_id = hash_step(walk->stack.stack_id, walk->stack.end) | 1;
}

/* An id for a str's contents, or 0 if those can't be read. */
SHARED_INLINE __u64 walk_identify_text(struct walk *walk, __u64 addr)
{
	walk->digest = hash_pair(~walk->runtime.image_id,
				 is_static_object(&walk->runtime, addr) ? addr : 0);
	return walk_digest(walk, addr, true) ? walk->digest | 1 : 0;
}

/* Returns 0 for a default name: Task-N, or from 3.12 only its number. */
SHARED_ROUTINE __u64 walk_identify_task_name(struct walk *walk, __u64 addr)
{
	if (!walk || !py_is_instance(&walk->tasks.kinds.heap, addr, TYPE_IS_STR))
		return 0;
	const struct py_heap *heap = &walk->tasks.kinds.heap;
	__u64 data_addr = addr + heap->frames.str_ascii_data;
	__u64 prefix_sz = phrase_size(PHRASE_DEFAULT_NAME);
	__u64 digit_cnt = py_word(heap, addr, heap->frames.str_length) - prefix_sz;
	__u8 digits[TASK_NUMBER_MAX_DIGITS];

	__builtin_memset(digits, '0', sizeof(digits));
	if (digit_cnt - 1 < sizeof(digits) &&
	    py_phrase_is_at(heap, data_addr, PHRASE_DEFAULT_NAME) &&
	    memory_read(heap->memory, digits, bounded(digit_cnt, sizeof(digits)),
			data_addr + prefix_sz)) {
		__u64 count = 0;

		while (count < sizeof(digits) && (__u8)(digits[count] - '0') <= 9)
			count++;
		if (count == sizeof(digits))
			return 0;
	}
	return walk_identify_text(walk, addr);
}

SHARED_INLINE void take_chain_frame(struct walk *walk)
{
	walk->next_frame_addr = walk->tasks.chain.frame_addr;

	int end = walk_take_frame(walk);

	if (end == STACK_COMPLETE)
		return;
	walk->tasks.chain.next_addr = 0;
	walk->tasks.chain.state = COROUTINE_CHANGED;
	if (end == STACK_TRUNCATED)
		walk->stack.end = end;
}

static inline long take_awaiting_frame_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	struct py_chain *chain = &walk->tasks.chain;

	py_chain_step(&walk->tasks.kinds, chain);
	if (chain->frame_addr && chain->state == COROUTINE_SUSPENDED)
		take_chain_frame(walk);
	return chain->next_addr ? REPEAT_CONTINUE : REPEAT_STOP;
}

/*
 * Adds a task with its suspended frames, and returns an enum coroutine_state. A frame that runs is
 * left in walk->tasks.chain.
 */
SHARED_ROUTINE int walk_add_task(struct walk *walk, __u64 addr)
{
	if (!walk)
		return COROUTINE_CHANGED;
	struct task_walk *tasks = &walk->tasks;
	__u64 coroutine_addr = py_task_field(&tasks->kinds, addr, TASK_COROUTINE);
	__u64 name_addr = py_task_field(&tasks->kinds, addr, TASK_NAME);
	struct walk_ref ref = { walk };

	if (!coroutine_addr)
		return COROUTINE_CHANGED;
	walk_add_link(walk, LINK_TASK, walk_identify_task_name(walk, name_addr), name_addr);
	py_chain_begin(&tasks->chain, coroutine_addr);
	repeat(CHAIN_MAX_STEPS, take_awaiting_frame_step, &ref);
	return tasks->chain.next_addr ? COROUTINE_CHANGED : (int)tasks->chain.state;
}

/* Returns the first task that the future's callbacks lead to, and lists the futures before it. */
SHARED_ROUTINE __u64 walk_follow_future(struct walk *walk, __u64 future_addr)
{
	if (!walk)
		return 0;
	struct task_walk *tasks = &walk->tasks;
	struct py_lead lead = { 0 };

	for (__u64 i = 0; i < FOLLOWED_CALLBACKS_MAX; i++) {
		__u64 callback_addr = py_future_callback(&tasks->kinds, future_addr, i);

		if (!callback_addr && i)
			return 0;
		py_follow_callback(&tasks->kinds, future_addr, callback_addr, &lead);
		tasks->awaiter_is_in_body = lead.is_in_body;
		if (lead.waiter_addr | lead.owner_addr)
			return lead.waiter_addr | lead.owner_addr;
		if (lead.future_addr)
			tasks->future_addrs[tasks->future_cnt++ % PASSING_FUTURES_MAX] =
				lead.future_addr;
	}
	tasks->kinds.faulted = true;
	return 0;
}

/* Of several awaiters, the one that was there first. Sets the record's end if it can't tell. */
SHARED_INLINE __u64 find_awaiter(struct walk *walk, __u64 future_addr)
{
	struct task_walk *tasks = &walk->tasks;

	tasks->kinds.faulted = false;
	tasks->future_addrs[0] = future_addr;
	tasks->future_cnt = 1;
	for (__u64 i = 0; i < PASSING_FUTURES_MAX && i < read_once(tasks->future_cnt); i++) {
		__u64 task_addr = walk_follow_future(walk, tasks->future_addrs[i]);

		if (task_addr)
			return task_addr;
	}
	if (tasks->kinds.faulted || tasks->future_cnt > PASSING_FUTURES_MAX)
		walk->stack.end = STACK_READ_FAULT;
	return 0;
}

/* Returns whether it is new: tasks that await one another in a cycle are each shown once. */
SHARED_ROUTINE int walk_meet_task(struct walk *walk, __u64 addr)
{
	if (!walk)
		return false;
	struct task_walk *tasks = &walk->tasks;

	for (__u64 i = 0; i < TASK_CHAIN_MAX && i < read_once(tasks->task_cnt); i++) {
		if (tasks->task_addrs[i] == addr)
			return false;
	}
	if (tasks->task_cnt >= TASK_CHAIN_MAX) {
		walk->stack.end = STACK_TRUNCATED;
		return false;
	}
	tasks->task_addrs[tasks->task_cnt++ % TASK_CHAIN_MAX] = addr;
	return true;
}

/* What it awaits now has nothing to do with its group, so it keeps only its coroutine's name. */
SHARED_INLINE void reduce_to_owner(struct walk *walk, struct link_point before)
{
	__u64 index = bounded(before.frame_cnt, STACK_MAX_FRAMES - 2);
	__u64 name_id = walk->stack.frames[index].function_id;
	bool has_frame = walk->stack.frame_cnt > index + 1;

	go_back_to(walk, before);
	walk_add_link(walk, LINK_TASK, name_id, walk->code_addrs[index]);
	if (has_frame)
		walk_add_link(walk, 0, walk->stack.frames[index + 1].function_id,
			      walk->code_addrs[index + 1]);
	walk_add_link(walk, LINK_OWNER_ONLY, 0, 0);
}

/* Returns whether it could. */
SHARED_INLINE bool add_awaiter(struct walk *walk, __u64 addr)
{
	struct link_point before = link_point_now(walk);
	int state = walk_add_task(walk, addr);
	bool is_steady = state == COROUTINE_SUSPENDED || state == COROUTINE_FOREIGN;

	if (walk->tasks.awaiter_is_in_body && state == COROUTINE_RUNNING) {
		take_chain_frame(walk);
		is_steady = walk->tasks.chain.state == COROUTINE_RUNNING;
	}
	if (is_steady && walk->tasks.awaiter_is_in_body && !walk->stack.end)
		reduce_to_owner(walk, before);
	if (is_steady && !walk->stack.end)
		return true;
	go_back_to(walk, before);
	if (!walk->stack.end)
		walk->stack.end = STACK_BAD_FRAME;
	return false;
}

/* Adds the future's awaiter, and returns it for the next round, or 0. */
SHARED_ROUTINE __u64 walk_add_awaiter_of(struct walk *walk, __u64 future_addr)
{
	__u64 addr = walk ? find_awaiter(walk, future_addr) : 0;

	return addr && walk_meet_task(walk, addr) && add_awaiter(walk, addr) ? addr : 0;
}

/* Adds the task that awaits a future or a task, the one that awaits that, and so on. */
SHARED_INLINE void add_awaiters(struct walk *walk, __u64 addr)
{
	walk_meet_task(walk, addr);
	for (int i = 0; addr && i < TASK_CHAIN_MAX; i++)
		addr = walk_add_awaiter_of(walk, addr);
}
