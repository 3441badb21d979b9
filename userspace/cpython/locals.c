#include "cpython/locals.h"

#include "cpython/objects.h"
#include "cpython/values.h"
#include "walk/coroutines.h"

#include <string.h>

/* Of a frame's locals and the stack of values after them, whose height isn't kept while it runs. */
#define SEARCHED_SLOTS_MAX 256

/* After an RLock's header. The first is a pointer to a semaphore, or in later releases a mutex. */
enum {
	RLOCK_LOCK,
	RLOCK_OWNER
};

struct frame_reader {
	const struct interpreter *interpreter;
	uint64_t frame_addr;
	py_locals locals;
};

struct name_visit {
	const struct py_heap *heap;
	py_local_visitor *visit;
	void *context;
	uint64_t slot_cnt; /* so far */
};

uint64_t py_read_slot(const struct py_heap *heap, uint64_t frame_addr, uint64_t slot)
{
	return read_reference(heap, frame_addr, heap->tasks.frame_locals + slot * WORD_BYTES);
}

/* `kinds_addr` is 0 before 3.11, where a list of names is all of cells or has none. */
static void visit_names(struct name_visit *names, uint64_t names_addr, uint64_t kinds_addr,
			bool are_cells)
{
	const struct py_heap *heap = names->heap;
	uint64_t name_addr;

	for (uint64_t i = 0; names->slot_cnt < SEARCHED_SLOTS_MAX &&
			     (name_addr = py_tuple_item(heap, names_addr, i));
	     i++, names->slot_cnt++)
		names->visit(names->context, name_addr, names->slot_cnt,
			     are_cells || py_word(heap, kinds_addr, heap->frames.bytes_data + i) &
						  LOCAL_KINDS_WITH_CELL);
}

void py_visit_locals(const struct py_heap *heap, uint64_t code_addr, py_local_visitor *visit,
		     void *context)
{
	const struct py_object_layout *layout = &heap->objects;
	struct name_visit names = { heap, visit, context };
	uint64_t names_addr = py_word(heap, code_addr, heap->frames.code_local_names);

	if (layout->code_local_kinds != PY_ABSENT) {
		visit_names(&names, names_addr, py_word(heap, code_addr, layout->code_local_kinds),
			    false);
	} else {
		visit_names(&names, names_addr, 0, false);
		visit_names(&names, py_word(heap, code_addr, layout->code_cell_names), 0, true);
		visit_names(&names, py_word(heap, code_addr, layout->code_free_names), 0, true);
	}
}

/* Returns NULL if it is unbound. */
static char *spell_slot(const struct frame_reader *reader, const char *name, uint64_t slot,
			bool has_cell)
{
	const struct py_heap *heap = &reader->interpreter->heap;
	uint64_t addr = py_read_slot(heap, reader->frame_addr, slot);

	if (has_cell)
		addr = py_word(heap, addr, heap->tasks.cell_value);
	return addr ? py_spell_value(reader->interpreter, name, addr) : NULL;
}

static void add_local(void *context, uint64_t name_addr, uint64_t slot, bool has_cell)
{
	struct frame_reader *reader = context;

	if (reader->locals.count == FRAME_LOCALS_MAX)
		return;

	char *name = py_read_str(reader->interpreter, name_addr);
	char *value = name ? spell_slot(reader, name, slot, has_cell) : NULL;
	char *again = value ? spell_slot(reader, name, slot, has_cell) : NULL;

	if (value && (!again || strcmp(value, again) != 0)) {
		free(value);
		value = alloc_string("<changing>");
	}
	if (value)
		vec_push(&reader->locals, (struct py_local){ name, value });
	else
		free(name);
	free(again);
}

py_locals py_read_locals(const struct interpreter *interpreter, uint64_t frame_addr,
			 uint64_t code_addr)
{
	struct frame_reader reader = { interpreter, frame_addr };

	py_visit_locals(&interpreter->heap, code_addr, add_local, &reader);
	return reader.locals;
}

void py_locals_free(py_locals *locals)
{
	vec_for_each(local, locals) {
		free(local->name);
		free(local->value);
	}
	free(locals->items);
}

/* With a mutex, the futex is on the waiter's stack, just after the mutex's address. */
static bool is_awaited_lock(const struct interpreter *interpreter, uint64_t addr,
			    uint64_t futex_addr)
{
	const struct py_heap *heap = &interpreter->heap;

	return py_is_named_type(interpreter, addr, "_thread.RLock") &&
	       (py_nth_field(heap, addr, RLOCK_LOCK) == futex_addr ||
		py_word(heap, futex_addr, -WORD_BYTES) == addr + heap->tasks.object_sz);
}

/* The frame has the lock itself, or for a `with` statement one of its methods. */
uint64_t py_awaited_lock_owner(const struct interpreter *interpreter, uint64_t frame_addr,
			       uint64_t futex_addr)
{
	const struct py_heap *heap = &interpreter->heap;

	for (uint64_t slot = 0; slot < SEARCHED_SLOTS_MAX; slot++) {
		uint64_t addr = py_read_slot(heap, frame_addr, slot);

		if (py_is_named_type(interpreter, addr, "builtin_function_or_method"))
			addr = py_word(heap, addr, heap->objects.builtin_self);
		if (is_awaited_lock(interpreter, addr, futex_addr))
			return py_nth_field(heap, addr, RLOCK_OWNER);
	}
	return 0;
}
