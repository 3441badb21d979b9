/* The functions and stacks that the walker has found, by their ids. */
#pragma once

#include "cpython/code.h"
#include "cpython/import_roots.h"
#include "profile/profile.h"

struct catalog {
	struct table functions;
	struct table nodes;
	struct table stacks;
};

void catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* Adds it, with no names, if it is new. The pointer lasts until the next addition. */
struct py_code *catalog_function(struct catalog *catalog, uint64_t function_id);
/* Its functions' names may come later. */
void catalog_add_stack(struct catalog *catalog, const struct stack_record *stack);

/* Copies stacks into one profile. */
struct catalog_export;

enum poll_purpose { POLL_FOR_IO, POLL_IN_EVENT_LOOP, POLL_PURPOSE_UNKNOWN };

struct exported_stack {
	uint32_t node;
	const char *loss; /* NULL if it is whole */
	enum poll_purpose poll_purpose; /* if it waits in poll or select */
};

struct catalog_export *catalog_export_new(const struct catalog *catalog,
					  const struct import_roots *roots, struct profile *profile);
void catalog_export_free(struct catalog_export *export);
/* Returns false for a stack whose record never arrived. */
bool catalog_export_stack(struct catalog_export *export, uint64_t stack_id,
			  struct exported_stack *out);
