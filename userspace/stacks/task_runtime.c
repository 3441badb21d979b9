/* Finds a process's asyncio for the task walker, both the one in BPF and the one here. */
#include "stacks/internal.h"

#include "cpython/task_walker.h"

struct py_asyncio *tasks_of(struct stack_store *store, const struct followed_process *process)
{
	struct process_tasks *tasks = side_table_get(store->process_tasks, process->id);

	if (tasks->examination_cnt != process->examination_cnt) {
		table_clear(&tasks->asyncio.done_members);
		*tasks = (struct process_tasks){ process->examination_cnt };
	}
	return &tasks->asyncio;
}

void tasks_enter_walk(struct stack_store *store, struct followed_process *process)
{
	struct py_asyncio *asyncio = tasks_of(store, process);

	asyncio->interpreter = asyncio->interpreter ?: process->interpreter;
	task_walker_enter(store->walk, asyncio,
			  hash_pair(process->image_id, store->env->next_tick_ns));
}

bool tasks_are_awaited(const struct followed_process *process)
{
	return read_once(process->slot->serving) == SERVES_IN_TASKS &&
	       process->slot->tasks.image_id != process->image_id;
}

bool tasks_enter(struct stack_store *store, struct followed_process *process)
{
	if (!process_interpreter(process))
		return false;

	struct py_asyncio *asyncio = tasks_of(store, process);
	struct task_runtime *runtime = &process->slot->tasks;

	if (!asyncio->interpreter)
		tasks_enter_walk(store, process);
	if (py_asyncio_find(asyncio)) {
		runtime->running_tasks_addr = asyncio->running_tasks_addr;
		runtime->own_pid = asyncio->own_pid;
		__atomic_store_n(&runtime->image_id, process->image_id, __ATOMIC_RELEASE);
	}
	tasks_enter_walk(store, process);
	return true;
}
