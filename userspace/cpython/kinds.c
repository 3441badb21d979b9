#include "cpython/kinds.h"

#include <string.h>

#define TYPE_NAME_MAX_BYTES 40
#define BASES_MAX 32

struct known_type {
	uint64_t key;
	enum py_kind kind;
};

void py_kinds_init(struct py_kinds *kinds, const struct interpreter *interpreter)
{
	*kinds = (struct py_kinds){ interpreter, &interpreter->binary.layout->tasks,
				    TABLE_OF(struct known_type) };
}

void py_kinds_free(struct py_kinds *kinds)
{
	table_clear(&kinds->types);
}

static enum py_kind kind_by_own_name(const struct py_kinds *kinds, uint64_t type_addr)
{
	static const struct {
		char name[TYPE_NAME_MAX_BYTES];
		enum py_kind kind;
	} types[] = {
		{ "coroutine", KIND_COROUTINE },
		{ "async_generator", KIND_COROUTINE },
		{ "generator", KIND_GENERATOR },
		{ "coroutine_wrapper", KIND_COROUTINE_WRAPPER },
		{ "async_generator_asend", KIND_GENERATOR_STEP },
		{ "async_generator_athrow", KIND_GENERATOR_STEP },
		{ "anext_awaitable", KIND_COROUTINE_WRAPPER },
		{ "_asyncio.Future", KIND_C_FUTURE },
		{ "_asyncio.Task", KIND_C_TASK },
		{ "Future", KIND_PYTHON_FUTURE },
		{ "Task", KIND_PYTHON_TASK },
		{ "TaskWakeupMethWrapper", KIND_TASK_WAKER },
		{ "TaskGroup", KIND_TASK_GROUP },
		{ "_WorkItem", KIND_WORK_ITEM },
		{ "_RunningLoopHolder", KIND_LOOP_HOLDER },
		{ "function", KIND_FUNCTION },
		{ "method", KIND_METHOD },
		{ "builtin_function_or_method", KIND_BUILTIN },
		{ "functools.partial", KIND_PARTIAL },
		{ "int", KIND_INT },
	};
	uint64_t name_addr = py_field(kinds, type_addr, kinds->layout->type_name);
	char name[TYPE_NAME_MAX_BYTES];

	/* No further than each name, since a short one may end with its mapping. */
	for (size_t i = 0; name_addr && i < ARRAY_LEN(types); i++) {
		size_t size = strlen(types[i].name) + 1;

		if (memory_read(&kinds->interpreter->memory.reader, name, size, name_addr) &&
		    !memcmp(name, types[i].name, size))
			return types[i].kind;
	}
	return KIND_OTHER;
}

static enum py_kind kind_of_type(struct py_kinds *kinds, uint64_t type_addr)
{
	enum py_kind found = KIND_OTHER;

	for (int step = 0; type_addr && step < BASES_MAX; step++) {
		enum py_kind kind = kind_by_own_name(kinds, type_addr);

		/* A program's own subclass of these may well be called Task or Future. */
		if (kind == KIND_C_FUTURE) {
			kinds->c_future_sz =
				py_field(kinds, type_addr,
					 kinds->interpreter->binary.layout->objects.type_basic_sz);
			return found == KIND_C_TASK ? found : kind;
		}
		if (!found || kind == KIND_C_TASK)
			found = kind;
		type_addr = py_field(kinds, type_addr, kinds->layout->type_base);
	}
	/* A C task can't be read without the size of its base. */
	return found == KIND_C_TASK ? KIND_OTHER : found;
}

enum py_kind py_kind_of(struct py_kinds *kinds, uint64_t addr)
{
	uint64_t type_addr = py_field(kinds, addr, kinds->interpreter->runtime.layout.object_type);
	const struct known_type *known = table_find(&kinds->types, &type_addr);

	if (known)
		return known->kind;

	enum py_kind kind = kind_of_type(kinds, type_addr);

	((struct known_type *)table_upsert(&kinds->types, &type_addr))->kind = kind;
	return kind;
}
