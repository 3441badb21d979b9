/* Stacks with an endpoint, a peer or a holder. Each such combination has an id of its own. */
#pragma once

#include "stacks/catalog.h"

struct labelled_stack {
	uint64_t key; /* its id */
	uint64_t stack_id;
	uint64_t holder_stack_id;
	struct endpoint endpoint;
	char *peer;
	uint32_t generation; /* the catalog's */
};

/* These take a table of struct labelled_stack. The endpoints' texts go in the catalog. */
void labelled_stacks_add(struct table *stacks, const struct label_record *record, size_t record_sz,
			 uint32_t generation);
/* Drops those of earlier generations, and marks what the others need. */
void labelled_stacks_forget(struct table *stacks, struct catalog *catalog,
			    struct table *task_stacks);
void labelled_stacks_free(struct table *stacks);

/* The parts are a method, prefixes, and a route or a name. Any may be NULL. The caller frees it. */
char *endpoint_spell(enum endpoint_kind kind, const char *const parts[ENDPOINT_TEXT_CNT]);
/* A request that runs a loop of its own has to wait for it. The stack may be NULL. */
enum wait_purpose labelled_stack_wait_purpose(const struct labelled_stack *stack,
					      enum wait_purpose purpose);
/* Adds its labels to the stack that it stands for, which has been exported. */
void labelled_stack_export(const struct labelled_stack *stack, const struct catalog *catalog,
			   struct catalog_export *export, struct profile *profile,
			   struct exported_stack *out);
