#include "analysis/neighbours.h"

#include "analysis/near_misses.h"
#include "analysis/pattern.h"

#include <string.h>

/* The parts of a function's total that are in none of its callees. */
enum own_part {
	OWN_SELF,
	OWN_REGIONS,
	OWN_GC,
	OWN_IDLE,
	OWN_PART_CNT,
};

struct search {
	const struct summary *summary;
	enum direction direction;
	enum region_rule rule;
	struct neighbourhood **centres; /* by function; NULL for one that is not asked about */
};

static void explain_no_match(const struct summary *summary, const char *pattern,
			     struct failure *failure)
{
	bool is_whole = view_is_whole(summary->view) && !summary->profile->is_filtered_by_stack;

	failure_set(failure, "no function%s has '%.200s' in its path:name:line.",
		    is_whole ? "" : " that the filters leave", pattern);
	near_misses_append(summary, pattern, failure);
}

static void find_centres(const struct summary *summary, const char *pattern, neighbourhoods *out)
{
	function_rows matches = { 0 };

	vec_for_each(row, &summary->functions) {
		char *text = pattern_spell_function(summary->profile, row->function);

		if (strstr(text, pattern))
			vec_push(&matches, *row);
		free(text);
	}
	order_functions(matches.items, matches.count, summary->profile,
			(struct order){ ORDER_TOTAL });
	vec_for_each(row, &matches)
		vec_push(out, (struct neighbourhood){ .centre = *row });
	free(matches.items);
}

static enum own_part own_part_of(const struct search *search, const struct sample *sample)
{
	const struct profile *profile = search->summary->profile;
	uint32_t node = sample->key.node;

	if (sample->key.state == STATE_GC)
		return OWN_GC;
	if (sample->key.state == STATE_IDLE)
		return OWN_IDLE;
	/* A collector's waits are the self time of what triggered it. */
	if (call_tree_kind(profile, node) == FRAME_GC)
		node = profile_node(profile, node)->key.parent;
	return call_tree_is_transparent(profile, node, search->rule) ? OWN_REGIONS : OWN_SELF;
}

static void add_own_part(struct neighbourhood *found, enum own_part part, struct clock_times times)
{
	static const char *const labels[OWN_PART_CNT] = { "<self>", "<self in regions>",
							  FRAME_NAME_GC, "<idle>" };
	struct function_row row = { .function = NO_FUNCTION,
				    .label = labels[part],
				    .total = times };

	if (part == OWN_SELF || part == OWN_REGIONS)
		row.self = times;
	if (part == OWN_SELF || times.view_ns) {
		vec_push(&found->rows, row);
		found->labelled_cnt++;
	}
}

static void add_own_parts(const struct search *search)
{
	const struct profile *profile = search->summary->profile;
	uint32_t *owners = call_tree_find_owners(profile, search->rule);
	struct clock_times(*parts)[OWN_PART_CNT] =
		alloc_zeroed(profile->functions.count, sizeof(*parts));

	table_for_each(const struct sample, sample, &profile->samples) {
		uint32_t owner = owners[sample->key.node];

		if (owner != NO_FUNCTION && search->centres[owner] &&
		    view_has_sample(search->summary->view, profile, sample))
			clock_times_add(&parts[owner][own_part_of(search, sample)],
					sample_times(sample));
	}
	for (uint32_t i = 0; i < profile->functions.count; i++) {
		for (int part = 0; search->centres[i] && part < OWN_PART_CNT; part++)
			add_own_part(search->centres[i], part, parts[i][part]);
	}
	free(parts);
	free(owners);
}

static void add_edges(const struct search *search)
{
	struct table edges =
		call_tree_sum_edges(search->summary->profile, search->summary->nodes, search->rule);
	bool wants_callers = search->direction == DIRECTION_CALLERS;

	table_for_each(const struct edge, edge, &edges) {
		uint32_t centre = wants_callers ? edge->key.callee : edge->key.caller;
		struct neighbourhood *found =
			centre == NO_FUNCTION ? NULL : search->centres[centre];
		struct function_row row = edge->row;

		if (!found)
			continue;
		row.function = wants_callers ? edge->key.caller : edge->key.callee;
		row.label = row.function == NO_FUNCTION ? "<no caller>" : NULL;
		vec_push(&found->rows, row);
		if (row.label) {
			found->rows.items[found->rows.count - 1] = found->rows.items[0];
			found->rows.items[0] = row;
			found->labelled_cnt++;
		}
	}
	table_clear(&edges);
}

/* A region has neighbours only where regions count as functions, so each rule is a pass. */
static void add_rows(const struct summary *summary, enum direction direction, enum region_rule rule,
		     const neighbourhoods *all)
{
	const struct profile *profile = summary->profile;
	struct search search = { summary, direction, rule,
				 alloc_zeroed(profile->functions.count, sizeof(void *)) };
	bool is_needed = false;

	vec_for_each(found, all) {
		uint32_t function = found->centre.function;
		bool is_region = profile_function(profile, function)->key.kind == FRAME_REGION;

		if (is_region == (rule == REGIONS_AS_FUNCTIONS)) {
			search.centres[function] = found;
			is_needed = true;
		}
	}
	if (is_needed && direction == DIRECTION_CHILDREN)
		add_own_parts(&search);
	if (is_needed)
		add_edges(&search);
	free(search.centres);
}

bool neighbours_find(const struct summary *summary, const char *pattern, enum direction direction,
		     struct order order, neighbourhoods *out, struct failure *failure)
{
	*out = (neighbourhoods){ 0 };
	find_centres(summary, pattern, out);
	if (!out->count) {
		explain_no_match(summary, pattern, failure);
		return false;
	}
	add_rows(summary, direction, REGIONS_TRANSPARENT, out);
	add_rows(summary, direction, REGIONS_AS_FUNCTIONS, out);
	if (order.key == ORDER_DEFAULT)
		order.key = ORDER_TOTAL;
	vec_for_each(found, out)
		order_functions(found->rows.items + found->labelled_cnt,
				found->rows.count - found->labelled_cnt, summary->profile, order);
	return true;
}

void neighbours_free(neighbourhoods *found)
{
	vec_for_each(one, found)
		free(one->rows.items);
	free(found->items);
}
