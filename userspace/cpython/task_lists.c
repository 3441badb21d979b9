#include "cpython/task_lists.h"

#include "cpython/futures.h"
#include "cpython/thread_states.h"
#include "target/proc.h"

#define LIST_READ_TRIES 20
#define LINKED_TASKS_MAX (1 << 22)

static bool read_set(const struct py_kinds *kinds, uint64_t set_addr, py_addrs *out)
{
	for (int try = 0; set_addr && try < LIST_READ_TRIES; try++) {
		if (py_set_members(kinds->interpreter, set_addr, out))
			return true;
	}
	return !set_addr;
}

static bool read_weak_set(const struct py_kinds *kinds, uint64_t addr, py_addrs *out)
{
	size_t first = out->count;
	bool is_whole = read_set(kinds, py_instance_get(kinds->interpreter, addr, "data"), out);

	for (size_t i = first; i < out->count; i++)
		out->items[i] = py_field(kinds, out->items[i], kinds->layout->weakref_object);
	return is_whole;
}

/* A link whose way back is wrong has been taken out of the list, or put into it anew. */
static bool follow_links(const struct py_kinds *kinds, uint64_t head_addr, py_addrs *out)
{
	int64_t link_off = py_task_link_offset(kinds->interpreter);
	uint64_t addr = py_field(kinds, head_addr, 0), previous_addr = head_addr;
	struct {
		uint64_t next_addr;
		uint64_t previous_addr;
	} link;

	for (int step = 0; addr != head_addr && step < LINKED_TASKS_MAX; step++) {
		if (!memory_read(&kinds->interpreter->memory.reader, &link, sizeof(link), addr) ||
		    link.previous_addr != previous_addr)
			return false;
		vec_push(out, addr - link_off);
		previous_addr = addr;
		addr = link.next_addr;
	}
	return addr == head_addr;
}

static bool read_linked_list(const struct py_kinds *kinds, uint64_t head_addr, py_addrs *out)
{
	for (int try = 0; try < LIST_READ_TRIES; try++) {
		if (follow_links(kinds, head_addr, out))
			return true;
	}
	return false;
}

bool py_list_tasks(struct py_kinds *kinds, const struct table *states, py_addrs *out)
{
	const struct interpreter *interpreter = kinds->interpreter;
	uint64_t interp_addr = interpreter_main_addr(interpreter);
	/* 3.12 renamed the set. From 3.14 it has only the tasks that are written in Python. */
	uint64_t weak_set_addr =
		py_module_get(interpreter, "asyncio.tasks", "_scheduled_tasks")
			?: py_module_get(interpreter, "asyncio.tasks", "_all_tasks");
	bool is_whole = read_weak_set(kinds, weak_set_addr, out);

	is_whole &=
		read_set(kinds, py_module_get(interpreter, "asyncio.tasks", "_eager_tasks"), out);
	if (kinds->layout->thread_tasks == PY_ABSENT || !interp_addr)
		return is_whole;
	table_for_each(const struct py_thread_state, state, states) {
		if (state->place.interp_addr == interp_addr)
			is_whole &= read_linked_list(
				kinds, state->place.state_addr + kinds->layout->thread_tasks, out);
	}
	/* It takes over the tasks of a thread that ends. */
	return read_linked_list(kinds, interp_addr + kinds->layout->interp_tasks, out) && is_whole;
}

uint64_t py_running_loop(struct py_kinds *kinds, uint64_t state_addr)
{
	if (kinds->layout->thread_running_loop != PY_ABSENT)
		return py_field(kinds, state_addr, kinds->layout->thread_running_loop);

	uint64_t addr = py_dict_get(kinds->interpreter,
				    py_field(kinds, state_addr, kinds->layout->thread_dict),
				    "__asyncio_running_event_loop__");
	struct proc_status status;

	if (py_kind_of(kinds, addr) != KIND_LOOP_HOLDER)
		return addr;
	/* A forked child has its parent's holder. */
	if (proc_read_status(kinds->interpreter->pid, &status) &&
	    status.innermost_id != (int32_t)py_nth_field(kinds, addr, 1))
		return 0;
	return py_nth_field(kinds, addr, 0);
}

uint64_t py_running_task(struct py_kinds *kinds, uint64_t state_addr, uint64_t loop_addr)
{
	struct py_items tasks = { 0 };
	uint64_t task_addr = 0;

	if (kinds->layout->thread_running_task != PY_ABSENT)
		return py_field(kinds, state_addr, kinds->layout->thread_running_task);
	if (!kinds->running_tasks_addr)
		kinds->running_tasks_addr =
			py_module_get(kinds->interpreter, "asyncio.tasks", "_current_tasks");
	py_dict_items(kinds->interpreter, kinds->running_tasks_addr, &tasks);
	vec_for_each(item, &tasks.items) {
		if (item->key_addr == loop_addr)
			task_addr = item->value_addr;
	}
	free(tasks.items.items);
	return task_addr;
}
