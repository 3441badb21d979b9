/* The frame walker, compiled for userspace: for threads that are blocked, and for dump. */
#pragma once

#include "cpython/code.h"
#include "walk/walk.h"

/* A process is never stopped, so what runs is read until reads in a row agree. */
#define STEADY_READ_TRIES 200

struct walker_request {
	const struct memory_reader *memory;
	const struct py_runtime *runtime;
	uint64_t thread_pointer;
	struct py_thread thread;       /* from an earlier walk, or zeros */
	struct py_collector collector; /* likewise */
	bool infers_gc;
	bool claims_gc;
	bool in_gc; /* for a caller that knows better */
	uint64_t gc_trigger_frame_addr;
	uint64_t stack_floor_addr; /* for subinterpreters: see walk/lent_states.h */
};

struct walk *walker_new(void);
void walker_free(struct walk *walk);

/* Leaves the result in walk->stack, with walk->code_addrs, walk->thread and walk->in_gc. */
void walker_read_stack(struct walk *walk, const struct walker_request *request);
/* The same for frames that need not be linked, given outermost first. */
void walker_read_frames(struct walk *walk, const struct memory_reader *memory,
			const struct py_runtime *runtime, const uint64_t *frame_addrs,
			size_t count);
/* The same for a frame and its callers, which no thread is running. */
void walker_read_chain(struct walk *walk, const struct memory_reader *memory,
		       const struct py_runtime *runtime, uint64_t frame_addr);
/* Whether two reads agree. The leaf's instruction may move on: any of its values was once true. */
bool walker_is_same_stack(const struct stack_record *a, const struct stack_record *b);
/* For a thread that there is no walking: it runs no Python, or its state was not found. */
void walker_make_empty_stack(struct walk *walk, enum stack_end end);
/* Fails unless the object at that address is still the one with that id. */
bool walker_read_code(struct walk *walk, const struct memory_reader *memory,
		      const struct py_runtime *runtime, uint64_t code_addr, uint64_t function_id,
		      struct py_code *out);
