#include "formats/html_selection.h"

#include "analysis/task_view.h"
#include "formats/html_raw.h"
#include "portable.h"

static struct numbering numbering_new(uint32_t count)
{
	return (struct numbering){ alloc_zeroed(count, sizeof(bool)),
				   alloc_zeroed(count, sizeof(uint32_t)) };
}

static void numbering_finish(struct numbering *numbering, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		numbering->numbers[i] = numbering->originals.count;
		if (numbering->is_used[i])
			vec_push(&numbering->originals, i);
	}
}

static void numbering_free(struct numbering *numbering)
{
	free(numbering->is_used);
	free(numbering->numbers);
	free(numbering->originals.items);
}

/* A call is in no state, so it stays when the time beside it goes. */
static void choose_samples(struct html_selection *selection, bool keeps_counts)
{
	table_for_each(const struct sample, sample, &selection->profile->samples) {
		struct sample kept = *sample;

		if (!view_has_thread(&selection->view, selection->profile, kept.key.thread))
			continue;
		if (!view_has_state(&selection->view, kept.key.state))
			kept.time_ns = kept.sample_cnt = 0;
		if (state_is_on_cpu(kept.key.state))
			selection->cpu_sample_cnt += kept.sample_cnt;
		if (selection->is_raw)
			kept.time_ns = kept.sample_cnt = kept.key.account = 0;
		if (!keeps_counts)
			kept.call_cnt = kept.resume_cnt = 0;
		kept.spawned_ns = view_spawned_ns(&selection->view, sample);
		if (kept.time_ns || kept.sample_cnt || kept.call_cnt || kept.resume_cnt ||
		    kept.spawned_ns)
			vec_push(&selection->samples, (struct html_sample){ kept });
	}
}

static void choose_segments(struct html_selection *selection)
{
	uint64_t *ends_ns = alloc_zeroed(selection->profile->threads.count, sizeof(*ends_ns));

	vec_for_each(segment, &selection->profile->timeline) {
		/* Segments may overlap, but a thread is in one state at a time. */
		uint64_t start_ns = max_u64(segment->start_ns, ends_ns[segment->thread]);
		uint64_t end_ns = segment->start_ns + segment->duration_ns;

		if (end_ns <= start_ns || segment->node == ROOT_NODE ||
		    !view_has_thread(&selection->view, selection->profile, segment->thread))
			continue;
		if (profile_segment_is_pause(selection->profile, segment)) {
			selection->has_pauses = true;
			continue;
		}
		if (!view_has_state(&selection->view, segment->state))
			continue;
		vec_push(&selection->segments,
			 (struct html_segment){
				 segment->thread, segment->node, segment->state,
				 .gap_ns = (int64_t)(start_ns - ends_ns[segment->thread]),
				 .duration_ns = end_ns - start_ns });
		ends_ns[segment->thread] = end_ns;
	}
	free(ends_ns);
}

static void number_threads(struct html_selection *selection)
{
	const struct profile *profile = selection->profile;

	selection->threads = numbering_new(profile->threads.count);
	selection->processes = numbering_new(profile->processes.count);
	selection->unlisted_threads = numbering_new(profile->threads.count);
	vec_for_each(row, &selection->samples)
		selection->threads.is_used[row->sample.key.thread] |=
			row->sample.key.node != ROOT_NODE;
	vec_for_each(segment, &selection->segments)
		selection->threads.is_used[segment->thread] |= segment->node != ROOT_NODE;
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		if (!profile->is_filtered_by_stack && !profile->coverage.is_cut &&
		    view_has_thread(&selection->view, profile, i))
			selection->threads.is_used[i] = true;
		if (selection->threads.is_used[i])
			selection->processes.is_used[profile_thread(profile, i)->key.process] =
				true;
	}
	vec_for_each(row, &selection->samples) {
		uint32_t thread = row->sample.key.thread;

		selection->unlisted_threads.is_used[thread] = !selection->threads.is_used[thread];
	}
	numbering_finish(&selection->threads, profile->threads.count);
	numbering_finish(&selection->unlisted_threads, profile->threads.count);
	numbering_finish(&selection->processes, profile->processes.count);
}

uint32_t html_selection_thread_number(const struct html_selection *selection, uint32_t thread)
{
	return selection->threads.is_used[thread]
		       ? selection->threads.numbers[thread]
		       : selection->threads.originals.count +
				 selection->unlisted_threads.numbers[thread];
}

static void use_task_functions(struct html_selection *selection)
{
	table_for_each(const struct task_part, part, &selection->task_parts) {
		uint32_t functions[] = { part->key.task, part->coroutine,
					 part->key.site.place.function, part->key.site.callee };
		/* A task is counted in any state, but where it waited belongs to that wait. */
		size_t used_cnt = html_selection_shows_part(selection, part) ? ARRAY_LEN(functions)
				  : part->task_cnt			     ? 2
									     : 0;

		for (size_t i = 0; i < used_cnt; i++) {
			if (functions[i] != NO_FUNCTION)
				selection->functions.is_used[functions[i]] = true;
		}
	}
}

static void number_stacks(struct html_selection *selection)
{
	const struct profile *profile = selection->profile;

	selection->nodes = numbering_new(profile->nodes.count);
	selection->functions = numbering_new(profile->functions.count);
	vec_for_each(row, &selection->samples)
		selection->nodes.is_used[row->sample.key.node] = true;
	vec_for_each(segment, &selection->segments)
		selection->nodes.is_used[segment->node] = true;
	for (uint32_t node = profile->nodes.count - 1; node != ROOT_NODE; node--) {
		if (!selection->nodes.is_used[node])
			continue;
		selection->nodes.is_used[profile_node(profile, node)->key.parent] = true;
		selection->functions.is_used[profile_node_function(profile, node)] = true;
	}
	selection->nodes.is_used[ROOT_NODE] = true;
	use_task_functions(selection);
	numbering_finish(&selection->nodes, profile->nodes.count);
	numbering_finish(&selection->functions, profile->functions.count);
}

struct html_selection html_selection_make(const struct profile *profile, const struct view *view,
					  const struct html_reshaping *reshaping)
{
	struct html_selection selection = { profile, *view, .is_raw = profile->raw_rows.count };

	if (profile->clocks == CLOCKS_BOTH && view->clock == VIEW_CLOCK_CPU)
		selection.view.clock = VIEW_CLOCK_WALL;
	/* The page has no busy clock, but its filter of states does the same. */
	for (int state = 0; view->clock == VIEW_CLOCK_BUSY && state < STATE_CNT; state++) {
		selection.view.clock = VIEW_CLOCK_WALL;
		selection.view.states &= ~(1U << state);
		selection.view.states |= (uint32_t)view_has_state(view, state) << state;
	}
	/* A report's threads stay measured if --exclude finds nothing in the range asked for. */
	selection.keeps_excluded_rows =
		reshaping->exclude_cnt && !reshaping->root && view->clock != VIEW_CLOCK_TASK;
	/* Folding drops some of a function's calls, and a part would pass for the whole. */
	choose_samples(&selection, !reshaping->is_folded);
	if (selection.is_raw) {
		html_raw_choose(&selection);
	} else {
		choose_segments(&selection);
		if (profile->is_by_task)
			selection.task_parts = task_table_find_parts(profile, view);
	}
	number_threads(&selection);
	number_stacks(&selection);
	return selection;
}

void html_selection_free(struct html_selection *selection)
{
	numbering_free(&selection->processes);
	numbering_free(&selection->threads);
	numbering_free(&selection->unlisted_threads);
	numbering_free(&selection->nodes);
	numbering_free(&selection->functions);
	table_clear(&selection->task_parts);
	free(selection->samples.items);
	free(selection->segments.items);
}
