/*
 * The C module's structures are private, and have changed in patch releases. So a task's fields are
 * found from the size that its base type gives, and what is read is checked by its type.
 */
#include "cpython/futures.h"

#include "cpython/future_fields.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#define CALLBACKS_MAX 65536
#define WORD_BYTES ((int64_t)sizeof(uint64_t))
#define INT_DIGIT_BITS 30
#define INT_TAG_BITS 3

static unsigned minor_of(const struct py_kinds *kinds)
{
	return kinds->interpreter->binary.layout->minor;
}

static bool is_in_c(enum py_kind kind)
{
	return kind == KIND_C_FUTURE || kind == KIND_C_TASK;
}

static uint64_t attribute(const struct py_kinds *kinds, uint64_t addr, const char *name)
{
	return py_instance_get(kinds->interpreter, addr, name);
}

bool py_is_future(struct py_kinds *kinds, uint64_t addr)
{
	enum py_kind kind = py_kind_of(kinds, addr);

	return is_in_c(kind) || ((kind == KIND_PYTHON_FUTURE || kind == KIND_PYTHON_TASK) &&
				 attribute(kinds, addr, "_loop"));
}

/* How far before the end of a C future its state is. */
static int64_t state_distance(unsigned minor)
{
	static const int word_cnts[] = { [8] = 4, [9] = 8, [10] = 8, [11] = 5, [12] = 5 };

	return (minor < ARRAY_LEN(word_cnts) ? word_cnts[minor] : 1) * WORD_BYTES;
}

bool py_future_is_pending(struct py_kinds *kinds, uint64_t addr)
{
	if (is_in_c(py_kind_of(kinds, addr)))
		return !(int32_t)py_field(
			kinds, addr, (int64_t)kinds->c_future_sz - state_distance(minor_of(kinds)));

	/* Until it is done, the state is its class's. */
	char *state = py_read_str(kinds->interpreter, attribute(kinds, addr, "_state"));
	bool is_pending = !state || !strcmp(state, "PENDING");

	free(state);
	return is_pending;
}

bool py_future_callbacks(struct py_kinds *kinds, uint64_t addr, py_addrs *out)
{
	uint64_t list_addr, item_addr;

	if (is_in_c(py_kind_of(kinds, addr))) {
		vec_push(out, py_nth_field(kinds, addr, FUTURE_FIRST_CALLBACK));
		list_addr = py_nth_field(kinds, addr, FUTURE_MORE_CALLBACKS);
	} else {
		list_addr = attribute(kinds, addr, "_callbacks")
				    ?: attribute(kinds, addr, "_done_callbacks");
	}
	/* asyncio pairs each with its context. */
	for (uint64_t i = 0;
	     i < CALLBACKS_MAX && (item_addr = py_list_item(kinds->interpreter, list_addr, i)); i++)
		vec_push(out, py_tuple_item(kinds->interpreter, item_addr, 0) ?: item_addr);
	return !py_list_item(kinds->interpreter, list_addr, CALLBACKS_MAX);
}

static uint64_t task_field(const struct py_kinds *kinds, uint64_t addr, enum task_field field)
{
	return py_field(kinds, addr, task_field_offset(kinds->c_future_sz, minor_of(kinds), field));
}

bool py_task_read(struct py_kinds *kinds, uint64_t addr, struct py_task *out)
{
	enum py_kind kind = py_kind_of(kinds, addr);

	*out = (struct py_task){ 0 };
	if (kind == KIND_C_TASK) {
		*out = (struct py_task){ py_nth_field(kinds, addr, FUTURE_LOOP),
					 task_field(kinds, addr, TASK_COROUTINE),
					 task_field(kinds, addr, TASK_WAITER),
					 task_field(kinds, addr, TASK_NAME) };
	} else if (kind == KIND_PYTHON_TASK) {
		*out = (struct py_task){ attribute(kinds, addr, "_loop"),
					 attribute(kinds, addr, "_coro"),
					 attribute(kinds, addr, "_fut_waiter"),
					 attribute(kinds, addr, "_name") };
		if (!py_is_future(kinds, out->waiter_addr))
			out->waiter_addr = 0;
	}
	return out->loop_addr && out->coroutine_addr;
}

char *py_task_name(struct py_kinds *kinds, const struct py_task *task)
{
	if (py_kind_of(kinds, task->name_addr) != KIND_INT)
		return py_read_str(kinds->interpreter, task->name_addr);

	/* From 3.12 a default name is only its number, until someone asks for it. */
	uint64_t digit_cnt = py_nth_field(kinds, task->name_addr, 0) >> INT_TAG_BITS;
	uint64_t digits = py_nth_field(kinds, task->name_addr, 1);

	return alloc_format("Task-%" PRIu64,
			    (uint32_t)digits +
				    (digit_cnt > 1 ? digits >> 32 << INT_DIGIT_BITS : 0));
}

uint64_t py_task_identity(const struct py_task *task, const char *name)
{
	return XXH3_64bits_withSeed(name, name ? strlen(name) : 0, task->coroutine_addr);
}

int64_t py_task_link_offset(const struct interpreter *interpreter)
{
	return interpreter->binary.layout->tasks.object_sz +
	       (WORDS_BEFORE_TASK_FIELDS_314 + TASK_LINK) * WORD_BYTES;
}
