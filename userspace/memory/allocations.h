/* --memory: sums the sampled allocations of each process by stack. All but one function take NULL.
 */
#pragma once

#include "allocation_mark.h"
#include "stacks/stack_store.h"

struct allocations;

struct allocations *allocations_new(struct process_table *table, struct stack_store *store);
void allocations_free(struct allocations *allocations);
void allocations_take(struct allocations *allocations, const struct allocation_record *record);
/* Follows the export of the window's threads. */
void allocations_export(const struct allocations *allocations, struct profile *profile,
			struct catalog_export *export);
void allocations_mark_stacks(const struct allocations *allocations);
void allocations_end_window(struct allocations *allocations);
