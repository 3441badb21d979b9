#include "cpython/task.h"

#include <inttypes.h>
#include <xxhash.h>

#define INT_DIGIT_BITS 30
#define INT_TAG_BITS 3

bool py_task_read(struct py_kinds *kinds, uint64_t addr, struct py_task *out)
{
	*out = (struct py_task){ py_future_loop(kinds, addr),
				 py_task_field(kinds, addr, TASK_COROUTINE),
				 py_task_field(kinds, addr, TASK_WAITER),
				 py_task_field(kinds, addr, TASK_NAME) };
	if (py_kind_of(kinds, addr) == KIND_PYTHON_TASK && !py_future_loop(kinds, out->waiter_addr))
		out->waiter_addr = 0;
	return out->loop_addr && out->coroutine_addr;
}

char *py_task_name(const struct py_asyncio *asyncio, const struct py_task *task)
{
	const struct py_heap *heap = &asyncio->interpreter->heap;

	if (py_kind_of(asyncio->kinds, task->name_addr) != KIND_INT)
		return py_read_str(asyncio->interpreter, task->name_addr);

	/* From 3.12 a default name is only its number, until someone asks for it. */
	uint64_t digit_cnt = py_nth_field(heap, task->name_addr, 0) >> INT_TAG_BITS;
	uint64_t digits = py_nth_field(heap, task->name_addr, 1);

	return alloc_format("Task-%" PRIu64,
			    (uint32_t)digits +
				    (digit_cnt > 1 ? digits >> 32 << INT_DIGIT_BITS : 0));
}

uint64_t py_task_identity(const struct py_task *task, const char *name)
{
	return XXH3_64bits_withSeed(name, name ? strlen(name) : 0, task->coroutine_addr);
}
