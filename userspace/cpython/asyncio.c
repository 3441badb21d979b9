#include "cpython/asyncio.h"

#include "target/proc.h"

bool py_asyncio_find(struct py_asyncio *asyncio)
{
	const struct interpreter *interpreter = asyncio->interpreter;

	if (asyncio->tasks_addr)
		return true;

	uint64_t modules_addr = py_modules_addr(interpreter);
	uint64_t stamp = py_dict_stamp(interpreter, modules_addr);
	struct proc_status status;

	if (stamp == asyncio->searched_modules_stamp)
		return false;
	/* asyncio.tasks replaces its sets with the C module's at its end, and this comes after. */
	if (!py_dict_get(interpreter, modules_addr, "asyncio.runners")) {
		asyncio->searched_modules_stamp = stamp;
		return false;
	}

	uint64_t dict_addr =
		py_read_word(interpreter, py_dict_get(interpreter, modules_addr, "asyncio.tasks"),
			     interpreter->heap.objects.module_dict);
	/* 3.12 renamed the set. From 3.14 it has only the tasks that are written in Python. */
	uint64_t weak_set_addr = py_dict_get(interpreter, dict_addr, "_scheduled_tasks")
					 ?: py_dict_get(interpreter, dict_addr, "_all_tasks");

	if (proc_read_status(interpreter->pid, &status))
		asyncio->own_pid = status.innermost_id;
	asyncio->running_tasks_addr = py_dict_get(interpreter, dict_addr, "_current_tasks");
	asyncio->eager_tasks_addr = py_dict_get(interpreter, dict_addr, "_eager_tasks");
	asyncio->tasks_addr = py_instance_get(interpreter, weak_set_addr, "data");
	return asyncio->tasks_addr;
}

uint64_t py_running_task(const struct py_asyncio *asyncio, uint64_t state_addr, uint64_t loop_addr)
{
	const struct py_heap *heap = &asyncio->interpreter->heap;
	struct py_items tasks = { 0 };
	uint64_t task_addr = 0;

	if (heap->tasks.thread_running_task != PY_ABSENT)
		return py_word(heap, state_addr, heap->tasks.thread_running_task);
	py_dict_items(asyncio->interpreter, asyncio->running_tasks_addr, &tasks);
	vec_for_each(item, &tasks.items) {
		if (item->key_addr == loop_addr)
			task_addr = item->value_addr;
	}
	free(tasks.items.items);
	return task_addr;
}
