/* The names that asyncio's objects are known by, and the attributes that they are read through. */
#pragma once

#include "walk/endpoint_rules.h"
#include "walk/objects.h"

#define ATTRIBUTES_MAX 32
/* Over a type and all its bases. */
#define SLOT_SEARCH_MAX_STEPS 48

/* struct PyMemberDef, which the stable ABI fixes. */
#define MEMBER_BYTES 40
#define MEMBER_TYPE_OFF 8
#define MEMBER_OFFSET_OFF 16
#define MEMBER_IS_OBJECT 16

enum py_kind {
	KIND_OTHER,
	KIND_COROUTINE, /* or an async generator, which is in an await while a step of it is */
	KIND_GENERATOR,
	KIND_COROUTINE_WRAPPER, /* its first field is what it drives */
	KIND_GENERATOR_STEP, /* an async generator, what to send or throw, and 0 until it starts */
	KIND_C_FUTURE,
	KIND_C_TASK,
	KIND_PYTHON_FUTURE, /* also concurrent.futures' */
	KIND_PYTHON_TASK,
	KIND_TASK_WAKER, /* its first field is the task */
	KIND_TASK_GROUP,
	KIND_HANDLE, /* its second field is its callback */
	KIND_WORK_ITEM,
	KIND_LOOP_HOLDER, /* its fields are the loop, and the pid that runs it */
	KIND_FUNCTION,
	KIND_METHOD,
	KIND_BUILTIN,
	KIND_PARTIAL,
	KIND_INT,
	KIND_QUEUE,
	KIND_DEQUE,
	KIND_COMPLETIONS, /* what as_completed() returns from 3.13 */
};

enum py_phrase {
	PHRASE_LOOP,
	PHRASE_COROUTINE,
	PHRASE_WAITER,
	PHRASE_NAME,
	PHRASE_STATE,
	PHRASE_CALLBACKS,
	PHRASE_DONE_CALLBACKS,
	PHRASE_PARENT_TASK,
	PHRASE_GROUP_WAITER,
	PHRASE_RUNNING_LOOP,
	PHRASE_FUTURE,
	PHRASE_CANCEL_SCOPE,
	PHRASE_HOST_TASK,
	PHRASE_GETTERS,
	PHRASE_DONE,
	PHRASE_PENDING,
	PHRASE_DEFAULT_NAME,
	PHRASE_TASKS_FILE,
	PHRASE_FUTURES_FILE,
	PHRASE_ANYIO_FILE,
	PHRASE_ANYIO_CALLBACK,
	PHRASE_OUTER_CALLBACK,
	PHRASE_FIRST_PASSER, /* asyncio's callbacks that pass an outcome on to another future */
	PHRASE_FIRST_TYPE = PHRASE_FIRST_PASSER + 4,
};

#define PHRASE(text) PHRASE_FOR(KIND_OTHER, text)
#define TYPE_NAME(text, kind)                                                                      \
	{                                                                                          \
		text, sizeof(text), kind                                                           \
	}

static const struct phrase py_phrases[] = {
	[PHRASE_LOOP] = PHRASE("_loop"),
	[PHRASE_COROUTINE] = PHRASE("_coro"),
	[PHRASE_WAITER] = PHRASE("_fut_waiter"),
	[PHRASE_NAME] = PHRASE("_name"),
	[PHRASE_STATE] = PHRASE("_state"),
	[PHRASE_CALLBACKS] = PHRASE("_callbacks"),
	[PHRASE_DONE_CALLBACKS] = PHRASE("_done_callbacks"),
	[PHRASE_PARENT_TASK] = PHRASE("_parent_task"),
	[PHRASE_GROUP_WAITER] = PHRASE("_on_completed_fut"),
	[PHRASE_RUNNING_LOOP] = PHRASE("__asyncio_running_event_loop__"),
	[PHRASE_FUTURE] = PHRASE("future"),
	[PHRASE_CANCEL_SCOPE] = PHRASE("cancel_scope"),
	[PHRASE_HOST_TASK] = PHRASE("_host_task"),
	[PHRASE_GETTERS] = PHRASE("_getters"),
	[PHRASE_DONE] = PHRASE("_done"),
	[PHRASE_PENDING] = PHRASE("PENDING"),
	[PHRASE_DEFAULT_NAME] = PHRASE("Task-"),
	[PHRASE_TASKS_FILE] = PHRASE("asyncio/tasks.py"),
	[PHRASE_FUTURES_FILE] = PHRASE("asyncio/futures.py"),
	[PHRASE_ANYIO_FILE] = PHRASE("anyio/_backends/_asyncio.py"),
	[PHRASE_ANYIO_CALLBACK] = PHRASE("task_done"),
	[PHRASE_OUTER_CALLBACK] = PHRASE("_outer_done_callback"),
	[PHRASE_FIRST_PASSER] = PHRASE("_done_callback"), /* gather and shield */
	PHRASE("_on_completion"),			  /* wait and as_completed */
	PHRASE("_release_waiter"),			  /* wait_for, before 3.12 */
	PHRASE("_call_set_state"),			  /* run_in_executor and wrap_future */
	[PHRASE_FIRST_TYPE] = TYPE_NAME("coroutine", KIND_COROUTINE),
	TYPE_NAME("async_generator", KIND_COROUTINE),
	TYPE_NAME("generator", KIND_GENERATOR),
	TYPE_NAME("coroutine_wrapper", KIND_COROUTINE_WRAPPER),
	TYPE_NAME("async_generator_asend", KIND_GENERATOR_STEP),
	TYPE_NAME("async_generator_athrow", KIND_GENERATOR_STEP),
	TYPE_NAME("anext_awaitable", KIND_COROUTINE_WRAPPER),
	TYPE_NAME("_asyncio.Future", KIND_C_FUTURE),
	TYPE_NAME("_asyncio.Task", KIND_C_TASK),
	TYPE_NAME("Future", KIND_PYTHON_FUTURE),
	TYPE_NAME("Task", KIND_PYTHON_TASK),
	TYPE_NAME("TaskWakeupMethWrapper", KIND_TASK_WAKER),
	TYPE_NAME("TaskStepMethWrapper", KIND_TASK_WAKER),
	TYPE_NAME("_asyncio.TaskStepMethWrapper", KIND_TASK_WAKER),
	TYPE_NAME("TaskGroup", KIND_TASK_GROUP),
	TYPE_NAME("Handle", KIND_HANDLE),
	TYPE_NAME("_WorkItem", KIND_WORK_ITEM),
	TYPE_NAME("_RunningLoopHolder", KIND_LOOP_HOLDER),
	TYPE_NAME("function", KIND_FUNCTION),
	TYPE_NAME("method", KIND_METHOD),
	TYPE_NAME("builtin_function_or_method", KIND_BUILTIN),
	TYPE_NAME("functools.partial", KIND_PARTIAL),
	TYPE_NAME("int", KIND_INT),
	TYPE_NAME("Queue", KIND_QUEUE),
	TYPE_NAME("collections.deque", KIND_DEQUE),
	TYPE_NAME("_AsCompletedIterator", KIND_COMPLETIONS),
};

#define PHRASE_CNT (sizeof(py_phrases) / sizeof(*py_phrases))

/* A phrase travels as a number, since a global function of BPF's takes no pointer to constants. */
SHARED_INLINE __u64 phrase_of_rule(__u64 rule, __u64 place)
{
	return (rule + 1) << 8 | place;
}

SHARED_INLINE const struct phrase *phrase_at(__u64 phrase)
{
	if (phrase >> 8)
		return &endpoint_rules[bounded((phrase >> 8) - 1, RULE_CNT - 1)]
				      [bounded(phrase & 0xff, RULE_MAX_PHRASES - 1)];
	return &py_phrases[bounded(phrase, PHRASE_CNT - 1)];
}

SHARED_INLINE __u64 phrase_size(__u64 phrase)
{
	return phrase_at(phrase)->size;
}

/* It reads no further than the phrase, since a short text may end with its mapping. */
SHARED_INLINE int phrase_is_at(const struct py_heap *heap, __u64 addr, __u64 phrase)
{
	const struct phrase *wanted = phrase_at(phrase);
	__u64 words[PHRASE_MAX_BYTES / WORD_BYTES] = { 0 };
	__u64 difference = 0;

	if (!heap ||
	    !memory_read(heap->memory, words, bounded(wanted->size, PHRASE_MAX_BYTES), addr))
		return false;
	for (__u64 i = 0; i < PHRASE_MAX_BYTES / WORD_BYTES; i++)
		difference |= words[i] ^ load_u64(wanted->text + i * WORD_BYTES);
	return !difference;
}

/* A routine at the verifier's limit of 8 nested calls uses the one above. */
SHARED_ROUTINE int py_phrase_is_at(const struct py_heap *heap, __u64 addr, __u64 phrase)
{
	return phrase_is_at(heap, addr, phrase);
}

SHARED_INLINE bool is_phrase_str(const struct py_heap *heap, __u64 addr, __u64 phrase)
{
	return py_word(heap, addr, heap->frames.str_length) == phrase_size(phrase) &&
	       py_phrase_is_at(heap, addr + heap->frames.str_ascii_data, phrase);
}

SHARED_ROUTINE int py_str_is(const struct py_heap *heap, __u64 addr, __u64 phrase)
{
	return heap && is_phrase_str(heap, addr, phrase);
}

/* For a loop to call: the verifier goes through inlined code once for each round. */
SHARED_ROUTINE int py_is_letter_of(const struct py_heap *heap, __u64 addr, __u64 phrase,
				   __u64 index)
{
	return heap &&
	       py_byte(heap, addr) == phrase_at(phrase)->text[bounded(index, PHRASE_MAX_BYTES - 1)];
}

SHARED_ROUTINE int py_str_ends_with(const struct py_heap *heap, __u64 addr, __u64 phrase)
{
	if (!heap)
		return false;
	const struct py_layout *layout = &heap->frames;
	__u64 state = py_word(heap, addr, layout->str_state) >> (layout->str_kind_shift & 31);
	__u64 length = py_word(heap, addr, layout->str_length), char_sz = state & 7;
	__u64 size = phrase_size(phrase);

	if (length < size)
		return false;
	addr += (state & 16 ? layout->str_ascii_data : layout->str_compact_data) +
		(length - size) * char_sz;
	if (char_sz == 1)
		return py_phrase_is_at(heap, addr, phrase);

	for (__u64 i = 0; i < PHRASE_MAX_BYTES && i < size; i++) {
		if (!py_is_letter_of(heap, addr + i * char_sz, phrase, i))
			return false;
	}
	return true;
}

SHARED_INLINE __u64 value_among(const struct py_heap *heap, const struct py_entries *entries,
				__u64 phrase)
{
	for (__u64 i = 0; i < ATTRIBUTES_MAX && i < entries->count; i++) {
		if (py_str_is(heap, py_entry_key(heap, entries, i), phrase))
			return py_entry_value(heap, entries, i);
	}
	return 0;
}

SHARED_ROUTINE __u64 py_attribute(const struct py_heap *heap, __u64 addr, __u64 phrase)
{
	struct py_entries entries = { 0 };

	py_instance_entries(heap, addr, &entries);
	return heap ? value_among(heap, &entries, phrase) : 0;
}

struct slot_search {
	__u64 type_addr;
	__u64 member_addr;
};

/* Returns whether it is at the member of that name. If not, it moves to the next, or to a base. */
SHARED_ROUTINE int py_finds_member(const struct py_heap *heap, struct slot_search *search,
				   __u64 phrase)
{
	if (!heap || !search)
		return false;
	__u64 name_addr = py_word(heap, search->member_addr, 0);

	if (!name_addr) {
		search->type_addr = py_word(heap, search->type_addr, heap->tasks.type_base);
		search->member_addr = py_word(heap, search->type_addr, heap->objects.type_members);
		return false;
	}
	if (py_phrase_is_at(heap, name_addr, phrase) &&
	    !py_byte(heap, name_addr + phrase_size(phrase)))
		return true;
	search->member_addr += MEMBER_BYTES;
	return false;
}

/* An attribute that is in __slots__. */
SHARED_ROUTINE __u64 py_slot(const struct py_heap *heap, __u64 addr, __u64 phrase)
{
	if (!heap)
		return 0;
	struct slot_search search = { py_type_of(heap, addr) };

	search.member_addr = py_word(heap, search.type_addr, heap->objects.type_members);
	for (__u64 step = 0; !py_finds_member(heap, &search, phrase); step++) {
		if (!search.type_addr || step == SLOT_SEARCH_MAX_STEPS - 1)
			return 0;
	}
	return (__u32)py_word(heap, search.member_addr, MEMBER_TYPE_OFF) == MEMBER_IS_OBJECT
		       ? py_word(heap, addr, py_word(heap, search.member_addr, MEMBER_OFFSET_OFF))
		       : 0;
}
