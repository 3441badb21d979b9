/*
 * Stacks are paths in one tree of (parent, function, offset) nodes, so a deep stack that differs
 * only in its leaf costs one node. A table can't drop an entry, so eviction copies what the current
 * generation has marked into a new catalog.
 */
#include "stacks/catalog.h"

#include "cpython/known_frames.h"
#include "cpython/task_walker.h"
#include "stacks/catalog_entries.h"
#include "trace/events.h"
#include "util/alloc.h"

void catalog_init(struct catalog *catalog)
{
	catalog->generation = 0;
	catalog->functions = TABLE_OF(struct known_function);
	catalog->nodes = TABLE_OF(struct raw_node);
	catalog->stacks = TABLE_OF(struct known_stack);
}

void catalog_free(struct catalog *catalog)
{
	table_for_each(struct known_function, function, &catalog->functions)
		py_code_free(&function->code);
	table_clear(&catalog->functions);
	table_clear(&catalog->nodes);
	table_clear(&catalog->stacks);
}

struct py_code *catalog_function(struct catalog *catalog, uint64_t function_id)
{
	struct known_function *function = table_upsert(&catalog->functions, &function_id);

	function->generation = catalog->generation;
	return &function->code;
}

const char *catalog_name(const struct catalog *catalog, uint64_t function_id)
{
	const struct known_function *known = table_find(&catalog->functions, &function_id);

	return known ? known->code.name : NULL;
}

void catalog_name_walked_functions(struct catalog *catalog, struct walk *walk)
{
	for (uint32_t i = 0; i < walk->stack.frame_cnt; i++) {
		struct raw_frame frame = walk->stack.frames[i];
		bool is_link =
			walk->stack.type == RECORD_TASKS && frame.instruction_off <= LINK_LAST;

		if (is_link && (frame.instruction_off != LINK_TASK || !frame.function_id))
			continue;

		struct py_code *code = catalog_function(catalog, frame.function_id);

		if (!code->name && is_link)
			task_walker_read_text(walk, walk->code_addrs[i], frame.function_id, code);
		else if (!code->name)
			walker_read_code(walk, walk->memory, &walk->runtime, walk->code_addrs[i],
					 frame.function_id, code);
	}
}

static uint32_t add_node(struct catalog *catalog, uint32_t parent, uint32_t function,
			 int64_t detail)
{
	return table_intern(&catalog->nodes,
			    &(struct raw_node_key){ parent, function, (int32_t)detail });
}

/* A collection that was first seen inside a finalizer began above that finalizer. */
static int64_t count_frames_in_gc(struct catalog *catalog, const struct stack_record *stack)
{
	if (stack->frames_in_gc == NO_GC_FRAME || stack->gc_is_exact)
		return stack->frames_in_gc;
	for (int64_t count = stack->frame_cnt; count > stack->frames_in_gc; count--) {
		if (py_is_finalizer_frame(
			    catalog_function(catalog, stack->frames[count - 1].function_id)))
			return count;
	}
	return stack->frames_in_gc;
}

void catalog_keep_stack(struct catalog *catalog, uint64_t stack_id)
{
	struct known_stack *stack = table_find(&catalog->stacks, &stack_id);

	if (stack)
		stack->generation = catalog->generation;
}

void catalog_add_stack(struct catalog *catalog, const struct stack_record *stack)
{
	catalog_keep_stack(catalog, stack->stack_id);
	if (table_find(&catalog->stacks, &stack->stack_id))
		return;

	int64_t frames_in_gc = count_frames_in_gc(catalog, stack);
	uint32_t node = NO_NODE;

	if (stack->end != STACK_COMPLETE || !stack->frame_cnt)
		node = add_node(catalog, node, MARK_END, stack->end);
	for (int64_t left_cnt = stack->frame_cnt; left_cnt >= 0; left_cnt--) {
		if (left_cnt == frames_in_gc)
			node = add_node(catalog, node, MARK_GC,
					stack->gc_generation % GC_GENERATION_SLOTS);
		if (!left_cnt)
			break;

		const struct raw_frame *frame = &stack->frames[left_cnt - 1];

		node = add_node(catalog, node,
				table_intern(&catalog->functions, &frame->function_id),
				frame->instruction_off);
	}

	struct known_stack *known = table_upsert(&catalog->stacks, &stack->stack_id);

	known->leaf = node;
	known->end = stack->end;
	known->generation = catalog->generation;
}

/* Returns its index there. */
static uint32_t move_function(struct catalog *to, struct known_function *function)
{
	uint32_t known_cnt = to->functions.count,
		 index = table_intern(&to->functions, &function->key);

	if (index == known_cnt) {
		*(struct known_function *)table_at(&to->functions, index) = *function;
		function->code = (struct py_code){ 0 };
	}
	return index;
}

/* Returns the new index of each node that a stack of this generation has. */
static uint32_t *move_nodes(struct catalog *to, struct catalog *from)
{
	uint32_t *nodes = alloc_zeroed(from->nodes.count, sizeof(*nodes));
	bool *is_used = alloc_zeroed(from->nodes.count, sizeof(*is_used));

	table_for_each(const struct known_stack, stack, &from->stacks) {
		for (uint32_t i = stack->leaf;
		     stack->generation == from->generation && i != NO_NODE && !is_used[i];
		     i = raw_node_at(from, i)->parent)
			is_used[i] = true;
	}
	for (uint32_t i = 0; i < from->nodes.count; i++) {
		const struct raw_node_key *raw = raw_node_at(from, i);

		if (is_used[i])
			nodes[i] =
				add_node(to, raw->parent == NO_NODE ? NO_NODE : nodes[raw->parent],
					 raw->function >= MARK_GC
						 ? raw->function
						 : move_function(to, table_at(&from->functions,
									      raw->function)),
					 raw->detail);
	}
	free(is_used);
	return nodes;
}

void catalog_forget(struct catalog *catalog)
{
	struct catalog kept;

	catalog_init(&kept);
	kept.generation = catalog->generation;

	uint32_t *nodes = move_nodes(&kept, catalog);

	table_for_each(struct known_function, function, &catalog->functions) {
		if (function->generation == kept.generation)
			move_function(&kept, function);
	}
	table_for_each(struct known_stack, stack, &catalog->stacks) {
		if (stack->generation != kept.generation)
			continue;
		stack->leaf = nodes[stack->leaf];
		*(struct known_stack *)table_upsert(&kept.stacks, &stack->key) = *stack;
	}
	free(nodes);
	catalog_free(catalog);
	*catalog = kept;
}

uint32_t catalog_root_call(struct catalog *catalog)
{
	return add_node(catalog, NO_NODE, MARK_END, STACK_COMPLETE);
}

uint32_t catalog_add_call(struct catalog *catalog, uint32_t caller, uint64_t function_id)
{
	if (function_id - TRACE_GC < GC_GENERATION_SLOTS)
		return add_node(catalog, caller, MARK_GC, (int64_t)function_id - TRACE_GC);
	if (raw_node_at(catalog, caller)->function == MARK_END)
		caller = NO_NODE;
	if (function_id < TRACE_FIRST_FUNCTION)
		return add_node(catalog, caller, MARK_TRACE, (int64_t)function_id);
	return add_node(catalog, caller, table_intern(&catalog->functions, &function_id), 0);
}

uint32_t catalog_caller(struct catalog *catalog, uint32_t call)
{
	uint32_t parent = raw_node_at(catalog, call)->parent;

	return parent == NO_NODE ? catalog_root_call(catalog) : parent;
}
