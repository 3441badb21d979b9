/* Makes a profile with a timeline from a part of the history. */
#include "timeline/internal.h"

#include "profile/losses.h"
#include "stacks/profile_export.h"

struct builder {
	struct timeline *timeline;
	struct recall_request request;
	struct profile *profile;
	struct catalog_export *export;
	bool adds_totals; /* a window has them already */
	stretch_list gil_waits;
	segment_list *segments; /* NULL for the profile's timeline */
};

static bool is_evenly_weighted(const struct profile *profile, const struct segment *first,
			       const struct segment *second)
{
	uint64_t weight_ns = first->weight_ns + second->weight_ns;
	uint64_t duration_ns = first->duration_ns + second->duration_ns;

	return !weight_ns || max_u64(weight_ns, duration_ns) - min_u64(weight_ns, duration_ns) <=
				     profile_period_ns(profile);
}

static void add_segment(struct builder *builder, struct segment segment)
{
	struct profile *profile = builder->profile;
	segment_list *list = builder->segments ?: &profile->timeline;
	struct segment *last = list->count ? &list->items[list->count - 1] : NULL;

	if (last && last->thread == segment.thread && last->node == segment.node &&
	    last->task_node == segment.task_node && last->state == segment.state &&
	    last->account == segment.account &&
	    !memcmp(&last->labels, &segment.labels, sizeof(segment.labels)) &&
	    last->start_ns + last->duration_ns == segment.start_ns &&
	    /* A weight is spread evenly over its segment, so it must stay near its sample. */
	    (!segment.account || is_evenly_weighted(profile, last, &segment))) {
		last->duration_ns += segment.duration_ns;
		last->weight_ns += segment.weight_ns;
	} else
		vec_push(list, segment);
}

static void add_stretch(struct builder *builder, const struct followed_thread *thread,
			uint32_t thread_index, const struct stretch *stretch)
{
	uint64_t from_ns = builder->request.from_ns, to_ns = builder->request.to_ns;
	uint64_t start_ns = max_u64(stretch->start_ns, from_ns);
	uint64_t end_ns = min_u64(stretch->end_ns, to_ns);
	uint64_t weight_ns = segment_weight_ns(
		&(struct segment){ .start_ns = stretch->start_ns,
				   .duration_ns = stretch->end_ns - stretch->start_ns,
				   .weight_ns = stretch->weight_ns },
		from_ns, to_ns);
	struct counter_key key = { stretch->stack_id, thread->id, stretch->kind,
				   stretch->gc_generation };
	struct timeline *timeline = builder->timeline;
	const struct task_stack *tasks;
	struct exported_stack stack;

	if (start_ns >= end_ns && !weight_ns)
		return;

	bool is_known = export_stack(timeline->store, builder->export, builder->profile,
				     thread->process, &key, &stack, &tasks);

	struct segment segment = {
		.thread = thread_index,
		.node = stack.node,
		.state = export_state(&stack, stretch->kind),
		.start_ns = start_ns - from_ns,
		.duration_ns = end_ns - start_ns,
		.account = stretch->account,
		.weight_ns = weight_ns,
	};

	segment.labels = sample_labels_in_state(stack.labels, segment.state);
	if (tasks && builder->profile->has_tasks)
		segment.task_node = task_stack_export(tasks, stacks_catalog(timeline->store),
						      builder->export, builder->profile, stack.node)
					    .node;
	if (is_known)
		segment.node = export_wake_up(timeline->store, builder->profile, stretch->kind,
					      segment.node);
	if (segment.task_node)
		segment.task_node = export_wake_up(timeline->store, builder->profile, stretch->kind,
						   segment.task_node);
	add_segment(builder, segment);
	if (!builder->adds_totals)
		return;
	profile_count_segment(builder->profile, &segment, export_gc_generation(&stack, &key),
			      stretch->is_event);
	if (stack.loss && stretch->is_event)
		profile_add_loss(builder->profile, stack.loss, 1);
}

static void keep_gil_wait(struct builder *builder, struct stretch stretch)
{
	const struct recall_request *request = &builder->request;

	stretch.start_ns =
		max_u64(stretch.start_ns, max_u64(request->spotlight.start_ns, request->from_ns));
	stretch.end_ns = min_u64(stretch.end_ns, request->spotlight.end_ns);
	if (stretch.gil_holder_tag && stretch.start_ns < stretch.end_ns)
		vec_push(&builder->gil_waits, stretch);
}

static void count_events(const struct recall_request *request, const struct history_entry *entry,
			 struct thread *thread)
{
	uint64_t length_ns = entry->end_ns - entry->start_ns;

	if (entry->end_ns <= request->from_ns || entry->start_ns >= request->to_ns)
		return;
	thread->switch_cnt += entry->switch_cnt;
	if (entry->kind == TIME_GC_PAUSE)
		gc_pauses_add(&thread->gc_pauses[entry->gc_generation % GC_GENERATION_SLOTS],
			      &(struct gc_pauses){ 1, length_ns, length_ns });
}

static void add_thread(struct builder *builder, const struct history_entry *entries, size_t count)
{
	const struct followed_thread *thread =
		thread_by_id(builder->timeline->table, entries->thread_id);
	bool is_culprit = thread == builder->request.culprit;
	const struct spotlight *spotlight = &builder->request.spotlight;
	stretch_list stretches = { 0 };

	if (!thread || entries->start_ns >= builder->request.to_ns)
		return;

	uint32_t index = export_thread(thread, builder->profile);

	stretches_lay_out(entries, count,
			  is_culprit
				  ? spotlight
				  : &(struct spotlight){ spotlight->start_ns, spotlight->end_ns },
			  env_period_ns(builder->timeline->env), &stretches);
	vec_for_each(stretch, &stretches) {
		add_stretch(builder, thread, index, stretch);
		if (is_culprit)
			keep_gil_wait(builder, *stretch);
	}
	for (size_t i = 0; builder->adds_totals && i < count; i++)
		count_events(&builder->request, &entries[i],
			     table_at(&builder->profile->threads, index));
	free(stretches.items);
}

static void add_threads(struct builder *builder, const entry_list *entries)
{
	struct timeline *timeline = builder->timeline;

	builder->export = export_new(timeline->store, builder->profile);
	for (size_t start = 0, end = 0; start < entries->count; start = end) {
		while (end < entries->count &&
		       entries->items[end].thread_id == entries->items[start].thread_id)
			end++;
		add_thread(builder, entries->items + start, end - start);
	}
	profile_sort_timeline(builder->profile);
}

static void add_caveats(struct builder *builder, struct history_start kept, uint64_t wanted_from_ns)
{
	struct profile *profile = builder->profile;

	table_for_each(struct process, process, &profile->processes) {
		if (process->gc_source == GC_SOURCE_PROBES)
			process->gc_source = GC_SOURCE_PROBES_LATE;
		if (process->gc_source == GC_SOURCE_PROBES_LATE)
			profile_add_remark(profile, &profile->notes,
					   "The history counts only GC pauses of 1 ms or more.");
	}
	export_mark_estimated(profile, STATE_CPU, STATE_GC);
	if (profile->has_tasks)
		profile_add_remark(profile, &profile->notes,
				   "The history has tasks only while they run or block their "
				   "thread, and not the time that they await.");
	if (kept.is_for_lack_of_room && kept.at_ns > wanted_from_ns) {
		char *note = alloc_format("The history was full, and had only the last %s. Raise "
					  "--history-size to keep more.",
					  duration_format(monotonic_ns() - kept.at_ns).text);

		profile_add_remark(profile, &profile->notes, note);
		free(note);
	}
	export_notes(builder->timeline->store, profile);
}

struct recalled timeline_recall(struct timeline *timeline, const struct recall_request *request,
				uint64_t now_ns)
{
	struct profile *profile = export_new_profile(timeline->store);
	struct builder builder = { timeline, *request, profile, .adds_totals = true };
	entry_list entries = history_read(
		timeline, max_u64(request->from_ns, history_start(timeline, now_ns).at_ns),
		request->only);
	/* Afterwards, as BPF may have overwritten more. */
	struct history_start kept = history_start(timeline, now_ns);

	builder.request.to_ns = max_u64(min_u64(request->to_ns, now_ns), timeline->env->start_ns);
	builder.request.from_ns =
		min_u64(max_u64(request->from_ns, kept.at_ns), builder.request.to_ns);
	profile->has_tasks = timeline->env->samples_tasks;
	profile->start_unix_ns = timeline->env->window_start_unix_ns + builder.request.from_ns -
				 timeline->env->window_start_ns;
	profile->duration_ns = builder.request.to_ns - builder.request.from_ns;
	add_threads(&builder, &entries);
	add_caveats(&builder, kept, request->from_ns);
	free(entries.items);
	return (struct recalled){ profile, builder.export, builder.request.from_ns,
				  builder.gil_waits };
}

void timeline_fill_window(struct timeline *timeline, struct profile *profile)
{
	struct builder builder = {
		timeline,
		{ timeline->env->window_start_ns, timeline->env->last_cut_ns },
		profile,
	};
	entry_list entries = history_read(timeline, timeline->env->window_start_ns, NULL);

	add_threads(&builder, &entries);
	catalog_export_free(builder.export);
	free(entries.items);
}

segment_list timeline_draw(struct timeline *timeline, const struct followed_thread *thread,
			   const stretch_list *stretches, const struct recall_request *request,
			   struct profile *profile, struct catalog_export *export)
{
	segment_list segments = { 0 };
	struct builder builder = { timeline, *request, profile, export, .segments = &segments };
	uint32_t index = export_thread(thread, profile);

	vec_for_each(stretch, stretches)
		add_stretch(&builder, thread, index, stretch);
	return segments;
}
