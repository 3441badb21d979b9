/* Copies a catalog's stacks into a profile, and names what is missing from them. */
#include "stacks/catalog.h"

#include "cpython/known_frames.h"
#include "profile/losses.h"
#include "stacks/catalog_entries.h"
#include "trace/events.h"
#include "util/alloc.h"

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
	struct import_roots scripts;
	struct profile *profile;
	/* By the catalog's indexes. It grows whenever anything reads BPF's records. */
	VEC(struct exported_node) nodes;
	VEC(struct function) functions; /* with name 0 until it is needed */
	VEC(uint32_t) pending;
	bool has_gevent;
};

static void note_scripts(const struct catalog *catalog, struct import_roots *roots)
{
	for (uint32_t index = 0; index < catalog->nodes.count; index++) {
		const struct raw_node_key *raw = raw_node_at(catalog, index);
		const struct py_code *code =
			raw->parent == NO_NODE ? raw_node_code(catalog, raw) : NULL;

		if (code && !strcmp(code->name, "<module>"))
			import_roots_note_script(roots, code->file);
	}
}

static bool has_gevent(const struct catalog *catalog)
{
	table_for_each(const struct known_function, function, &catalog->functions) {
		if (function->code.name && strstr(function->code.file, "/gevent/"))
			return true;
	}
	return false;
}

struct catalog_export *catalog_export_new(const struct catalog *catalog,
					  const struct import_roots *roots, struct profile *profile)
{
	struct catalog_export export = {
		.catalog = catalog,
		.roots = roots,
		.has_gevent = has_gevent(catalog),
		.profile = profile,
	};

	import_roots_init(&export.scripts);
	note_scripts(catalog, &export.scripts);
	return alloc_copy(&export, sizeof(export));
}

void catalog_export_use_roots(struct catalog_export *export, const struct import_roots *roots)
{
	export->roots = roots;
}

void catalog_export_free(struct catalog_export *export)
{
	import_roots_free(&export->scripts);
	free(export->nodes.items);
	free(export->functions.items);
	free(export->pending.items);
	free(export);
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
		.short_file = profile_intern(
			profile, import_roots_shorten(export->roots, &export->scripts, code->file)),
		.hides_traceback = code->hides_traceback,
	};
}

static uint32_t export_frame(struct catalog_export *export, const struct raw_node_key *raw,
			     const struct py_code *code)
{
	while (export->functions.count <= raw->function)
		vec_push(&export->functions, (struct function){ 0 });

	struct function *function = &export->functions.items[raw->function];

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
	const struct py_code *code = raw_node_code(export->catalog, raw);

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

	while (export->nodes.count < export->catalog->nodes.count)
		vec_push(&export->nodes, (struct exported_node){ 0 });
	for (; index != NO_NODE && !export->nodes.items[index].done;
	     index = raw_node_at(export->catalog, index)->parent)
		vec_push(&export->pending, index);
	if (index != NO_NODE)
		above = export->nodes.items[index];
	while (export->pending.count) {
		index = export->pending.items[--export->pending.count];
		above = export_node(export, above, raw_node_at(export->catalog, index));
		export->nodes.items[index] = above;
	}
	return above;
}

struct exported_stack catalog_export_call(struct catalog_export *export, uint32_t call)
{
	const struct raw_node_key *raw = raw_node_at(export->catalog, call);
	struct exported_node leaf = export_path(export, call);

	return (struct exported_stack){
		.node = leaf.node,
		.loss = leaf.lacks_names ? LOST_NAMES : NULL,
		.wait_purpose = export->has_gevent && export->profile->kind == PROFILE_TRACED
					? catalog_greenlet_wait_purpose(export->catalog, call)
					: catalog_wait_purpose(export->catalog, call),
		.is_overhead = leaf.is_overhead,
		.lacks_own_name = raw->function < MARK_GC && !raw_node_code(export->catalog, raw),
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
