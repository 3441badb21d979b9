/*
 * asyncio's futures and tasks, of its C module or of its Python code, and where their callbacks
 * lead.
 *
 * The C module's structures are private, and have changed in patch releases. So a task's fields are
 * found from the size that its base type gives, and what is read is checked by its type.
 */
#pragma once

#include "walk/future_fields.h"
#include "walk/kinds.h"

#define CELLS_MAX 16

/* After a deque's header: its length, its first block, and where that block's items begin. */
enum {
	DEQUE_LENGTH,
	DEQUE_FIRST_BLOCK,
	DEQUE_FIRST_INDEX = 3
};

/* Where a future's callback leads. At most one address is set. */
struct py_lead {
	__u64 waiter_addr; /* a task that awaits this very future */
	__u64 owner_addr;  /* the task in whose TaskGroup it is */
	__u64 future_addr; /* another, which gets its outcome */
	__u64 is_in_body;  /* that owner has yet to reach the end of its group, and wait there */
};

SHARED_INLINE bool is_in_c(enum py_kind kind)
{
	return kind == KIND_C_FUTURE || kind == KIND_C_TASK;
}

SHARED_INLINE bool is_task(enum py_kind kind)
{
	return kind == KIND_C_TASK || kind == KIND_PYTHON_TASK;
}

/* 0 if it is not one of asyncio's futures or tasks. */
SHARED_INLINE __u64 py_future_loop(struct py_kinds *kinds, __u64 addr)
{
	enum py_kind kind = py_kind_of(kinds, addr);

	if (is_in_c(kind))
		return py_nth_field(&kinds->heap, addr, FUTURE_LOOP);
	return kind == KIND_PYTHON_FUTURE || kind == KIND_PYTHON_TASK
		       ? py_attribute(&kinds->heap, addr, PHRASE_LOOP)
		       : 0;
}

/* How many words before the end of a C future its state is. */
SHARED_INLINE __s64 state_distance(__u64 minor)
{
	return minor <= 8 ? 4 : minor <= 10 ? 8 : minor <= 12 ? 5 : 1;
}

SHARED_INLINE bool py_future_is_pending(struct py_kinds *kinds, __u64 addr)
{
	const struct py_heap *heap = &kinds->heap;

	if (is_in_c(py_kind_of(kinds, addr)))
		return !(__s32)py_word(
			heap, addr, kinds->c_future_sz - state_distance(heap->minor) * WORD_BYTES);

	/* Until it is done, the state is its class's. */
	__u64 state_addr = py_attribute(heap, addr, PHRASE_STATE);

	return !state_addr || py_str_is(heap, state_addr, PHRASE_PENDING);
}

/* 0 if it is no task. One in Python has None, and not 0, for no waiter. */
SHARED_INLINE __u64 py_task_field(struct py_kinds *kinds, __u64 addr, enum task_field field)
{
	const struct py_heap *heap = &kinds->heap;
	enum py_kind kind = py_kind_of(kinds, addr);

	if (kind == KIND_C_TASK)
		return py_word(heap, addr,
			       task_field_offset(kinds->c_future_sz, heap->minor, field));
	if (kind != KIND_PYTHON_TASK)
		return 0;
	return py_attribute(heap, addr,
			    field == TASK_WAITER ? PHRASE_WAITER
			    : field == TASK_NAME ? PHRASE_NAME
						 : PHRASE_COROUTINE);
}

/* Also of a concurrent.futures one. Returns 0 after the last, and may for the first. */
SHARED_ROUTINE __u64 py_future_callback(struct py_kinds *kinds, __u64 addr, __u64 index)
{
	if (!kinds)
		return 0;
	const struct py_heap *heap = &kinds->heap;
	__u64 list_addr;

	if (is_in_c(py_kind_of(kinds, addr))) {
		if (!index--)
			return py_nth_field(heap, addr, FUTURE_FIRST_CALLBACK);
		list_addr = py_nth_field(heap, addr, FUTURE_MORE_CALLBACKS);
	} else {
		list_addr = py_attribute(heap, addr, PHRASE_DONE_CALLBACKS)
				    ?: py_attribute(heap, addr, PHRASE_CALLBACKS);
	}

	__u64 item_addr = py_list_item(heap, list_addr, index);

	/* asyncio pairs each with its context. */
	return py_tuple_item(heap, item_addr, 0) ?: item_addr;
}

/* The object that a callback is a method of, or 0. */
SHARED_INLINE __u64 py_callback_self(struct py_kinds *kinds, __u64 addr)
{
	const struct py_heap *heap = &kinds->heap;
	enum py_kind kind = py_kind_of(kinds, addr);

	if (kind == KIND_TASK_WAKER)
		return py_nth_field(heap, addr, 0);
	if (kind == KIND_BUILTIN)
		return py_word(heap, addr, heap->objects.builtin_self);
	return kind == KIND_METHOD ? py_word(heap, addr, heap->tasks.method_self) : 0;
}

enum callback_role {
	CALLBACK_UNKNOWN,
	CALLBACK_PASSES_OUTCOME_ON,
	CALLBACK_TELLS_ANYIO_GROUP,
};

/* Returns an enum callback_role. */
SHARED_ROUTINE int py_callback_role(const struct py_heap *heap, __u64 function_addr)
{
	if (!heap)
		return CALLBACK_UNKNOWN;
	__u64 code_addr = py_word(heap, function_addr, heap->frames.function_code);
	__u64 name_addr = py_word(heap, code_addr, heap->frames.code_name);
	__u64 file_addr = py_word(heap, code_addr, heap->frames.code_filename);

	if (!py_str_ends_with(heap, file_addr, PHRASE_TASKS_FILE) &&
	    !py_str_ends_with(heap, file_addr, PHRASE_FUTURES_FILE))
		return py_str_ends_with(heap, name_addr, PHRASE_ANYIO_CALLBACK) &&
				       py_str_ends_with(heap, file_addr, PHRASE_ANYIO_FILE)
			       ? CALLBACK_TELLS_ANYIO_GROUP
			       : CALLBACK_UNKNOWN;
	for (__u64 phrase = PHRASE_FIRST_PASSER; phrase < PHRASE_FIRST_TYPE; phrase++) {
		/* One of shield's leads the other way. */
		if (py_str_ends_with(heap, name_addr, phrase))
			return py_str_ends_with(heap, name_addr, PHRASE_OUTER_CALLBACK)
				       ? CALLBACK_UNKNOWN
				       : CALLBACK_PASSES_OUTCOME_ON;
	}
	return CALLBACK_UNKNOWN;
}

/*
 * The object that a callback tells. A function of a known role has it among its closure's cells,
 * or as its partial's argument.
 */
SHARED_INLINE __u64 find_callback_target(struct py_kinds *kinds, __u64 callback_addr)
{
	const struct py_heap *heap = &kinds->heap;
	bool is_partial = py_kind_of(kinds, callback_addr) == KIND_PARTIAL;
	__u64 addr = is_partial ? py_nth_field(heap, callback_addr, 0) : callback_addr;

	if (py_kind_of(kinds, addr) != KIND_FUNCTION)
		return 0;

	int role = py_callback_role(heap, addr);
	/* 3.14's also hold the task that made the call, which may have moved on. */
	__u64 wanted_kinds =
		role == CALLBACK_TELLS_ANYIO_GROUP
			? 1 << KIND_TASK_GROUP
			: 1 << KIND_C_FUTURE | 1 << KIND_PYTHON_FUTURE | 1 << KIND_QUEUE;
	__u64 tuple_addr = is_partial ? py_nth_field(heap, callback_addr, 1)
				      : py_word(heap, addr, heap->tasks.function_closure);

	for (__u64 i = 0; role && i < CELLS_MAX && (addr = py_tuple_item(heap, tuple_addr, i));
	     i++) {
		if (!is_partial)
			addr = py_word(heap, addr, heap->tasks.cell_value);
		if (wanted_kinds >> (py_kind_of(kinds, addr) & 63) & 1)
			return addr;
	}
	return 0;
}

/* as_completed() puts outcomes in a queue. Returns the future of its first waiting reader. */
SHARED_INLINE __u64 find_queue_reader(struct py_kinds *kinds, __u64 queue_addr)
{
	const struct py_heap *heap = &kinds->heap;
	__u64 addr = py_attribute(heap, queue_addr, PHRASE_GETTERS);

	if (py_kind_of(kinds, addr) != KIND_DEQUE || !py_nth_field(heap, addr, DEQUE_LENGTH))
		return 0;
	/* A block begins with a link. */
	return py_word(heap, py_nth_field(heap, addr, DEQUE_FIRST_BLOCK),
		       (py_nth_field(heap, addr, DEQUE_FIRST_INDEX) + 1) * WORD_BYTES);
}

/* Of asyncio's TaskGroup, or of AnyIO's. */
SHARED_INLINE __u64 find_group_owner(const struct py_heap *heap, __u64 group_addr)
{
	__u64 scope_addr = py_attribute(heap, group_addr, PHRASE_CANCEL_SCOPE);

	if (!scope_addr)
		return py_attribute(heap, group_addr, PHRASE_PARENT_TASK);
	return py_attribute(heap, scope_addr, PHRASE_HOST_TASK)
		       ?: py_slot(heap, scope_addr, PHRASE_HOST_TASK);
}

/* Only 3.14 records who awaits a future, but on every version its callbacks lead there. */
SHARED_ROUTINE int py_follow_callback(struct py_kinds *kinds, __u64 future_addr,
				      __u64 callback_addr, struct py_lead *out)
{
	if (!kinds || !out)
		return 0;
	__u64 addr = py_callback_self(kinds, callback_addr);

	out->waiter_addr = out->owner_addr = out->future_addr = out->is_in_body = 0;
	if (py_task_field(kinds, addr, TASK_WAITER) == future_addr) {
		out->waiter_addr = addr;
		return 0;
	}
	if (py_kind_of(kinds, addr) == KIND_COMPLETIONS)
		addr = py_attribute(&kinds->heap, addr, PHRASE_DONE);
	else if (py_kind_of(kinds, addr) != KIND_TASK_GROUP)
		addr = find_callback_target(kinds, callback_addr);

	enum py_kind kind = py_kind_of(kinds, addr);

	if (kind != KIND_TASK_GROUP) {
		out->future_addr = kind == KIND_QUEUE ? find_queue_reader(kinds, addr) : addr;
		return 0;
	}

	__u64 owner_addr = find_group_owner(&kinds->heap, addr);

	if (is_task(py_kind_of(kinds, owner_addr)) && py_future_is_pending(kinds, owner_addr))
		out->owner_addr = owner_addr;
	out->is_in_body = py_task_field(kinds, owner_addr, TASK_WAITER) !=
			  py_attribute(&kinds->heap, addr, PHRASE_GROUP_WAITER);
	return 0;
}

/* The future of an executor's work item, or 0 for any other object. */
SHARED_INLINE __u64 py_work_future(struct py_kinds *kinds, __u64 self_addr)
{
	return py_kind_of(kinds, self_addr) == KIND_WORK_ITEM
		       ? py_attribute(&kinds->heap, self_addr, PHRASE_FUTURE)
		       : 0;
}

/* Returns 0 if the thread runs none. own_pid is as the process sees it, or 0 if that is not known.
 */
SHARED_ROUTINE __u64 py_running_loop(struct py_kinds *kinds, __u64 state_addr, __u64 own_pid)
{
	if (!kinds)
		return 0;
	const struct py_heap *heap = &kinds->heap;
	struct py_entries entries = { 0 };

	if (heap->tasks.thread_running_loop != PY_ABSENT)
		return py_word(heap, state_addr, heap->tasks.thread_running_loop);
	py_dict_entries(heap, py_word(heap, state_addr, heap->tasks.thread_dict), &entries);

	__u64 addr = value_among(heap, &entries, PHRASE_RUNNING_LOOP);

	if (py_kind_of(kinds, addr) != KIND_LOOP_HOLDER)
		return addr;
	/* A forked child has its parent's holder. */
	return own_pid && own_pid != (__u32)py_nth_field(heap, addr, 1)
		       ? 0
		       : py_nth_field(heap, addr, 0);
}
