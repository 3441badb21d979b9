#include "analysis/stack_filter.h"

#include "analysis/pattern.h"
#include "analysis/reshape.h"
#include "profile/requests.h"

#include <string.h>

static bool has_text(void *text, const char *spelled)
{
	return strstr(spelled, text);
}

static bool has_match(void *regex, const char *spelled)
{
	return regex_finds(regex, spelled);
}

/* Gives each node that has a matching frame at or above it one fate, and the others another. */
static uint8_t *decide_fates(const struct profile *profile, pattern_test *test, void *context,
			     enum node_fate if_matched, enum node_fate otherwise)
{
	bool *matches = alloc_zeroed(profile->frames.count, sizeof(*matches));
	uint8_t *fates = alloc_zeroed(profile->nodes.count, sizeof(*fates));

	for (uint32_t i = 0; i < profile->frames.count; i++)
		matches[i] = pattern_test_frame(profile, i, test, context);
	fates[ROOT_NODE] = otherwise;
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		const struct node_key *key = &profile_node(profile, node)->key;

		fates[node] = matches[key->frame] ? if_matched : fates[key->parent];
	}
	free(matches);
	return fates;
}

static bool is_named(const struct profile *profile, uint32_t node, const char *name)
{
	const struct function *function =
		profile_function(profile, profile_node_function(profile, node));

	return function->key.kind != FRAME_PYTHON &&
	       !strcmp(profile_string(profile, function->key.name), name);
}

/* The time of the stacks that didn't match, but lack frames that might have. */
static uint64_t sum_unjudged_ns(const struct profile *profile, const struct view *view,
				const uint8_t *fates, enum node_fate unmatched)
{
	bool *lacks_frames = alloc_zeroed(profile->nodes.count, sizeof(*lacks_frames));
	uint64_t sum_ns = 0;

	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++)
		lacks_frames[node] = lacks_frames[profile_node(profile, node)->key.parent] ||
				     is_named(profile, node, FRAME_NAME_TRUNCATED) ||
				     is_named(profile, node, FRAME_NAME_UNKNOWN) ||
				     is_named(profile, node, FRAME_NAME_TREE_FULL);
	table_for_each(const struct sample, sample, &profile->samples) {
		if (lacks_frames[sample->key.node] && fates[sample->key.node] == unmatched &&
		    view_has_sample(view, profile, sample))
			sum_ns += sample->time_ns;
	}
	free(lacks_frames);
	return sum_ns;
}

/* These say what kind of time is under them, so a cut must not take them away. */
static void keep_labels(const struct profile *profile, uint8_t *fates)
{
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		if (fates[node] == NODE_DROPPED && (is_named(profile, node, FRAME_NAME_GC) ||
						    is_named(profile, node, FRAME_NAME_INFERRED) ||
						    profile_node_is_gil_release(profile, node) ||
						    is_named(profile, node, FRAME_NAME_UNTRACED)))
			fates[node] = NODE_EMPTIED;
	}
}

/* So do the innermost task above a cut, and its <executor>. Returns which nodes become roots. */
static bool *keep_boundaries(const struct profile *profile, uint8_t *fates)
{
	bool *are_roots = alloc_zeroed(profile->nodes.count, sizeof(*are_roots));

	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		bool is_task = profile_node_is_task(profile, node);

		are_roots[node] =
			is_task && fates[profile_node(profile, node)->key.parent] != NODE_KEPT;
		if (fates[node] == NODE_DROPPED &&
		    (is_task || profile_node_is_executor(profile, node)))
			fates[node] = NODE_EMPTIED;
	}
	return are_roots;
}

/* The table of tasks also has time that is not on the view's clock. */
static const struct table *shown_samples(const struct profile *profile)
{
	return profile->is_by_task ? &profile->task_samples : &profile->samples;
}

/* A thread's pauses are known only in all, so they would be those of stacks that are gone too. */
static void apply(struct profile *profile, const struct reshaping *how)
{
	reshape(profile, how);
	profile->is_filtered_by_stack = true;
	table_for_each(struct thread, thread, &profile->threads)
		memset(thread->gc_pauses, 0, sizeof(thread->gc_pauses));
}

bool stack_filter_exclude(struct profile *profile, const struct view *view, struct regex *regex,
			  uint64_t *unjudged_ns)
{
	uint8_t *fates = decide_fates(profile, has_match, regex, NODE_DROPPED, NODE_KEPT);
	struct reshaping how = { .fates = fates, .is_filter = true };
	bool found = false;

	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (state_names[state].frame && regex_finds(regex, state_names[state].frame))
			how.dropped_states |= 1U << state;
	}
	table_for_each(const struct sample, sample, shown_samples(profile))
		found |= fates[sample->key.node] == NODE_DROPPED ||
			 how.dropped_states >> sample->key.state & 1;
	*unjudged_ns = sum_unjudged_ns(profile, view, fates, NODE_KEPT);
	if (found)
		apply(profile, &how);
	else if (profile->raw_rows.count) /* a range may have time under <unknown> all the same */
		reshape(profile, &how);
	free(fates);
	return found;
}

bool stack_filter_root(struct profile *profile, const struct view *view, const char *text,
		       uint64_t *unjudged_ns)
{
	uint8_t *fates = decide_fates(profile, has_text, (void *)text, NODE_KEPT, NODE_DROPPED);
	bool found = false;

	table_for_each(const struct sample, sample, shown_samples(profile))
		found |= fates[sample->key.node] == NODE_KEPT;
	*unjudged_ns = sum_unjudged_ns(profile, view, fates, NODE_DROPPED);
	keep_labels(profile, fates);

	bool *are_roots = profile->is_by_task ? keep_boundaries(profile, fates) : NULL;

	if (found)
		apply(profile, &(struct reshaping){
				       .fates = fates, .are_roots = are_roots, .is_filter = true });
	free(are_roots);
	free(fates);
	return found;
}

void stack_filter_endpoints(struct profile *profile, const bool *are_wanted)
{
	profile_keep_requests(profile, are_wanted);
	apply(profile, &(struct reshaping){ .kept_endpoints = are_wanted, .is_filter = true });
}
