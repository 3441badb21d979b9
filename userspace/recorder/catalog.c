#include "recorder/catalog.h"

#include "cpython/known_frames.h"
#include "cpython/task_walker.h"
#include "profile/losses.h"
#include "trace/events.h"
#include "util/alloc.h"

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
		int32_t detail; /* the instruction's offset; an enum stack_end, marker or generation
				 */
	} key;
};

struct known_stack {
	uint64_t key;
	uint32_t leaf;
	uint32_t end;
	uint32_t generation;
};

struct exported_node {
	uint32_t node;
	bool done;
	bool lacks_names;
	bool is_overhead;
	bool is_in_gc;
	uint8_t gc_generation;
};

struct catalog_export {
	const struct catalog *catalog;
	const struct import_roots *roots;
	struct profile *profile;
	struct exported_node *nodes;
	struct function *functions; /* with name 0 until it is needed */
	VEC(uint32_t) pending;
};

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
			task_walker_read_name(walk, walk->code_addrs[i], frame.function_id, code);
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
			node = add_node(catalog, node, MARK_GC, 0);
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

static const struct raw_node_key *raw_node_at(const struct catalog *catalog, uint32_t index)
{
	return &((const struct raw_node *)table_at(&catalog->nodes, index))->key;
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

struct catalog_export *catalog_export_new(const struct catalog *catalog,
					  const struct import_roots *roots, struct profile *profile)
{
	struct catalog_export export = {
		.catalog = catalog,
		.roots = roots,
		.profile = profile,
		.nodes = alloc_zeroed(catalog->nodes.count, sizeof(*export.nodes)),
		.functions = alloc_zeroed(catalog->functions.count, sizeof(*export.functions)),
	};

	return alloc_copy(&export, sizeof(export));
}

void catalog_export_free(struct catalog_export *export)
{
	free(export->nodes);
	free(export->functions);
	free(export->pending.items);
	free(export);
}

/* Returns NULL for a mark, and for a function whose names are unknown. */
static const struct py_code *code_of(const struct catalog *catalog, const struct raw_node_key *node)
{
	if (node->function >= MARK_GC)
		return NULL;

	const struct known_function *function = table_at(&catalog->functions, node->function);

	return function->code.name ? &function->code : NULL;
}

static struct function describe(struct catalog_export *export, const struct py_code *code)
{
	struct profile *profile = export->profile;

	if (code->is_builtin)
		return (struct function){ .key = { FRAME_BUILTIN,
						   profile_intern(profile, code->name) } };
	if (code->is_region) {
		char *name = alloc_format("<region %s>", code->name);
		struct function region = { .key = { FRAME_REGION, profile_intern(profile, name) } };

		free(name);
		return region;
	}
	return (struct function){
		.key = { FRAME_PYTHON, profile_intern(profile, code->name),
			 profile_intern(profile, code->file), code->lines.first_line },
		.short_file =
			profile_intern(profile, import_roots_shorten(export->roots, code->file)),
		.hides_traceback = code->hides_traceback,
	};
}

static uint32_t export_frame(struct catalog_export *export, const struct raw_node_key *raw,
			     const struct py_code *code)
{
	struct function *function = &export->functions[raw->function];

	if (!function->key.name)
		*function = describe(export, code);
	return profile_add_frame(export->profile, function,
				 export->profile->kind == PROFILE_TRACED
					 ? function->key.first_line
					 : line_table_lookup(&code->lines, raw->detail));
}

static const char *stand_in_name(const struct raw_node_key *raw)
{
	if (raw->function == MARK_GC)
		return FRAME_NAME_GC;
	if (raw->function == MARK_END && raw->detail == STACK_COMPLETE)
		return FRAME_NAME_NO_PYTHON;
	if ((raw->function == MARK_END && raw->detail == STACK_TRUNCATED) ||
	    (raw->function == MARK_TRACE && raw->detail == TRACE_TOO_DEEP))
		return FRAME_NAME_TRUNCATED;
	if (raw->function == MARK_TRACE && raw->detail == TRACE_TREE_FULL)
		return FRAME_NAME_TREE_FULL;
	if (raw->function == MARK_TRACE && raw->detail == TRACE_UNTRACED)
		return FRAME_NAME_UNTRACED;
	return FRAME_NAME_UNKNOWN;
}

static struct exported_node export_node(struct catalog_export *export, struct exported_node above,
					const struct raw_node_key *raw)
{
	const struct py_code *code = code_of(export->catalog, raw);

	if (raw->function == MARK_GC && !above.is_in_gc) {
		above.is_in_gc = true;
		above.gc_generation = raw->detail;
	}
	/* A collection that the tracer's own code triggers is the program's all the same. */
	if (raw->function == MARK_GC && above.node != ROOT_NODE)
		above.is_overhead = false;
	above.is_overhead |=
		code && export->profile->kind == PROFILE_TRACED && py_is_tracer_frame(code);
	above.is_overhead |= raw->function == MARK_TRACE && raw->detail == TRACE_TRACER;
	if (above.is_overhead)
		return above;
	above.node = code ? profile_add_node(export->profile, above.node,
					     export_frame(export, raw, code))
			  : profile_add_named_node(export->profile, above.node, stand_in_name(raw));
	above.lacks_names |= !code && raw->function < MARK_GC;
	return above;
}

static struct exported_node export_path(struct catalog_export *export, uint32_t leaf)
{
	struct exported_node above = { .node = ROOT_NODE, .done = true };
	uint32_t index = leaf;

	for (; index != NO_NODE && !export->nodes[index].done;
	     index = raw_node_at(export->catalog, index)->parent)
		vec_push(&export->pending, index);
	if (index != NO_NODE)
		above = export->nodes[index];
	while (export->pending.count) {
		index = export->pending.items[--export->pending.count];
		above = export_node(export, above, raw_node_at(export->catalog, index));
		export->nodes[index] = above;
	}
	return above;
}

/* A socket read with a timeout also polls, and may well be called under an event loop. */
static enum poll_purpose find_poll_purpose(const struct catalog *catalog, uint32_t index)
{
	for (; index != NO_NODE; index = raw_node_at(catalog, index)->parent) {
		const struct raw_node_key *raw = raw_node_at(catalog, index);
		const struct py_code *code = code_of(catalog, raw);

		if (!code)
			return raw->function == MARK_GC || (raw->function == MARK_END &&
							    raw->detail == STACK_COMPLETE)
				       ? POLL_FOR_IO
				       : POLL_PURPOSE_UNKNOWN;
		if (!py_is_selector_frame(code) && !code->is_builtin && !code->is_region)
			return py_is_event_loop_frame(code) ? POLL_IN_EVENT_LOOP : POLL_FOR_IO;
	}
	return POLL_FOR_IO;
}

struct exported_stack catalog_export_call(struct catalog_export *export, uint32_t call)
{
	const struct raw_node_key *raw = raw_node_at(export->catalog, call);
	struct exported_node leaf = export_path(export, call);

	return (struct exported_stack){
		.node = leaf.node,
		.loss = leaf.lacks_names ? LOST_NAMES : NULL,
		.poll_purpose = find_poll_purpose(export->catalog, call),
		.is_overhead = leaf.is_overhead,
		.lacks_own_name = raw->function < MARK_GC && !code_of(export->catalog, raw),
		.is_in_gc = leaf.is_in_gc && !leaf.is_overhead,
		.gc_generation = leaf.is_overhead ? 0 : leaf.gc_generation,
	};
}

bool catalog_export_stack(struct catalog_export *export, uint64_t stack_id,
			  struct exported_stack *out)
{
	static const char *const losses[] = {
		[STACK_TRUNCATED] = LOST_STACK_TOO_DEEP,
		[STACK_READ_FAULT] = LOST_UNREADABLE_MEMORY,
		[STACK_BAD_FRAME] = LOST_INCONSISTENT_FRAMES,
		[STACK_NO_INTERPRETER] = LOST_PROCESS_NOT_UNDERSTOOD,
	};
	const struct known_stack *stack = table_find(&export->catalog->stacks, &stack_id);

	if (!stack)
		return false;
	*out = catalog_export_call(export, stack->leaf);
	if (stack->end < ARRAY_LEN(losses) && losses[stack->end])
		out->loss = losses[stack->end];
	out->is_before_interpreter = stack->end == STACK_NO_INTERPRETER;
	return true;
}

bool catalog_export_frame(struct catalog_export *export, const struct raw_frame *raw, uint32_t *out)
{
	const struct table *functions = &export->catalog->functions;
	const struct known_function *known = table_find(functions, &raw->function_id);

	if (!known || !known->code.name) {
		*out = profile_add_named_frame(export->profile, FRAME_NAME_UNKNOWN);
		return false;
	}

	struct raw_node_key node = { NO_NODE,
				     known - (const struct known_function *)functions->entries,
				     (int32_t)raw->instruction_off };

	*out = export_frame(export, &node, &known->code);
	return true;
}
