/* What a frame holds: its variables, and the lock that it waits for. */
#pragma once

#include "cpython/interpreter.h"
#include "util/alloc.h"

#define FRAME_LOCALS_MAX 100

struct py_local {
	char *name;
	char *value;
};

typedef VEC(struct py_local) py_locals;

/* A variable's name, its slot in the frame, and whether that holds a cell. */
typedef void py_local_visitor(void *context, uint64_t name_addr, uint64_t slot, bool has_cell);

void py_visit_locals(const struct py_heap *heap, uint64_t code_addr, py_local_visitor *visit,
		     void *context);
uint64_t py_read_slot(const struct py_heap *heap, uint64_t frame_addr, uint64_t slot);
/* Those that are bound, with the arguments first. A value that two reads disagree on says so. */
py_locals py_read_locals(const struct interpreter *interpreter, uint64_t frame_addr,
			 uint64_t code_addr);
void py_locals_free(py_locals *locals);

/* If the frame waits on this futex for an RLock, the ident of that lock's owner. Otherwise 0. */
uint64_t py_awaited_lock_owner(const struct interpreter *interpreter, uint64_t frame_addr,
			       uint64_t futex_addr);
