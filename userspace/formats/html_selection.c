#include "formats/html_selection.h"

#include "analysis/application.h"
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
		if (selection->is_raw || !kept.time_ns)
			kept.key.labels = (struct sample_labels){ 0 };
		if (state_is_on_cpu(kept.key.state))
			selection->cpu_sample_cnt += kept.sample_cnt;
		if (selection->is_raw)
			kept.time_ns = kept.sample_cnt = kept.key.account = 0;
		if (!keeps_counts)
			kept.call_cnt = kept.resume_cnt = kept.longest_call_ns = 0;
		kept.spawned_ns = view_spawned_ns(&selection->view, sample);
		if (kept.time_ns || kept.sample_cnt || kept.call_cnt || kept.resume_cnt ||
		    kept.spawned_ns || kept.longest_call_ns)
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

		/* One with no length still parts the calls on either side of it. */
		if (end_ns < start_ns || segment->node == ROOT_NODE ||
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
				 .duration_ns = end_ns - start_ns, .labels = segment->labels });
		ends_ns[segment->thread] = end_ns;
	}
	free(ends_ns);
}

/* No filter of stacks or states has been applied to them, so they would show what it left out. */
static void choose_allocations(struct html_selection *selection)
{
	const struct profile *profile = selection->profile;

	if (profile->counts_bytes || profile->is_filtered_by_stack || profile->coverage.is_cut ||
	    selection->view.states || selection->view.clock == VIEW_CLOCK_TASK)
		return;
	selection->has_allocations = profile->has_allocations;
	table_for_each(const struct sample, row, &profile->allocations) {
		if (view_has_thread(&selection->view, profile, row->key.thread))
			vec_push(&selection->allocations, *row);
	}
}

static void use_labels(struct html_selection *selection, struct sample_labels labels)
{
	selection->label_texts.is_used[labels.endpoint] = true;
	selection->label_texts.is_used[labels.peer] = true;
	if (labels.holder == ROOT_NODE)
		return;

	uint32_t frame = selection->own_frames[labels.holder];

	selection->holders.is_used[frame] = true;
	selection->functions.is_used[profile_frame(selection->profile, frame)->key.function] = true;
}

static void number_labels(struct html_selection *selection)
{
	const struct profile *profile = selection->profile;

	selection->label_texts = numbering_new(profile->strings.entries.count);
	selection->holders = numbering_new(profile->frames.count);
	selection->label_texts.is_used[0] = true;
	vec_for_each(row, &selection->samples)
		use_labels(selection, row->sample.key.labels);
	vec_for_each(segment, &selection->segments)
		use_labels(selection, segment->labels);
	vec_for_each(row, &selection->allocations)
		use_labels(selection, row->key.labels);
	numbering_finish(&selection->label_texts, profile->strings.entries.count);
	numbering_finish(&selection->holders, profile->frames.count);
}

uint32_t html_selection_holder_number(const struct html_selection *selection, uint32_t node)
{
	return node == ROOT_NODE ? 0 : selection->holders.numbers[selection->own_frames[node]] + 1;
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
	vec_for_each(row, &selection->allocations)
		selection->nodes.is_used[row->key.node] = true;
	for (uint32_t node = profile->nodes.count - 1; node != ROOT_NODE; node--) {
		if (!selection->nodes.is_used[node])
			continue;
		selection->nodes.is_used[profile_node(profile, node)->key.parent] = true;
		selection->functions.is_used[profile_node_function(profile, node)] = true;
	}
	selection->nodes.is_used[ROOT_NODE] = true;
	use_task_functions(selection);
	number_labels(selection);
	numbering_finish(&selection->nodes, profile->nodes.count);
	numbering_finish(&selection->functions, profile->functions.count);
}

struct html_selection html_selection_make(const struct profile *profile, const struct view *view,
					  const struct html_request *request)
{
	struct html_selection selection = { profile, *view, .is_raw = profile->raw_rows.count };

	selection.owners = application_find_owners(profile, request->packages);
	selection.own_frames = application_find_frames(profile, selection.owners);
	if (view->clock == VIEW_CLOCK_BUSY ||
	    (profile->clocks == CLOCKS_BOTH && view->clock == VIEW_CLOCK_CPU))
		selection.view.clock = VIEW_CLOCK_WALL;
	/* A report's threads stay measured if --exclude finds nothing in the range asked for. */
	selection.keeps_excluded_rows =
		request->exclude_cnt && !request->root && view->clock != VIEW_CLOCK_TASK;
	/* Folding drops some of a function's calls, and a part would pass for the whole. */
	choose_samples(&selection, !request->is_folded);
	if (selection.is_raw) {
		html_raw_choose(&selection);
	} else {
		choose_segments(&selection);
		if (profile->is_by_task)
			selection.task_parts = task_table_find_parts(profile, view);
	}
	choose_allocations(&selection);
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
	numbering_free(&selection->label_texts);
	numbering_free(&selection->holders);
	table_clear(&selection->task_parts);
	free(selection->owners);
	free(selection->own_frames);
	free(selection->allocations.items);
	free(selection->samples.items);
	free(selection->segments.items);
}
