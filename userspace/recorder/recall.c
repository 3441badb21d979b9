#include "recorder/native.h"
#include "recorder/recall.h"

#include "profile/losses.h"
#include "recorder/export.h"
#include "recorder/history.h"
#include "util/duration.h"

struct builder {
	struct recorder *recorder;
	struct recall_request request;
	struct profile *profile;
	struct catalog_export *export;
	bool adds_totals; /* a window has them already */
	stretch_list gil_waits;
};

static bool is_evenly_weighted(const struct profile *profile, const struct segment *first,
			       const struct segment *second)
{
	uint64_t weight_ns = first->weight_ns + second->weight_ns;
	uint64_t duration_ns = first->duration_ns + second->duration_ns;

	return !weight_ns || max_u64(weight_ns, duration_ns) - min_u64(weight_ns, duration_ns) <=
				     profile_period_ns(profile);
}

static void add_segment(struct profile *profile, struct segment segment)
{
	struct segment *last = profile->timeline.count
				       ? &profile->timeline.items[profile->timeline.count - 1]
				       : NULL;

	if (last && last->thread == segment.thread && last->node == segment.node &&
	    last->task_node == segment.task_node && last->state == segment.state &&
	    last->account == segment.account &&
	    last->start_ns + last->duration_ns == segment.start_ns &&
	    /* A weight is spread evenly over its segment, so it must stay near its sample. */
	    (!segment.account || is_evenly_weighted(profile, last, &segment))) {
		last->duration_ns += segment.duration_ns;
		last->weight_ns += segment.weight_ns;
	} else
		vec_push(&profile->timeline, segment);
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
	struct counter_key key = { stretch->stack_id, thread->id, stretch->kind };
	struct recorder *recorder = builder->recorder;
	const struct task_stack *tasks;
	struct exported_stack stack;

	if (start_ns >= end_ns && !weight_ns)
		return;

	bool is_known = export_stack(recorder, builder->export, builder->profile, thread->process,
				     &key, &stack, &tasks);

	struct segment segment = { thread_index,
				   stack.node,
				   state_of(stretch->kind, stack.poll_purpose),
				   start_ns - from_ns,
				   end_ns - start_ns,
				   .account = stretch->account,
				   .weight_ns = weight_ns };

	if (tasks && builder->profile->has_tasks)
		segment.task_node = task_stack_export(tasks, &recorder->catalog, builder->export,
						      builder->profile, stack.node)
					    .node;
	if (is_known)
		segment.node =
			export_wake_up(recorder, builder->profile, stretch->kind, segment.node);
	if (segment.task_node)
		segment.task_node = export_wake_up(recorder, builder->profile, stretch->kind,
						   segment.task_node);
	add_segment(builder->profile, segment);
	if (!builder->adds_totals)
		return;
	profile_count_segment(builder->profile, &segment, stretch->gc_generation,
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
	const struct thread_by_id *known =
		table_find(&builder->recorder->threads, &entries->thread_id);
	const struct followed_thread *thread = known->thread;
	bool is_culprit = thread == builder->request.culprit;
	const struct spotlight *spotlight = &builder->request.spotlight;
	stretch_list stretches = { 0 };

	if (!thread || entries->start_ns >= builder->request.to_ns)
		return;

	uint32_t index = export_thread(builder->recorder, thread, builder->profile);

	stretches_lay_out(entries, count,
			  is_culprit
				  ? spotlight
				  : &(struct spotlight){ spotlight->start_ns, spotlight->end_ns },
			  recorder_period_ns(builder->recorder), &stretches);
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
	struct recorder *recorder = builder->recorder;

	builder->export =
		catalog_export_new(&recorder->catalog, &recorder->roots, builder->profile);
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
	export_notes(builder->recorder, profile);
}

struct recalled recall(struct recorder *recorder, const struct recall_request *request)
{
	struct profile *profile = profile_new();
	struct builder builder = { recorder, *request, profile, .adds_totals = true };
	uint64_t now_ns = monotonic_ns();

	recorder_look(recorder);
	threads_read_names(recorder, true);
	processes_learn_settings(recorder, true);

	entry_list entries = history_read(
		recorder, max_u64(request->from_ns, history_start(recorder, now_ns).at_ns),
		request->only);
	/* Afterwards, as BPF may have overwritten more. */
	struct history_start kept = history_start(recorder, now_ns);

	builder.request.to_ns = max_u64(min_u64(request->to_ns, now_ns), recorder->start_ns);
	builder.request.from_ns =
		min_u64(max_u64(request->from_ns, kept.at_ns), builder.request.to_ns);
	profile->sample_hz = recorder->options.sample_hz;
	profile->frame_sources = native_frame_sources(recorder);
	profile->window_cnt = 1;
	profile->has_tasks = recorder_samples_tasks(recorder);
	profile->start_unix_ns = recorder->window_start_unix_ns + builder.request.from_ns -
				 recorder->window_start_ns;
	profile->duration_ns = builder.request.to_ns - builder.request.from_ns;
	add_threads(&builder, &entries);
	add_caveats(&builder, kept, request->from_ns);
	free(entries.items);
	return (struct recalled){ profile, builder.export, builder.request.from_ns,
				  builder.gil_waits };
}

struct profile *recorder_recall(struct recorder *recorder, uint64_t from_ns, uint64_t to_ns)
{
	struct recalled recalled = recall(recorder, &(struct recall_request){ from_ns, to_ns });

	catalog_export_free(recalled.export);
	free(recalled.gil_waits.items);
	return recalled.profile;
}

void recall_window_timeline(struct recorder *recorder, struct profile *profile)
{
	struct builder builder = {
		recorder,
		{ recorder->window_start_ns, recorder->last_cut_ns },
		profile,
	};
	entry_list entries = history_read(recorder, recorder->window_start_ns, NULL);

	add_threads(&builder, &entries);
	catalog_export_free(builder.export);
	free(entries.items);
}
