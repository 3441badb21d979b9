/*
 * A server has dozens of frames above the application, and an ORM as many below it, all with about
 * the same total. Those that lead to the application go, and of the others each chain's first
 * stays.
 */
#include "analysis/chains.h"

#include "analysis/application.h"
#include "portable.h"

#define SAME_TOTAL_PERCENT 90

struct function_facts {
	uint64_t total_ns;
	uint64_t above_own_ns; /* the part that has the application's code under it */
};

/* The table has both clocks, and a chain that only waits is as long as one that computes. */
static uint64_t weigh(struct clock_times times)
{
	return times.cpu_ns + times.view_ns;
}

static void add_time_above_own_code(const struct summary *summary, const uint8_t *owners,
				    struct function_facts *facts)
{
	const struct profile *profile = summary->profile;
	uint64_t *above_own_ns = alloc_zeroed(profile->nodes.count, sizeof(*above_own_ns));

	for (uint32_t node = profile->nodes.count - 1; node != ROOT_NODE; node--) {
		uint32_t function = profile_node_function(profile, node);

		if (owners[function] == OWNER_APPLICATION)
			above_own_ns[node] = weigh(summary->nodes[node].total);
		above_own_ns[profile_node(profile, node)->key.parent] += above_own_ns[node];
		facts[function].above_own_ns += above_own_ns[node];
	}
	free(above_own_ns);
}

bool *chains_find_links(const struct summary *summary, const uint8_t *owners)
{
	uint32_t function_cnt = summary->profile->functions.count;
	bool *are_links = alloc_zeroed(function_cnt, sizeof(*are_links));
	struct function_facts *facts = alloc_zeroed(function_cnt, sizeof(*facts));
	struct table edges =
		call_tree_sum_edges(summary->profile, summary->nodes, REGIONS_TRANSPARENT);

	add_time_above_own_code(summary, owners, facts);
	vec_for_each(row, &summary->functions) {
		facts[row->function].total_ns = weigh(row->total);
		are_links[row->function] =
			owners[row->function] == OWNER_LIBRARY &&
			facts[row->function].above_own_ns > facts[row->function].total_ns / 2;
	}
	table_for_each(const struct edge, edge, &edges) {
		uint32_t caller = edge->key.caller, callee = edge->key.callee;

		if (caller != NO_FUNCTION && caller != callee && owners[caller] == OWNER_LIBRARY &&
		    owners[callee] == OWNER_LIBRARY && facts[callee].total_ns &&
		    weigh(edge->row.total) >=
			    max_u64(facts[caller].total_ns, facts[callee].total_ns) / 100 *
				    SAME_TOTAL_PERCENT)
			are_links[callee] = true;
	}
	table_clear(&edges);
	free(facts);
	return are_links;
}
