/* The functions and stacks that the walker has found, by their ids. */
#pragma once

#include "cpython/import_roots.h"
#include "cpython/walker.h"
#include "stacks/states.h"

struct catalog {
	struct table functions;
	struct table nodes;
	struct table stacks;
	uint32_t generation; /* what is added, asked for or kept is marked with it */
};

void catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* Adds it, with no names, if it is new. The pointer lasts until the next addition. */
struct py_code *catalog_function(struct catalog *catalog, uint64_t function_id);
/* NULL while it is unknown. */
const char *catalog_name(const struct catalog *catalog, uint64_t function_id);
/* Reads the names that it lacks for the stack which a userspace walk has just found. */
void catalog_name_walked_functions(struct catalog *catalog, struct walk *walk);
/* Its functions' names may come later. */
void catalog_add_stack(struct catalog *catalog, const struct stack_record *stack);

void catalog_keep_stack(struct catalog *catalog, uint64_t stack_id);
/* Drops the stacks and functions of earlier generations. Not for a trace, whose calls it would
 * lose. */
void catalog_forget(struct catalog *catalog);

/* A traced call is a node, known by its index. The root stands for no Python frame. */
uint32_t catalog_root_call(struct catalog *catalog);
/* function_id may be an enum trace_marker. */
uint32_t catalog_add_call(struct catalog *catalog, uint32_t caller, uint64_t function_id);
uint32_t catalog_caller(struct catalog *catalog, uint32_t call);

/* In wait_purpose.c: of a call, and of a stack. */
enum wait_purpose catalog_wait_purpose(const struct catalog *catalog, uint32_t index);
/* For a trace of gevent, in which the hub's wait may be under the greenlet that switched to it. */
enum wait_purpose catalog_greenlet_wait_purpose(const struct catalog *catalog, uint32_t index);
enum wait_purpose catalog_stack_wait_purpose(const struct catalog *catalog, uint64_t stack_id);

/* Copies stacks into one profile. In a traced one, a frame has its function's first line. */
struct catalog_export;

struct exported_stack {
	uint32_t node;
	const char *loss; /* NULL if it is whole */
	enum wait_purpose wait_purpose;
	struct sample_labels labels;
	bool is_overhead; /* it ends in pitviper's own Python code, which `node` leaves out */
	bool lacks_own_name;
	bool is_before_interpreter;
	bool is_in_gc;
	uint8_t gc_generation;
};

struct catalog_export *catalog_export_new(const struct catalog *catalog,
					  const struct import_roots *roots,
					  struct profile *profile);
/* For the functions that come next. One that is in the profile already keeps its short file. */
void catalog_export_use_roots(struct catalog_export *export, const struct import_roots *roots);
void catalog_export_free(struct catalog_export *export);
/* Returns false for a stack whose record never arrived. */
bool catalog_export_stack(struct catalog_export *export, uint64_t stack_id,
			  struct exported_stack *out);
struct exported_stack catalog_export_call(struct catalog_export *export, uint32_t call);
/* Returns false for a function whose names are unknown, and then gives <unknown>. */
bool catalog_export_frame(struct catalog_export *export, const struct raw_frame *raw,
			  uint32_t *out);
