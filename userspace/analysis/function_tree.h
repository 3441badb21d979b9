/* A view's stacks as a tree of functions, whatever line each was at, with waits as leaves. */
#pragma once

#include "analysis/figures.h"
#include "analysis/view.h"

struct branch {
	struct branch_key {
		uint32_t parent;
		uint32_t function; /* NO_FUNCTION for a wait, and at the root */
		uint32_t state;	   /* of a wait */
	} key;
	uint32_t depth; /* 0 at the root, which is branch 0 and has the total */
	struct clock_times total;
	struct clock_times nested; /* all that is under it: on the task clock, other tasks too */
	uint64_t spawned_ns;
	uint64_t call_cnt;
	uint64_t resume_cnt;
};

struct function_tree {
	const struct profile *profile;
	struct table branches;
	uint32_t *branch_of_node;
};

struct function_tree *function_tree_new(const struct profile *profile, const struct view *view);
void function_tree_free(struct function_tree *tree);

typedef VEC(const struct branch *) branch_list;

/* Those that have time or counts, each before its children, and among siblings most CPU first. */
branch_list function_tree_list(const struct function_tree *tree);
/* Under 1% on both clocks: waiting threads alone would make all CPU time small. */
bool function_tree_is_small(const struct function_tree *tree, const struct branch *branch);

static inline const struct branch *function_tree_at(const struct function_tree *tree,
						    uint32_t index)
{
	return table_at(&tree->branches, index);
}
