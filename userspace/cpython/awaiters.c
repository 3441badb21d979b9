#include "cpython/awaiters.h"

#include "util/text.h"

#include <string.h>

#define FUTURES_MAX 65536
#define CELLS_MAX 16

/* Whether it is one of asyncio's callbacks that pass an outcome on to another future. */
static bool passes_outcome_on(const struct py_kinds *kinds, uint64_t function_addr)
{
	static const char *const names[] = {
		"_done_callback",	/* gather */
		"_on_completion",	/* wait */
		"_inner_done_callback", /* shield */
		"_release_waiter",	/* wait_for, before 3.12 */
		"_call_set_state",	/* run_in_executor and wrap_future */
	};
	const struct interpreter *interpreter = kinds->interpreter;
	const struct py_layout *layout = &interpreter->runtime.layout;
	uint64_t code_addr = py_field(kinds, function_addr, kinds->layout->function_code);
	char *name = py_read_str(interpreter, py_field(kinds, code_addr, layout->code_name));
	char *file = py_read_str(interpreter, py_field(kinds, code_addr, layout->code_filename));
	bool is_listed = false;

	if (name && file &&
	    (text_ends_with(file, "asyncio/tasks.py") ||
	     text_ends_with(file, "asyncio/futures.py"))) {
		const char *dot = strrchr(name, '.');

		for (size_t i = 0; i < ARRAY_LEN(names); i++)
			is_listed |= !strcmp(dot ? dot + 1 : name, names[i]);
	}
	free(name);
	free(file);
	return is_listed;
}

/* Each of those has one future among its closure's cells, or as its partial's argument. */
static uint64_t next_future(struct py_kinds *kinds, uint64_t callback_addr)
{
	const struct interpreter *interpreter = kinds->interpreter;
	bool is_partial = py_kind_of(kinds, callback_addr) == KIND_PARTIAL;
	uint64_t function_addr = is_partial ? py_nth_field(kinds, callback_addr, 0) : callback_addr;

	if (py_kind_of(kinds, function_addr) != KIND_FUNCTION ||
	    !passes_outcome_on(kinds, function_addr))
		return 0;

	uint64_t tuple_addr =
		is_partial ? py_nth_field(kinds, callback_addr, 1)
			   : py_field(kinds, function_addr, kinds->layout->function_closure);
	uint64_t addr;

	for (uint64_t i = 0; i < CELLS_MAX && (addr = py_tuple_item(interpreter, tuple_addr, i));
	     i++) {
		if (!is_partial)
			addr = py_field(kinds, addr, kinds->layout->cell_value);
		/* 3.14's also hold the task that made the call, which may have moved on. */
		if (py_is_future(kinds, addr) && !py_task_read(kinds, addr, &(struct py_task){ 0 }))
			return addr;
	}
	return 0;
}

static uint64_t owner_of(struct py_kinds *kinds, uint64_t callback_addr)
{
	switch (py_kind_of(kinds, callback_addr)) {
	case KIND_TASK_WAKER:
		return py_nth_field(kinds, callback_addr, 0);
	case KIND_BUILTIN:
		return py_field(kinds, callback_addr,
				kinds->interpreter->binary.layout->objects.builtin_self);
	case KIND_METHOD:
		return py_field(kinds, callback_addr, kinds->layout->method_self);
	default:
		return 0;
	}
}

static struct py_awaiter new_awaiter(struct py_kinds *kinds, uint64_t addr,
				     const struct py_task *task, uint64_t waiter_addr)
{
	char *name = py_task_name(kinds, task);
	struct py_awaiter awaiter = { addr, py_task_identity(task, name), waiter_addr };

	free(name);
	return awaiter;
}

static void follow_callback(struct py_kinds *kinds, uint64_t future_addr, uint64_t callback_addr,
			    struct table *futures, py_awaiters *out)
{
	uint64_t owner_addr = owner_of(kinds, callback_addr);
	struct py_task task;

	if (!owner_addr) {
		uint64_t next_addr = next_future(kinds, callback_addr);

		if (next_addr && futures->count < FUTURES_MAX)
			table_intern(futures, &next_addr);
	} else if (py_kind_of(kinds, owner_addr) == KIND_TASK_GROUP) {
		uint64_t parent_addr =
			py_instance_get(kinds->interpreter, owner_addr, "_parent_task");

		if (py_task_read(kinds, parent_addr, &task) &&
		    py_future_is_pending(kinds, parent_addr))
			vec_push(out, new_awaiter(kinds, parent_addr, &task, 0));
	} else if (py_task_read(kinds, owner_addr, &task) && task.waiter_addr == future_addr) {
		vec_push(out, new_awaiter(kinds, owner_addr, &task, future_addr));
	}
}

bool py_find_awaiters(struct py_kinds *kinds, uint64_t future_addr, py_awaiters *out)
{
	struct table futures = SET_OF(uint64_t);
	py_addrs callbacks = { 0 };
	bool is_whole = true;

	table_intern(&futures, &future_addr);
	for (uint32_t i = 0; i < futures.count; i++) {
		future_addr = *(const uint64_t *)table_at(&futures, i);
		callbacks.count = 0;
		is_whole &= py_future_callbacks(kinds, future_addr, &callbacks);
		vec_for_each(callback_addr, &callbacks)
			follow_callback(kinds, future_addr, *callback_addr, &futures, out);
	}
	is_whole &= futures.count < FUTURES_MAX;
	free(callbacks.items);
	table_clear(&futures);
	return is_whole;
}
