/*
 * Recursion is cProfile's: a call is primitive if its function, or for an edge that same edge, is
 * not already on the stack. Totals come from those nodes alone, so each stack counts once. A walk
 * keeps how often each function and edge is open, so no node has to search its ancestors.
 */
#include "analysis/call_tree.h"

#include "portable.h"

/* Depth first over the used nodes. Each is met twice: when entered and when left. */
struct walk {
	const struct profile *profile;
	const struct node_sums *nodes;
	uint32_t *first_children;
	uint32_t *next_siblings;
	uint32_t node;
	bool is_leaving;
};

static uint32_t stack_parent(const struct profile *profile, const struct node_sums *nodes,
			     uint32_t node)
{
	return nodes[node].begins_stack ? ROOT_NODE : profile_node(profile, node)->key.parent;
}

static struct walk walk_start(const struct profile *profile, const struct node_sums *nodes)
{
	struct walk walk = {
		.profile = profile,
		.nodes = nodes,
		.first_children = alloc_zeroed(profile->nodes.count, sizeof(uint32_t)),
		.next_siblings = alloc_zeroed(profile->nodes.count, sizeof(uint32_t)),
	};

	for (uint32_t node = profile->nodes.count - 1; node != ROOT_NODE; node--) {
		uint32_t parent = stack_parent(profile, nodes, node);

		if (!nodes[node].is_used)
			continue;
		walk.next_siblings[node] = walk.first_children[parent];
		walk.first_children[parent] = node;
	}
	return walk;
}

static bool walk_step(struct walk *walk)
{
	uint32_t next = (walk->is_leaving ? walk->next_siblings : walk->first_children)[walk->node];

	if (next != ROOT_NODE)
		walk->node = next;
	else if (walk->is_leaving)
		walk->node = stack_parent(walk->profile, walk->nodes, walk->node);
	walk->is_leaving = next == ROOT_NODE;
	return walk->node != ROOT_NODE;
}

static void walk_end(struct walk *walk)
{
	free(walk->first_children);
	free(walk->next_siblings);
}

void call_tree_roll_up(const struct profile *profile, struct node_sums *nodes)
{
	for (uint32_t node = profile->nodes.count - 1; node != ROOT_NODE; node--) {
		struct node_sums *sums = &nodes[node];
		struct node_sums *parent = &nodes[stack_parent(profile, nodes, node)];

		parent->sample_cnt += sums->sample_cnt;
		parent->wall_ns += sums->wall_ns;
		clock_times_add(&parent->total, sums->total);
		sums->total.view_ns += sums->spawned_ns;
		sums->is_used |= sums->total.view_ns || sums->call_cnt || sums->resume_cnt;
		nodes[profile_node(profile, node)->key.parent].is_used |= sums->is_used;
	}
}

static void add_node(struct function_row *row, const struct node_sums *node, bool is_primitive)
{
	clock_times_add(&row->self, node->self);
	row->calls.all += node->call_cnt;
	row->resumes.all += node->resume_cnt;
	/* A filter may have taken time away, and no call is longer than all of them. */
	row->longest_ns = max_u64(row->longest_ns, min_u64(node->longest_call_ns, node->wall_ns));
	if (!is_primitive)
		return;
	clock_times_add(&row->total, node->total);
	row->calls.primitive += node->call_cnt;
	row->resumes.primitive += node->resume_cnt;
}

struct function_row *call_tree_sum_functions(const struct profile *profile,
					     const struct node_sums *nodes)
{
	struct function_row *rows = alloc_zeroed(profile->functions.count, sizeof(*rows));
	uint32_t *open_cnts = alloc_zeroed(profile->functions.count, sizeof(*open_cnts));
	struct walk walk = walk_start(profile, nodes);

	for (uint32_t i = 0; i < profile->functions.count; i++)
		rows[i].function = i;
	while (walk_step(&walk)) {
		uint32_t function = profile_node_function(profile, walk.node);

		if (walk.is_leaving)
			open_cnts[function]--;
		else
			add_node(&rows[function], &nodes[walk.node], !open_cnts[function]++);
	}
	walk_end(&walk);
	free(open_cnts);
	return rows;
}

uint32_t *call_tree_find_owners(const struct profile *profile, enum region_rule rule)
{
	uint32_t *owners = alloc_zeroed(profile->nodes.count, sizeof(*owners));

	owners[ROOT_NODE] = NO_FUNCTION;
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++)
		owners[node] = call_tree_is_transparent(profile, node, rule)
				       ? owners[profile_node(profile, node)->key.parent]
				       : profile_node_function(profile, node);
	return owners;
}

struct table call_tree_sum_edges(const struct profile *profile, const struct node_sums *nodes,
				 enum region_rule rule)
{
	struct table edges = TABLE_OF(struct edge);
	uint32_t *owners = call_tree_find_owners(profile, rule);
	uint32_t *open_function_cnts = alloc_zeroed(profile->functions.count, sizeof(uint32_t));
	/* There are no more edges than nodes. */
	uint32_t *open_edge_cnts = alloc_zeroed(profile->nodes.count, sizeof(uint32_t));
	struct walk walk = walk_start(profile, nodes);

	while (walk_step(&walk)) {
		if (call_tree_is_transparent(profile, walk.node, rule))
			continue;

		const struct node_sums *node = &nodes[walk.node];
		struct edge_key key = { owners[profile_node(profile, walk.node)->key.parent],
					owners[walk.node] };
		uint32_t index = table_intern(&edges, &key);
		struct edge *edge = table_at(&edges, index);

		if (walk.is_leaving) {
			open_edge_cnts[index]--;
			open_function_cnts[key.callee]--;
			continue;
		}

		bool is_primitive = !open_edge_cnts[index]++;

		edge->row.function = key.callee;
		add_node(&edge->row, node, is_primitive);
		if (is_primitive)
			edge->sample_cnt += node->sample_cnt;
		if (!open_function_cnts[key.callee]++)
			edge->outermost_ns += node->total.view_ns;
	}
	walk_end(&walk);
	free(owners);
	free(open_function_cnts);
	free(open_edge_cnts);
	return edges;
}
