#include "recorder/tracer.h"

#include "profile/capture.h"
#include "target/proc.h"
#include "util/duration.h"

#include <inttypes.h>
#include <unistd.h>

#define SAVED_CAPTURE_MAX_BYTES (64UL << 20)

struct tracer *tracer_new(const struct recorder_options *options)
{
	struct tracer *tracer = alloc_zeroed(1, sizeof(*tracer));

	tracer->options = *options->trace;
	tracer->session_id = hash_pair(unix_ns(), getpid());
	tracer->stream_in_slot = alloc_zeroed(options->max_threads, sizeof(void *));
	tracer->call_of_node =
		alloc_zeroed(options->trace->max_nodes, sizeof(*tracer->call_of_node));
	tracer->tasks = options->follows_tasks ? call_tasks_new(options->trace->max_nodes) : NULL;
	tracer->so_far = profile_new();
	tick_clock_start(&tracer->clock);
	call_ledger_init(&tracer->ledger);
	return tracer;
}

bool tracer_start(struct recorder *recorder, struct failure *failure)
{
	struct tracer *tracer = recorder->tracer;

	recorder->shared.control->trace.session_id = tracer->session_id;
	return !tracer->options.uses_hook ||
	       ((tracer->safety = hook_safety_new(failure)) &&
		(tracer->server = hook_server_start(recorder->probe, tracer->safety, failure)));
}

void tracer_free(struct recorder *recorder)
{
	struct tracer *tracer = recorder->tracer;

	if (!tracer)
		return;
	vec_for_each(process, &recorder->processes)
		invitation_withdraw(recorder, *process);
	hook_links_release(recorder, true);
	hook_server_free(tracer->server);
	hook_safety_free(tracer->safety);
	vec_for_each(folder, &tracer->folders)
		hook_folder_free(*folder, false);
	for (uint32_t i = 0; i < recorder->options.max_threads; i++)
		followed_stream_free(tracer->stream_in_slot[i]);
	call_ledger_clear(&tracer->ledger);
	call_tasks_free(tracer->tasks);
	profile_free(tracer->so_far);
	free(tracer->folders.items);
	free(tracer->links.items);
	free(tracer->stream_in_slot);
	free(tracer->call_of_node);
	free(tracer);
}

void tracer_leave_image(struct recorder *recorder, struct followed_process *process)
{
	gaps_check_image(recorder, process);
	process->trace = (struct traced_image){ 0 };
}

static bool is_fork_of_python(const struct followed_process *process, uint64_t image_id)
{
	return process->slot->parent_id && image_id == process->id &&
	       (*process->python || read_once(process->slot->runtime.image_id) == image_id);
}

/* Returns whether the process waits for a signal from BPF. */
static bool look_at_process(struct recorder *recorder, struct followed_process *process)
{
	struct tracer *tracer = recorder->tracer;
	struct process_slot *slot = process->slot;
	const struct interpreter *interpreter = process_interpreter(process);
	uint64_t image_id = read_once(slot->image_id);

	if (image_id != process->trace.image_id) {
		tracer_leave_image(recorder, process);
		process->trace.image_id = image_id;
		process->trace.predates_trace = !tracer->has_begun;
	}
	process->was_paused |= read_once(slot->trace.pauses.pause_cnt) > 0;
	/* A forked child has the hook from its first call, however brief it is. */
	process->trace.is_python |=
		interpreter || (!tracer->options.uses_hook && is_fork_of_python(process, image_id));
	/* BPF learns this from a walk, and a traced thread is never walked. */
	if (interpreter && !slot->runtime.main_gil_addr && process->trace.is_fed)
		slot->runtime.main_gil_addr =
			find_gil(&interpreter->memory.reader, &interpreter->runtime,
				 interpreter_main_addr(interpreter));
	if (tracer->options.uses_hook)
		hook_links_follow_phase(recorder, process);
	if (!interpreter || process->ending || process->trace.is_fed || process->trace.is_refused ||
	    process->trace.seen_phase != HOOK_ABSENT || recorder->shared.control->trace.stop_ns)
		return false;
	if (tracer->options.uses_hook)
		return invitation_pursue(recorder, process);
	probe_feed_pursue(recorder, process);
	return false;
}

void tracer_look(struct recorder *recorder, bool ticks)
{
	bool awaits_signal = false;

	tick_clock_publish(&recorder->tracer->clock, &recorder->shared.control->trace);
	if (recorder->tracer->server)
		hook_server_acknowledge_news(recorder->tracer->server);
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		if (recorder->process_in_slot[i])
			awaits_signal |= look_at_process(recorder, recorder->process_in_slot[i]);
	}
	if (!awaits_signal)
		probe_watch_call_exits(recorder->probe, false, NULL);
	/* After the phases: a hook that has left was refused before. */
	gaps_take_refusals(recorder);
	hook_links_read(recorder);
	hook_links_check_threads(recorder);
	streams_ask_for_lost_stacks(recorder);
	streams_collect_ended(recorder);
	hook_links_release(recorder, false);
	if (ticks)
		hook_links_check_unmapping(recorder);
}

void tracer_report_progress(const struct recorder *recorder, struct recorder_progress *progress)
{
	const struct tracer *tracer = recorder->tracer;

	vec_for_each(process, &recorder->processes) {
		const struct traced_image *image = &(*process)->trace;

		progress->traced_process_cnt += image->is_fed;
		progress->invited_process_cnt += image->invitation.route != ROUTE_NONE &&
						 !image->is_fed && !image->is_refused;
	}
	progress->has_missed_calls = tracer->counts_are_inexact;
	progress->has_traced = tracer->has_traced;
	progress->has_sampled_times = tracer->times_are_sampled;
	progress->refusal = *tracer->refusal.text ? tracer->refusal.text : NULL;
}

void tracer_collect(struct recorder *recorder)
{
	uint64_t stop_ns = recorder->shared.control->trace.stop_ns;

	streams_await_replay(recorder, stop_ns ? stop_ns : recorder->last_cut_ns);
	recorder_look(recorder);
	if (stop_ns) {
		/* Nothing may move from one place to another while the last figures are read. */
		probe_detach(recorder->probe);
		probe_await_old_writers(recorder->probe);
		for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
			if (recorder->process_in_slot[i]) {
				invitation_withdraw(recorder, recorder->process_in_slot[i]);
				tracer_leave_image(recorder, recorder->process_in_slot[i]);
			}
		}
	}
	streams_collect_all(recorder, stop_ns ? stop_ns : recorder->last_cut_ns, stop_ns);
	hook_links_read(recorder);
}

static void close_window(struct recorder *recorder)
{
	struct profile *window = recorder_close_window(recorder);

	window->tracing.memory_bytes =
		probe_kernel_bytes(recorder->probe) + proc_own_private_bytes();
	profile_append(recorder->tracer->so_far, window);
	profile_free(window);
}

struct profile *recorder_copy_trace_so_far(struct recorder *recorder)
{
	struct profile *copy = profile_new();

	close_window(recorder);
	profile_append(copy, recorder->tracer->so_far);
	return copy;
}

/* A process gets only its own part: the others may be another user's. */
static void save(const struct tracer *tracer, const struct question_record *request)
{
	struct profile *own = profile_select(tracer->so_far, (pid_t)request->pid, true);
	struct failure ignored;
	size_t size;
	uint8_t *bytes = capture_encode(own, &size, &ignored);

	if (bytes && size <= SAVED_CAPTURE_MAX_BYTES) {
		hook_server_finish_request(tracer->server, request, ANSWER_YES, bytes, size);
	} else {
		hook_server_finish_request(tracer->server, request, ANSWER_TOO_LARGE, NULL, 0);
		free(bytes);
	}
	profile_free(own);
}

static void clear(struct tracer *tracer, const struct question_record *request)
{
	struct profile *others = profile_select(tracer->so_far, (pid_t)request->pid, false);

	profile_free(tracer->so_far);
	tracer->so_far = others;
	hook_server_finish_request(tracer->server, request, ANSWER_YES, NULL, 0);
}

/* One at a time, so that a program that asks without end can't keep the trace from ending. */
void tracer_serve_requests(struct recorder *recorder)
{
	struct tracer *tracer = recorder->tracer;
	struct question_record request;

	if (!tracer->server || !hook_server_take_request(tracer->server, &request))
		return;
	close_window(recorder);
	if (request.question.kind == ASK_TO_SAVE)
		save(tracer, &request);
	else
		clear(tracer, &request);
	recorder_look_again_at(recorder, 0);
}

struct profile *tracer_finish(struct recorder *recorder)
{
	struct tracer *tracer = recorder->tracer;

	recorder_look(recorder);
	__atomic_store_n(&recorder->shared.control->trace.stop_ns, monotonic_ns(),
			 __ATOMIC_SEQ_CST);
	if (tracer->server)
		hook_server_close(tracer->server);
	vec_for_each(link, &tracer->links) {
		struct task_area *area = hook_link_tasks(*link);

		if (area)
			write_once(area->is_stopped, true);
	}
	probe_feed_count_open_calls(recorder);
	vec_for_each(process, &recorder->processes)
		process_detach_function_probes(recorder, *process);
	close_window(recorder);
	hook_links_release(recorder, true);

	struct profile *profile = tracer->so_far;

	tracer->so_far = NULL;
	return profile;
}
