/* Adds up a tree of stacks by function, and by caller and callee, in time linear in its nodes. */
#pragma once

#include "analysis/figures.h"

/* One for each node of a profile. */
struct node_sums {
	struct clock_times self;
	struct clock_times total;
	uint64_t sample_cnt; /* like the total, with all that is under the node */
	uint64_t call_cnt;
	uint64_t resume_cnt;
	uint64_t longest_call_ns;
	uint64_t wall_ns;    /* its total in every state, whatever the view */
	uint64_t spawned_ns; /* goes into this node's total, and no further */
	bool begins_stack;   /* for totals and recursion it is a root, though it has a caller */
	bool is_used;	     /* it has time or counts, or something under it has */
};

struct edge {
	struct edge_key {
		uint32_t caller; /* or NO_FUNCTION */
		uint32_t callee;
	} key;
	struct function_row row; /* the callee's, when called from there */
	uint64_t outermost_ns;	 /* the part of the total where the callee wasn't recursing */
	uint64_t sample_cnt;
};

enum region_rule {
	REGIONS_TRANSPARENT,
	REGIONS_AS_FUNCTIONS,
};

/* Adds each node's total and samples to those of its ancestors. The rest need that done. */
void call_tree_roll_up(const struct profile *profile, struct node_sums *nodes);
/* Returns a row for each of the profile's functions, for the caller to free. */
struct function_row *call_tree_sum_functions(const struct profile *profile,
					     const struct node_sums *nodes);
/* Returns a table of struct edge. <GC> is never an end of one. */
struct table call_tree_sum_edges(const struct profile *profile, const struct node_sums *nodes,
				 enum region_rule rule);
/* Returns the function whose code runs at each node, or NO_FUNCTION, for the caller to free. */
uint32_t *call_tree_find_owners(const struct profile *profile, enum region_rule rule);

static inline enum frame_kind call_tree_kind(const struct profile *profile, uint32_t node)
{
	return profile_function(profile, profile_node_function(profile, node))->key.kind;
}

static inline bool call_tree_is_transparent(const struct profile *profile, uint32_t node,
					    enum region_rule rule)
{
	enum frame_kind kind = call_tree_kind(profile, node);

	return kind == FRAME_GC || (kind == FRAME_REGION && rule == REGIONS_TRANSPARENT);
}
