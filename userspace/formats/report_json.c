#include "formats/report.h"

#include "formats/breakdowns.h"
#include "formats/cells.h"
#include "formats/coverage.h"
#include "formats/functions.h"
#include "formats/groups_table.h"
#include "formats/incidents.h"
#include "formats/memory_report.h"
#include "formats/native.h"
#include "formats/own_code_table.h"
#include "formats/place.h"
#include "formats/remarks.h"
#include "formats/requests_table.h"
#include "formats/resident.h"
#include "formats/states_json.h"
#include "formats/tasks.h"
#include "formats/threads.h"
#include "formats/waits_table.h"

static void put_threads(json_object *root, const struct report *report)
{
	const struct summary *summary = report->summary;
	const struct profile *profile = summary->profile;
	json_object *list = json_put_array(root, "threads");
	struct thread_row *rows = threads_in_order(report);

	for (size_t i = 0; i < summary->threads.count; i++) {
		const struct thread_row *times = &rows[i];
		const struct thread *thread = profile_thread(profile, times->thread);
		json_object *row = json_append_object(list);

		json_put_amount(row, "pid", profile_process(profile, thread->key.process)->key.pid);
		json_put_amount(row, "tid", thread->key.tid);
		json_put_text(row, "name", profile_string(profile, thread->name));
		states_put_json(row, summary->view, times->state_ns);
		if (profile->coverage.is_cut)
			json_put_null(row, "switches");
		else
			json_put_amount(row, "switches", thread->switch_cnt);
		json_object_object_add(row, "last_function",
				       place_new_function_json(profile, times->last_function));
	}
	free(rows);
}

static void put_processes(json_object *root, const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	json_object *list = json_put_array(root, "processes");
	json_object **labels = alloc_zeroed(profile->processes.count, sizeof(json_object *));
	memory_trends trends = memory_trends_find(profile, UINT64_MAX);

	vec_for_each(index, &summary->processes) {
		const struct process *process = profile_process(summary->profile, *index);
		json_object *row = json_append_object(list);

		json_put_amount(row, "pid", process->key.pid);
		json_put_text(row, "command", profile_string(summary->profile, process->command));
		if (process->python)
			json_put_text(row, "python",
				      profile_string(summary->profile, process->python));
		else
			json_put_null(row, "python");
		labels[*index] = json_put_object(row, "labels");
		resident_put_json(row, memory_trend_of(&trends, *index));
	}
	table_for_each(const struct label, label, &profile->labels) {
		if (labels[label->key.process])
			json_put_text(labels[label->key.process],
				      profile_string(profile, label->key.name),
				      profile_string(profile, label->value));
	}
	free(labels);
	memory_trends_free(&trends);
}

static void append_generation(json_object *list, const struct summary *summary, int number,
			      size_t row_limit)
{
	const struct generation_row *generation = &summary->generations[number];
	const struct profile *profile = summary->profile;
	json_object *row = json_append_object(list);

	if (number == GC_GENERATION_UNKNOWN)
		json_put_null(row, "generation");
	else
		json_put_number(row, "generation", number);
	json_put_amount(row, "time", generation->time_ns);
	if (summary->has_gc_pauses) {
		json_put_amount(row, "pauses", generation->pauses.count);
		json_put_amount(row, "pause_time", generation->pauses.total_ns);
		json_put_amount(row, "longest_pause", generation->pauses.longest_ns);
	}

	json_object *triggers = json_put_array(row, "triggers");

	for (size_t i = 0; i < report_row_cnt(generation->triggers.count, row_limit); i++) {
		const struct trigger_row *trigger = &generation->triggers.items[i];
		json_object *place = place_append_json(triggers, profile,
						       profile_frame(profile, trigger->frame)->key);

		json_put_amount(place, "time", trigger->time_ns);
	}
}

static void put_gc(json_object *root, const struct summary *summary, size_t row_limit)
{
	json_object *gc = json_put_object(root, "gc");
	json_object *list = json_put_array(gc, "generations");

	for (int number = 0; number < GC_GENERATION_SLOTS; number++) {
		if (number != GC_GENERATION_UNKNOWN || summary->generations[number].time_ns)
			append_generation(list, summary, number, row_limit);
	}
	if (summary->has_gc_pauses)
		json_put_bool(gc, "pauses_complete", summary->gc_pauses_complete);
}

static void put_tracing(json_object *root, const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	json_object *tracing = json_put_object(root, "tracing");

	json_put_text(tracing, "feed", profile_string(profile, profile->tracing.feed));
	json_put_amount(tracing, "call_cost", profile->tracing.call_cost_ns);
	json_put_amount(tracing, "memory_bytes", profile->tracing.memory_bytes);
	json_put_amount(tracing, "timeline_segments", profile->timeline.count);
}

void report_write_json(FILE *out, const struct report *report)
{
	const struct summary *summary = report->summary;
	const struct profile *profile = summary->profile;
	json_object *root = json_object_new_object();

	json_put_number(root, "version", REPORT_JSON_VERSION);
	json_put_text(root, "kind", profile_kind_names[profile->kind]);
	json_put_text(root, "clock", view_clock_key(summary->view->clock));
	json_put_text(root, "unit", cell_unit(profile));
	json_put_amount(root, "total", summary->total_ns);
	json_put_amount(root, "start", profile->start_unix_ns);
	json_put_amount(root, "duration", profile->duration_ns);
	coverage_put_json(root, &profile->coverage);
	json_put_amount(root, "frequency", profile->sample_hz);
	json_put_amount(root, "cpu_samples", summary->cpu_sample_cnt);
	json_put_amount(root, "wait_samples", summary->wait_sample_cnt);
	if (profile->kind == PROFILE_TRACED)
		put_tracing(root, summary);
	if (profile->counts_bytes)
		memory_put_json(root, report);
	incidents_put_json(root, profile, summary->view);
	remarks_put_json(root, profile);
	states_put_json(root, summary->view, summary->state_ns);
	put_gc(root, summary, report->row_limit);
	put_processes(root, summary);
	put_threads(root, report);
	if (report->groups.by)
		groups_put_json(root, report);
	if (report->has_slowest)
		slowest_put_json(root, report);
	if (report->has_waits)
		waits_put_json(root, report);
	if (profile->is_by_task)
		tasks_put_json(root, report);
	own_code_put_json(root, profile, summary->view, &report->own_code, report->row_limit);
	functions_put_json(root, report);
	native_put_json(root, report);
	breakdowns_put_json(root, report);
	remarks_put_losses_json(root, profile);
	json_finish(out, root);
}
