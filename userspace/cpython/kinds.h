/* Tells apart the objects that asyncio is made of, by the names of their types. */
#pragma once

#include "cpython/objects.h"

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
	KIND_WORK_ITEM,
	KIND_LOOP_HOLDER, /* its fields are the loop, and the pid that runs it */
	KIND_FUNCTION,
	KIND_METHOD,
	KIND_BUILTIN,
	KIND_PARTIAL,
	KIND_INT,
};

/* For one look at a process: it remembers types, which a longer time could see freed. */
struct py_kinds {
	const struct interpreter *interpreter;
	const struct py_task_layout *layout;
	struct table types;
	uint64_t c_future_sz;	     /* known once py_kind_of() has met a C future or task */
	uint64_t running_tasks_addr; /* asyncio's dict, once it has been needed */
};

void py_kinds_init(struct py_kinds *kinds, const struct interpreter *interpreter);
void py_kinds_free(struct py_kinds *kinds);
/* An instance of a subclass has the kind of the nearest base that has one. */
enum py_kind py_kind_of(struct py_kinds *kinds, uint64_t addr);

static inline uint64_t py_field(const struct py_kinds *kinds, uint64_t addr, int64_t offset)
{
	return py_read_word(kinds->interpreter, addr, offset);
}

/* The pointers that follow an object's header, from 0. */
static inline uint64_t py_nth_field(const struct py_kinds *kinds, uint64_t addr, int index)
{
	return py_field(kinds, addr, kinds->layout->object_sz + index * (int64_t)sizeof(addr));
}
