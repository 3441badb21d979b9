#include "analysis/stack_filter.h"

#include "analysis/pattern.h"
#include "analysis/reshape.h"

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

/* A thread's pauses are known only in all, so they would be those of stacks that are gone too. */
static void apply(struct profile *profile, const struct reshaping *how)
{
	reshape(profile, how);
	profile->is_filtered_by_stack = true;
	table_for_each(struct thread, thread, &profile->threads)
		memset(thread->gc_pauses, 0, sizeof(thread->gc_pauses));
}

bool stack_filter_exclude(struct profile *profile, struct regex *regex)
{
	uint8_t *fates = decide_fates(profile, has_match, regex, NODE_DROPPED, NODE_KEPT);
	struct reshaping how = { .fates = fates };
	bool found = false;

	for (int state = 0; state < STATE_CNT; state++) {
		if (state_names[state].frame && regex_finds(regex, state_names[state].frame))
			how.dropped_states |= 1U << state;
	}
	table_for_each(const struct sample, sample, &profile->samples)
		found |= fates[sample->key.node] == NODE_DROPPED ||
			 how.dropped_states >> sample->key.state & 1;
	if (found)
		apply(profile, &how);
	free(fates);
	return found;
}

bool stack_filter_root(struct profile *profile, const char *text)
{
	uint8_t *fates = decide_fates(profile, has_text, (void *)text, NODE_KEPT, NODE_DROPPED);
	bool found = false;

	table_for_each(const struct sample, sample, &profile->samples)
		found |= fates[sample->key.node] == NODE_KEPT;
	if (found)
		apply(profile, &(struct reshaping){ .fates = fates });
	free(fates);
	return found;
}
