/* The functions and stacks that the walker has found, by their ids. */
#pragma once

#include "cpython/import_roots.h"
#include "cpython/walker.h"
#include "recorder/states.h"

struct catalog {
	struct table functions;
	struct table nodes;
	struct table stacks;
};

void catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* Adds it, with no names, if it is new. The pointer lasts until the next addition. */
struct py_code *catalog_function(struct catalog *catalog, uint64_t function_id);
/* Reads the names that it lacks for the stack which a userspace walk has just found. */
void catalog_name_walked_functions(struct catalog *catalog, struct walk *walk);
/* Its functions' names may come later. */
void catalog_add_stack(struct catalog *catalog, const struct stack_record *stack);

/* Copies stacks into one profile. */
struct catalog_export;

struct exported_stack {
	uint32_t node;
	const char *loss;		/* NULL if it is whole */
	enum poll_purpose poll_purpose; /* if it waits in poll or select */
};

struct catalog_export *catalog_export_new(const struct catalog *catalog,
					  const struct import_roots *roots,
					  struct profile *profile);
void catalog_export_free(struct catalog_export *export);
/* Returns false for a stack whose record never arrived. */
bool catalog_export_stack(struct catalog_export *export, uint64_t stack_id,
			  struct exported_stack *out);
