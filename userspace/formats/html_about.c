#include "formats/html_about.h"

#include "analysis/fold.h"
#include "analysis/scaling.h"
#include "analysis/task_table.h"
#include "analysis/task_view.h"
#include "analysis/timeline_cut.h"
#include "formats/coverage.h"
#include "formats/html_json.h"
#include "formats/html_panels.h"
#include "portable.h"
#include "profile/losses.h"
#include "util/text.h"

static void put_string(const struct html_selection *selection, json_object *object, const char *key,
		       uint32_t string)
{
	html_json_put_printable(object, key, profile_string(selection->profile, string));
}

static void put_recording(json_object *about, const struct html_selection *selection)
{
	static const char *const clocks[] = { [CLOCKS_BOTH] = "both",
					      [CLOCKS_CPU_ONLY] = "cpu",
					      [CLOCKS_WALL_ONLY] = "wall",
					      [CLOCKS_UNSTATED] = "unstated" };
	const struct profile *profile = selection->profile;

	json_put_text(about, "version", PITVIPER_VERSION);
	json_put_text(about, "kind", profile_kind_names[profile->kind]);
	json_put_text(about, "clocks", clocks[profile->clocks]);
	json_put_bool(about, "countsSamples", profile->counts_samples);
	json_put_text(about, "measure",
		      profile->counts_bytes ? memory_measure_names[profile->memory_measure] : "");
	json_put_bool(about, "hasUnshownAllocations",
		      profile->has_allocations && !profile->counts_bytes &&
			      !selection->has_allocations);
	json_put_amount(about, "startUnixMs", profile->start_unix_ns / NS_PER_MS);
	json_put_amount(about, "durationNs", profile->duration_ns);
	json_put_amount(about, "wholeRangeNs",
			timeline_cut_period(profile).to_unix_ns - profile->start_unix_ns);
	json_put_amount(about, "cpuSampleCount", selection->cpu_sample_cnt);
	json_put_amount(about, "sampleHz", profile->sample_hz);
	put_string(selection, about, "feed", profile->tracing.feed);
	json_put_amount(about, "callCostNs", profile->tracing.call_cost_ns);
	json_put_bool(about, "isCut", profile->coverage.is_cut);
	if (profile->coverage.capture_cnt) {
		char *range = coverage_spell(&profile->coverage);

		json_put_text(about, "rangeRead", range);
		free(range);
	}
	json_put_bool(about, "hasPauses", selection->has_pauses);
	json_put_bool(about, "hasUnshownTasks",
		      !profile->is_by_task && profile->has_tasks && task_view_finds_tasks(profile));
}

static void put_scaling(json_object *object, const struct profile *profile)
{
	json_put_amount(object, "accountCount", ACCOUNT_CNT);
	json_put_amount(object, "cpuAccount", ACCOUNT_CPU);
	json_put_amount(object, "wakingAccount", ACCOUNT_WAKING);
	json_put_amount(object, "ownFactorMinNs",
			OWN_FACTOR_MIN_PERIODS * profile_period_ns(profile));
	json_put_amount(object, "wakeUpMaxFactor", WAKE_UP_MAX_FACTOR);
}

static void put_remarks(json_object *about, const struct html_selection *selection)
{
	const struct profile *profile = selection->profile;
	json_object *notes = json_put_array(about, "notes");
	json_object *estimated = json_put_array(about, "estimated");
	json_object *losses = json_put_array(about, "losses");

	table_for_each(const struct remark, note, &profile->notes)
		json_object_array_add(notes,
				      html_json_new_printable(profile_string(profile, note->key)));
	table_for_each(const struct remark, figure, &profile->estimated)
		json_object_array_add(
			estimated, html_json_new_printable(profile_string(profile, figure->key)));
	table_for_each(const struct loss, loss, &profile->losses) {
		json_object *row = json_append_object(losses);

		put_string(selection, row, "cause", loss->key);
		json_put_amount(row, "count", loss->count);
		json_put_text(row, "explanation",
			      loss_explanation(profile_string(profile, loss->key)));
	}
}

static void append_processes(json_object *list, const struct html_selection *selection)
{
	static const char *const gc_sources[GC_SOURCE_CNT] = { "none", "memory", "late probes",
							       "probes" };

	vec_for_each(index, &selection->processes.originals) {
		const struct process *process = profile_process(selection->profile, *index);
		json_object *row = json_append_object(list);

		json_put_amount(row, "pid", process->key.pid);
		json_put_amount(row, "startBootUs", process->key.start_boot_ns / NS_PER_US);
		put_string(selection, row, "command", process->command);
		put_string(selection, row, "python", process->python);
		json_put_text(row, "gcSource", gc_sources[process->gc_source]);
		json_put_bool(row, "isOtherProgram",
			      profile_is_other_program(selection->profile, process));
		json_put_array(row, "labels");
	}
	table_for_each(const struct label, label, &selection->profile->labels) {
		if (!selection->processes.is_used[label->key.process])
			continue;

		json_object *row = json_append_object(json_object_object_get(
			json_object_array_get_idx(list,
						  selection->processes.numbers[label->key.process]),
			"labels"));

		put_string(selection, row, "name", label->key.name);
		put_string(selection, row, "value", label->value);
	}
}

static void append_threads(json_object *list, const struct html_selection *selection)
{
	vec_for_each(index, &selection->threads.originals) {
		const struct thread *thread = profile_thread(selection->profile, *index);
		json_object *row = json_append_object(list);
		json_object *all_pauses = json_put_array(row, "gcPauses");

		json_put_amount(row, "process", selection->processes.numbers[thread->key.process]);
		json_put_amount(row, "tid", thread->key.tid);
		put_string(selection, row, "name", thread->name);
		for (int generation = 0; generation < GC_GENERATION_SLOTS; generation++) {
			const struct gc_pauses *pauses = &thread->gc_pauses[generation];

			if (!pauses->count)
				continue;

			json_object *entry = json_append_object(all_pauses);

			json_put_number(entry, "generation", generation);
			json_put_amount(entry, "count", pauses->count);
			json_put_amount(entry, "totalNs", pauses->total_ns);
			json_put_amount(entry, "longestNs", pauses->longest_ns);
		}
	}
}

static void append_functions(json_object *list, const struct html_selection *selection)
{
	vec_for_each(index, &selection->functions.originals) {
		const struct function *function = profile_function(selection->profile, *index);
		json_object *row = json_append_object(list);

		html_json_put_traits(row, function->key.kind, selection->owners[*index],
				     fold_is_plumbing(selection->profile, function));
		put_string(selection, row, "name", function->key.name);
		put_string(selection, row, "file", function->key.file);
		put_string(selection, row, "shortFile", function->short_file);
		json_put_number(row, "line", function->key.first_line);
	}
}

/* It is null for what the page doesn't have. */
static void put_index(json_object *object, const char *key, const struct numbering *numbering,
		      uint32_t index)
{
	if (index != NO_FUNCTION && numbering->is_used[index])
		json_put_amount(object, key, numbering->numbers[index]);
	else
		json_put_null(object, key);
}

static void append_unlisted_threads(json_object *list, const struct html_selection *selection)
{
	vec_for_each(index, &selection->unlisted_threads.originals)
		put_index(json_append_object(list), "process", &selection->processes,
			  profile_thread(selection->profile, *index)->key.process);
}

static void append_task_parts(json_object *list, const struct html_selection *selection)
{
	table_for_each(const struct task_part, part, &selection->task_parts) {
		const struct task_site *site = &part->key.site;
		uint32_t thread = part->key.thread;

		/* The view's states leave nothing of its task. Samples refer to parts by index. */
		if (part->key.task != NO_FUNCTION &&
		    !selection->functions.is_used[part->key.task]) {
			json_object_array_add(list, NULL);
			continue;
		}

		json_object *row = json_append_object(list);

		put_index(row, "task", &selection->functions, part->key.task);
		put_index(row, "coroutine", &selection->functions, part->coroutine);
		if (selection->threads.is_used[thread] ||
		    selection->unlisted_threads.is_used[thread])
			json_put_amount(row, "thread",
					html_selection_thread_number(selection, thread));
		json_put_bool(row, "isInExecutor", part->key.is_in_executor);
		put_index(row, "func", &selection->functions, site->place.function);
		json_put_number(row, "line", site->place.line);
		put_index(row, "callee", &selection->functions, site->callee);
		json_put_amount(row, "state", site->state);
		json_put_amount(row, "time", part->time_ns);
		json_put_amount(row, "longestStep", part->longest_step_ns);
		json_put_amount(row, "count", part->task_cnt);
	}
}

/* The columns of labels hold places in these two lists. */
static void put_labels(json_object *about, const struct html_selection *selection)
{
	json_object *texts = json_put_array(about, "labelTexts");
	json_object *holders = json_put_array(about, "holders");

	vec_for_each(index, &selection->label_texts.originals)
		json_object_array_add(
			texts, html_json_new_printable(profile_string(selection->profile, *index)));
	vec_for_each(index, &selection->holders.originals) {
		struct frame_key place = profile_frame(selection->profile, *index)->key;
		json_object *row = json_append_object(holders);

		put_index(row, "func", &selection->functions, place.function);
		json_put_number(row, "line", place.line);
	}
}

static enum view_clock choose_opening_clock(const struct profile *profile, const struct view *view,
					    const struct html_request *request)
{
	struct view busy = *view;

	busy.clock = VIEW_CLOCK_BUSY;
	return request->has_clock || view->states || profile->clocks != CLOCKS_BOTH ||
			       view->clock != VIEW_CLOCK_WALL || !view_has_time(&busy, profile)
		       ? view->clock
		       : VIEW_CLOCK_BUSY;
}

void html_about_write(FILE *out, const struct html_selection *selection, const struct view *view,
		      const struct html_request *request)
{
	const struct profile *profile = selection->profile;
	json_object *about = json_object_new_object();

	put_recording(about, selection);
	put_remarks(about, selection);
	json_put_bool(html_json_put_filters(about, &selection->view, request), "isFilteredByStack",
		      profile->is_filtered_by_stack);
	/* Its keys and values are those of the page's address. */
	json_put_text(json_put_object(about, "opensWith"), "clock",
		      view_clock_key(choose_opening_clock(profile, view, request)));
	html_json_put_states(about, profile, &selection->view);
	append_processes(json_put_array(about, "processes"), selection);
	append_threads(json_put_array(about, "threads"), selection);
	append_unlisted_threads(json_put_array(about, "unlistedThreads"), selection);
	if (selection->is_raw)
		put_scaling(json_put_object(about, "scaling"), profile);
	append_functions(json_put_array(about, "functions"), selection);
	put_labels(about, selection);
	if (profile->is_by_task)
		append_task_parts(json_put_array(about, "taskParts"), selection);
	html_panels_put(about, selection, view, &request->sources);
	html_json_finish(out, "about", about);
}
