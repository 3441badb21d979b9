/* What a catalog's tables hold. Only the files that define catalog.h's functions look inside. */
#pragma once

#include "stacks/catalog.h"

#define NO_NODE UINT32_MAX

/* In place of a function: the top of a stack, an enum trace_marker, and a collection. */
#define MARK_END UINT32_MAX
#define MARK_TRACE (UINT32_MAX - 1)
#define MARK_GC (UINT32_MAX - 2)

struct known_function {
	uint64_t key;
	struct py_code code;
	uint32_t generation;
};

/* Stacks are kept as a tree, since most of each is shared with others. */
struct raw_node {
	struct raw_node_key {
		uint32_t parent;
		uint32_t function;
		/* The instruction's offset, or a mark's enum stack_end, marker or generation. */
		int32_t detail;
	} key;
};

struct known_stack {
	uint64_t key;
	uint32_t leaf;
	uint32_t end;
	uint32_t generation;
};

static inline const struct raw_node_key *raw_node_at(const struct catalog *catalog, uint32_t index)
{
	return &((const struct raw_node *)table_at(&catalog->nodes, index))->key;
}

/* Returns NULL for a mark, and for a function whose names are unknown. */
static inline const struct py_code *raw_node_code(const struct catalog *catalog,
						  const struct raw_node_key *node)
{
	if (node->function >= MARK_GC)
		return NULL;

	const struct known_function *function = table_at(&catalog->functions, node->function);

	return function->code.name ? &function->code : NULL;
}
