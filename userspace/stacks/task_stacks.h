/* The stacks that the task walker has found, each a chain of tasks over part of a thread's stack.
 */
#pragma once

#include "stacks/catalog.h"

struct task_stack {
	uint64_t key; /* its id */
	enum stack_end end;
	uint32_t link_cnt;
	struct raw_frame *links;
	uint32_t generation; /* the catalog's */
};

/* These take a table of struct task_stack. The names of its frames go in the catalog. */
void task_stacks_add(struct table *stacks, const struct stack_record *record, uint32_t generation);
/* The id may be that of a thread's stack too. */
void task_stacks_keep(struct table *stacks, struct catalog *catalog, uint64_t stack_id);
/* Drops those of earlier generations, and has the catalog keep what the others need. */
void task_stacks_forget(struct table *stacks, struct catalog *catalog);
void task_stacks_free(struct table *stacks);

/* 0 for a suspended task. */
static inline uint64_t task_stack_thread_stack_id(const struct task_stack *stack)
{
	return stack->links[0].function_id;
}

static inline bool task_stack_is_in_step(const struct task_stack *stack)
{
	return task_stack_thread_stack_id(stack) && stack->links[1].instruction_off == LINK_TASK;
}

/* thread_node is the thread's stack in that profile. Sets only the node and the loss. */
struct exported_stack task_stack_export(const struct task_stack *stack,
					const struct catalog *catalog,
					struct catalog_export *export, struct profile *profile,
					uint32_t thread_node);
