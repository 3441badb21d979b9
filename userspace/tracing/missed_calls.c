/* A trace is exact or says why not. Each way of missing calls has its note here. */
#include "tracing/internal.h"

#include "cpython/known_frames.h"
#include "processes/process_tree.h"
#include "util/text.h"

/* Less than this is the time that entering always takes. */
#define LATE_ENTRY_NOTE_NS (30 * NS_PER_MS)
/* A sandbox may start any number of children, each with the same filter. */
#define NAMED_DENIALS_MAX 3

static const struct {
	const char *summary; /* follows a process, or a number of them */
	const char *explanation;
} gaps[TRACE_GAP_CNT] = {
	[GAP_NO_PROBES] = { "ended before the probes could be attached",
			    "--via hook has no such gap." },
	[GAP_NO_HOOK] = { "ran without the hook",
			  "It comes in through PYTHONPATH, so -I, -E, -S and replacing that "
			  "variable keep it out: add to it, as in PYTHONPATH=dir:$PYTHONPATH. "
			  "A Python that dies as it starts never gets it. A new program under an "
			  "attached process gets it only "
			  "after 0.2 s." },
	[GAP_FROZEN] = { "started without the hook",
			 "A program that PyInstaller or its like has built ignores PYTHONPATH, so "
			 "the hook enters only after 0.2 s. Before CPython 3.14 that needs the "
			 "line 'import pitviper' in the program. 'pitviper record' samples it as "
			 "it is." },
	[GAP_NEVER_ENTERED] = { "ran, but never took the hook",
				"Its main thread must run Python code. With 'import pitviper' in "
				"the application, pitviper can wake that thread from Python's own "
				"waits. An audit hook, or another handler of SIGURG, keeps the "
				"hook "
				"out too. Try a longer -d, or 'pitviper record'." },
	[GAP_SECOND_INTERPRETER] = { "finalized Python and started it again",
				     "Only the first run is traced." },
	[GAP_LATE_START] = { "started while the trace ran, and had a head start",
			     "To count its first calls, launch its parent with 'pitviper trace -- "
			     "COMMAND', and don't give Python -I, -E or -S." },
	[GAP_DISPLACED] = { "set a profile function of its own",
			    "Before CPython 3.12 that takes the hook's place, and the thread's "
			    "time from then on is <untraced>." },
	[GAP_UNHOOKED_THREAD] = { "had a thread without the hook",
				  "It runs in a subinterpreter, or before CPython 3.12 it was "
				  "started by C code. Its time is <untraced>." },
	[GAP_FIRST_THREAD_ENDED] = { "lost the first thread, and with it the probes",
				     "Later time is given to the last call that was seen. --via "
				     "hook has no such gap." },
	[GAP_UNANSWERED] = { "ended before pitviper had answered the hook",
			     "pitviper was stopped, or short of CPU or memory, and a target "
			     "doesn't wait for it. Only a thread's last calls are lost, 512 at "
			     "most." },
};

void tracer_note_gap(struct tracer *tracer, enum trace_gap gap, struct followed_process *process)
{
	struct traced_process *traced = traced_of(tracer, process);

	if (traced->image.injection.is_frozen && (gap == GAP_NO_HOOK || gap == GAP_LATE_START))
		gap = GAP_FROZEN;
	if (traced->gaps >> gap & 1)
		return;
	traced->gaps |= 1U << gap;
	tracer->counts_are_inexact = true;
	if (!tracer->gap_cnts[gap]++)
		notes_add(tracer->env->notes, "Process %d %s, so calls are missing. %s",
			  process->pid, gaps[gap].summary, gaps[gap].explanation);
}

static void note_refusal(struct tracer *tracer, const struct failure *reason)
{
	tracer->counts_are_inexact = true;
	if (!*tracer->refusal.text)
		tracer->refusal = *reason;
	notes_add(tracer->env->notes, "Not traced: %s", reason->text);
}

void tracer_refuse(struct tracer *tracer, struct followed_process *process,
		   const struct failure *reason)
{
	struct traced_process *traced = traced_of(tracer, process);

	if (traced->image.seen_phase == HOOK_ABSENT && process->interpreter &&
	    family_member_is_gone(process->interpreter))
		return;
	traced->image.is_refused = true;
	note_refusal(tracer, reason);
	detach_function_probes(tracer, process);
}

void gaps_take_refusals(struct tracer *tracer)
{
	struct hook_refusal refusal;

	while (tracer->server && hook_server_take_refusal(tracer->server, &refusal)) {
		if (tracer->denied_process_cnt++ < NAMED_DENIALS_MAX)
			note_refusal(tracer, &refusal.reason);
		vec_for_each(process, &tracer->table->processes) {
			struct traced_image *image = &traced_of(tracer, *process)->image;

			image->is_refused |= image->image_id == refusal.image_id;
		}
	}
}

/* Whether any of its threads but one has run Python code. */
static bool has_run(const struct tracer *tracer, const struct followed_process *process,
		    pid_t ignored_tid)
{
	table_for_each(const struct thread_by_id, entry, &tracer->table->threads) {
		const struct thread_slot *slot = entry->thread->slot;

		if (entry->thread->process == process && slot->ran_python &&
		    slot->tid != (uint32_t)ignored_tid && slot->sample_cnt + slot->clock.switch_cnt)
			return true;
	}
	return false;
}

void gaps_check_entry(struct tracer *tracer, struct followed_process *process)
{
	uint64_t delay_ns = monotonic_ns() - tracer->env->start_ns;

	if (!traced_of(tracer, process)->image.predates_trace)
		tracer_note_gap(tracer, GAP_LATE_START, process);
	else if (delay_ns > LATE_ENTRY_NOTE_NS && has_run(tracer, process, process->pid))
		notes_add(tracer->env->notes,
			  "Process %d took the hook after %s. Its calls count from then.",
			  process->pid, duration_format(delay_ns).text);
}

void gaps_check_hook(struct tracer *tracer, struct followed_process *process,
		     const struct hook_status *status)
{
	if (status->misses_interpreter)
		tracer_note_gap(tracer, GAP_SECOND_INTERPRETER, process);
	else if (status->is_displaced || status->replacing_cnt)
		tracer_note_gap(tracer, GAP_DISPLACED, process);
	if (status->misses_tasks)
		notes_add(tracer->env->notes,
			  "pitviper was slow to answer a hook, which went on without "
			  "it. Tasks are missing up to then, or under <unknown>.");
	if (status->missed_request)
		notes_add(tracer->env->notes, "pitviper was slow to answer a pitviper.save() or "
					      "pitviper.clear(), which gave up and did nothing.");
	if (status->misses_collections && !tracer->misses_collections) {
		tracer->misses_collections = true;
		notes_add(tracer->env->notes,
			  "Process %d removed the hook from gc.callbacks, so its later "
			  "collections count as their triggers' own CPU time.",
			  process->pid);
	}
}

static bool has_stream(const struct tracer *tracer, uint64_t image_id)
{
	for (uint32_t i = 0; i < probe_stream_slot_cnt(tracer->env->probe); i++) {
		if (read_once(tracer->env->shared.streams[i].image_id) == image_id)
			return true;
	}
	return false;
}

void gaps_check_image(struct tracer *tracer, struct followed_process *process)
{
	const struct traced_image *image = &traced_of(tracer, process)->image;
	bool uses_hook = tracer->options.uses_hook;

	/* After an exec, the image's streams have its last status. */
	if (read_once(process->slot->image_id) == image->image_id)
		gaps_check_hook(tracer, process, &process->slot->trace.hook);
	gaps_take_refusals(tracer);
	if (!image->is_python || image->is_fed || image->is_refused ||
	    (uses_hook && has_stream(tracer, image->image_id)))
		return;
	if (image->predates_trace && image->image_id == process->id) {
		if (has_run(tracer, process, 0))
			tracer_note_gap(tracer, uses_hook ? GAP_NEVER_ENTERED : GAP_NO_PROBES,
					process);
		return;
	}

	/* Most children fork only to run another program. */
	bool only_forked =
		image->image_id == process->id && read_once(process->slot->image_id) != process->id;

	if (!only_forked)
		tracer_note_gap(tracer, uses_hook ? GAP_NO_HOOK : GAP_NO_PROBES, process);
}

void gaps_note_first_function(struct tracer *tracer, uint64_t image_id, uint64_t function_id)
{
	struct new_image *image = table_find(&tracer->new_images, &image_id);

	if (image && !image->first_function_id)
		image->first_function_id = function_id;
}

/*
 * The probes were in time only if they saw the interpreter start up. A look at the stack could not
 * tell: it is empty both before the program and after it.
 */
static void check_new_images(struct tracer *tracer)
{
	table_for_each(const struct new_image, image, &tracer->new_images) {
		if (!image->first_function_id ||
		    !py_is_start_up_frame(
			    catalog_function(tracer->catalog, image->first_function_id)))
			tracer_note_gap(tracer, GAP_LATE_START, image->process);
	}
	/* A process that has ended is freed with its window. */
	table_clear(&tracer->new_images);
}

static void add_note(struct profile *profile, const char *note)
{
	profile_add_remark(profile, &profile->notes, note);
}

static void add_feed_notes(const struct tracer *tracer, struct profile *profile)
{
	bool has_311 = false;

	vec_for_each(process, &tracer->table->processes)
		has_311 |= traced_of(tracer, *process)->coverage.was_traced &&
			   text_starts_with((*process)->python, "3.11.");
	if (has_311 && tracer->options.uses_hook)
		add_note(profile, "Under the hook, as under cProfile, CPython 3.11 runs plain code "
				  "about three times slower, and C calls more so. That stays in "
				  "the functions' times; 'pitviper record' is free of it.");
	if (tracer->times_are_sampled) {
		profile_add_remark(profile, &profile->estimated, "functions");
		add_note(profile,
			 "CPython 3.11's probes tell only of returns, so functions' times come "
			 "from samples, and there is no timeline. --via hook measures those too.");
	}
	if (tracer->options.starts_paused && !tracer->has_traced &&
	    tracer->env->shared.control->trace.stop_ns)
		add_note(profile, "Tracing stayed paused: the program never called "
				  "pitviper.start() or entered a pitviper.region().");
}

void gaps_add_to_profile(struct tracer *tracer, struct profile *profile)
{
	static const enum kernel_loss miscounts[] = { LOSS_THREADS_FULL, LOSS_TREE_FULL,
						      LOSS_TOO_DEEP, LOSS_EVENTS_UNREAD,
						      LOSS_ENTRIES_MISSED };
	const struct control *control = tracer->env->shared.control;

	check_new_images(tracer);

	bool is_inexact = tracer->counts_are_inexact;

	for (size_t i = 0; i < ARRAY_LEN(miscounts); i++)
		is_inexact |= control->lost[miscounts[i]] > 0;
	if (is_inexact)
		profile_add_remark(profile, &profile->estimated, "calls");
	if (tracer->misses_collections) {
		profile_add_remark(profile, &profile->estimated, state_names[STATE_CPU].key);
		profile_add_remark(profile, &profile->estimated, state_names[STATE_GC].key);
	}
	for (int gap = 0; gap < TRACE_GAP_CNT && control->trace.stop_ns; gap++) {
		if (tracer->gap_cnts[gap] > 1)
			notes_add(tracer->env->notes, "In all, %u processes %s.",
				  tracer->gap_cnts[gap], gaps[gap].summary);
	}
	if (control->trace.stop_ns && tracer->denied_process_cnt > NAMED_DENIALS_MAX)
		notes_add(tracer->env->notes,
			  "In all, a seccomp filter or a limit kept the hook out of %u processes.",
			  tracer->denied_process_cnt);
	add_feed_notes(tracer, profile);
}
