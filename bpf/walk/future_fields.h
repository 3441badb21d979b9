/* Where the C module keeps the fields of asyncio's futures and tasks. The hook reads them too. */
#pragma once

#include "portable.h"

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

SHARED_INLINE __s64 task_field_offset(__u64 future_sz, __u64 minor, enum task_field field)
{
	/* From 3.13 a word of flags comes first. */
	return (__s64)(future_sz + (field + (minor >= 13)) * sizeof(__u64));
}
