/* Where the C module keeps the fields of asyncio's futures and tasks. The hook reads them too. */
#pragma once

#include <stdint.h>

enum future_field {
	FUTURE_LOOP,
	FUTURE_FIRST_CALLBACK,
	FUTURE_FIRST_CONTEXT,
	FUTURE_MORE_CALLBACKS,
};

enum task_field {
	TASK_WAITER,
	TASK_COROUTINE,
	TASK_NAME,
	TASK_CONTEXT,
	TASK_LINK,
};

/* After the header. A list of tasks must be followed before any task's type has been seen. */
#define WORDS_BEFORE_TASK_FIELDS_314 13

static inline int64_t task_field_offset(uint64_t future_sz, unsigned minor, enum task_field field)
{
	/* From 3.13 a word of flags comes first. */
	return (int64_t)(future_sz + (field + (minor >= 13)) * sizeof(uint64_t));
}
