#include "analysis/code_kinds.h"

#include <string.h>

struct node_code {
	uint32_t owner;
	enum code_kind kind;
	bool has_released_gil;
	bool is_unseen; /* as under <unknown> and <stolen CPU> */
};

static struct node_code *classify_nodes(const struct profile *profile)
{
	struct node_code *nodes = alloc_zeroed(profile->nodes.count, sizeof(*nodes));

	nodes[ROOT_NODE].owner = NO_FUNCTION;
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		uint32_t index = profile_node_function(profile, node);
		const struct function *function = profile_function(profile, index);
		const struct mapping *mapping = profile_mapping_of(profile, function);

		nodes[node] = nodes[profile_node(profile, node)->key.parent];
		nodes[node].is_unseen = false;
		if (profile_node_is_wake_up(profile, node) || function->key.kind == FRAME_KERNEL)
			nodes[node].kind = CODE_KERNEL;
		else if (!frame_kind_is_native(function->key.kind))
			nodes[node] = (struct node_code){ index, .is_unseen = function->key.kind ==
									      FRAME_NAMED };
		else if (profile_node_is_gil_release(profile, node))
			nodes[node].has_released_gil = true;
		else
			nodes[node].kind = mapping && mapping->is_interpreter ? CODE_INTERPRETER
									      : CODE_LIBRARY;
	}
	return nodes;
}

static void add_time(struct code_kind_row *row, const struct node_code *code, uint64_t time_ns)
{
	row->time_ns[code->kind] += time_ns;
	row->gil_released_ns += code->has_released_gil ? time_ns : 0;
}

static int most_time_first(const void *left, const void *right)
{
	const struct code_kind_row *a = left, *b = right;

	return compare_numbers(code_kind_row_ns(b), code_kind_row_ns(a))
		       ?: compare_numbers(a->key, b->key);
}

struct code_kinds code_kinds_sum(const struct profile *profile, const struct view *view)
{
	struct code_kinds kinds = { .has_libraries = profile->frame_sources & FRAMES_NATIVE };
	struct table rows = TABLE_OF(struct code_kind_row);

	if (!code_kinds_are_known(profile))
		return kinds;

	struct node_code *nodes = classify_nodes(profile);

	table_for_each(const struct sample, sample, &profile->samples) {
		const struct node_code *code = &nodes[sample->key.node];

		if (sample->key.state != STATE_CPU || !sample->time_ns || code->is_unseen ||
		    !view_has_sample(view, profile, sample))
			continue;
		add_time(&kinds.all, code, sample->time_ns);
		if (code->owner != NO_FUNCTION)
			add_time(table_upsert(&rows, &code->owner), code, sample->time_ns);
	}
	table_for_each(const struct code_kind_row, row, &rows)
		vec_push(&kinds.rows, *row);
	vec_sort(&kinds.rows, most_time_first);
	table_clear(&rows);
	free(nodes);
	return kinds;
}
