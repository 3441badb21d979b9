/*
 * A trace follows each process image by image. At each look it pursues the images that have no feed
 * yet, and reads the streams that have ended. Windows are closed only for save(), clear() and the
 * end, and are joined here into one profile.
 */
#include "tracing/internal.h"

#include "profile/capture.h"
#include "target/proc.h"

#include <inttypes.h>
#include <unistd.h>

#define SAVED_CAPTURE_MAX_BYTES (64UL << 20)

static bool prepare_hook(struct tracer *tracer, uint64_t session_id, struct failure *failure)
{
	unsigned options = tracer->clock.uses_ticks * HOOK_USES_TICKS |
			   tracer->options.traces_builtins * HOOK_TRACES_BUILTINS |
			   tracer->options.starts_paused * HOOK_STARTS_PAUSED |
			   (tracer->tasks != NULL) * HOOK_FOLLOWS_TASKS;

	tracer->injector = injector_new(tracer->table, session_id, options, failure);
	if (tracer->injector)
		tracer->server = hook_server_start(tracer->env->probe,
						   injector_safety(tracer->injector), failure);
	return tracer->server;
}

struct tracer *tracer_new(const struct trace_options *options, bool follows_tasks,
			  const struct tick_clock *clock, struct process_tracker *tracker,
			  struct stack_store *store, struct failure *failure)
{
	struct tracer *tracer = alloc_zeroed(1, sizeof(*tracer));
	struct recording_env *env = processes_table(tracker)->env;

	*tracer = (struct tracer){
		.options = *options,
		.env = env,
		.tracker = tracker,
		.table = processes_table(tracker),
		.catalog = stacks_catalog(store),
		.walk = stacks_walk(store),
		.processes = side_table_new(sizeof(struct traced_process), NULL),
		.threads = side_table_new(sizeof(struct traced_thread), NULL),
		.new_images = TABLE_OF(struct new_image),
		.clock = *clock,
		.stream_in_slot = alloc_zeroed(env->max_threads, sizeof(void *)),
		.call_of_node = alloc_zeroed(options->max_nodes, sizeof(*tracer->call_of_node)),
		.tasks = follows_tasks ? call_tasks_new(options->max_nodes) : NULL,
		.so_far = profile_new(),
	};
	call_ledger_init(&tracer->ledger);
	env->shared.control->trace.session_id = hash_pair(unix_ns(), getpid());
	if (!options->uses_hook ||
	    prepare_hook(tracer, env->shared.control->trace.session_id, failure))
		return tracer;
	tracer_free(tracer);
	return NULL;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	vec_for_each(process, &tracer->table->processes) {
		withdraw_injection(tracer, *process);
		detach_function_probes(tracer, *process);
	}
	hook_links_release(tracer, true);
	hook_server_free(tracer->server);
	injector_free(tracer->injector);
	for (uint32_t i = 0; i < tracer->env->max_threads; i++)
		followed_stream_free(tracer->stream_in_slot[i]);
	call_ledger_clear(&tracer->ledger);
	call_tasks_free(tracer->tasks);
	profile_free(tracer->so_far);
	table_clear(&tracer->new_images);
	free(tracer->links.items);
	free(tracer->stream_in_slot);
	free(tracer->call_of_node);
	side_table_free(tracer->processes);
	side_table_free(tracer->threads);
	free(tracer);
}

bool tracer_attach_hook(struct tracer *tracer, const struct hook_folder *folder,
			struct failure *failure)
{
	return injector_attach_folder(tracer->injector, folder, failure);
}

void tracer_begin(struct tracer *tracer)
{
	tracer->has_begun = true;
}

int tracer_news_fd(const struct tracer *tracer)
{
	return tracer->server ? hook_server_news_fd(tracer->server) : -1;
}

bool tracer_must_stop(const struct tracer *tracer)
{
	return tracer->must_stop;
}

static void leave_image(struct tracer *tracer, struct followed_process *process)
{
	gaps_check_image(tracer, process);
	traced_of(tracer, process)->image = (struct traced_image){ 0 };
}

void tracer_note_exit(struct tracer *tracer, struct followed_process *process)
{
	leave_image(tracer, process);
	detach_function_probes(tracer, process);
}

/* A brief process may end before the recorder has looked into it, and its calls still count. */
static bool is_unexamined_python(const struct tracer *tracer,
				 const struct followed_process *process, uint64_t image_id)
{
	const struct process_slot *slot = process->slot;

	if (image_id != process->id)
		return process_runs_seen_python(tracer->tracker, process, image_id);
	/* A forked child has the hook from its first call. */
	return !tracer->options.uses_hook && slot->parent_id &&
	       (*process->python || read_once(slot->runtime.image_id) == image_id);
}

/* Both return whether the process waits for a signal from BPF. */
static bool pursue_hook(struct tracer *tracer, struct followed_process *process)
{
	struct traced_image *image = &traced_of(tracer, process)->image;
	struct failure failure;
	enum injection_state state = injection_pursue(tracer->injector, process, &image->injection,
						      !image->predates_trace, &failure);

	if (state == INJECTION_REFUSED)
		tracer_refuse(tracer, process, &failure);
	return state == INJECTION_AWAITS_SIGNAL;
}

static bool look_at_process(struct tracer *tracer, struct followed_process *process)
{
	struct traced_process *traced = traced_of(tracer, process);
	struct process_slot *slot = process->slot;
	/* It may exec at any moment, so all that follows is of this one image. */
	uint64_t image_id = read_once(slot->image_id);
	const struct interpreter *interpreter =
		process->image_id == image_id ? process->interpreter : NULL;

	probe_feed_check_probes(tracer, process);
	if (image_id != traced->image.image_id) {
		leave_image(tracer, process);
		traced->image.image_id = image_id;
		traced->image.predates_trace = !tracer->has_begun;
	}
	traced->coverage.was_paused |= read_once(slot->trace.pauses.pause_cnt) > 0;
	traced->image.is_python |= interpreter || is_unexamined_python(tracer, process, image_id);
	/* BPF learns this from a walk, and a traced thread is never walked. */
	if (interpreter && !slot->runtime.main_gil_addr && traced->image.is_fed)
		slot->runtime.main_gil_addr =
			find_gil(&interpreter->memory.reader, &interpreter->runtime,
				 interpreter_main_addr(interpreter));
	if (tracer->options.uses_hook)
		hook_links_follow_phase(tracer, process);
	if (!interpreter || process->ending || traced->image.is_fed || traced->image.is_refused ||
	    traced->image.seen_phase != HOOK_ABSENT || tracer->env->shared.control->trace.stop_ns)
		return false;
	if (tracer->options.uses_hook)
		return pursue_hook(tracer, process);
	probe_feed_pursue(tracer, process);
	return false;
}

void tracer_look(struct tracer *tracer, bool ticks)
{
	bool awaits_signal = false;

	tick_clock_publish(&tracer->clock, &tracer->env->shared.control->trace);
	if (tracer->server)
		hook_server_acknowledge_news(tracer->server);
	for_each_live_process(process, tracer->table)
		awaits_signal |= look_at_process(tracer, process);
	if (!awaits_signal)
		probe_watch_call_exits(tracer->env->probe, false, NULL);
	/* After the phases: a hook that has left was refused before. */
	gaps_take_refusals(tracer);
	hook_links_read(tracer);
	hook_links_check_threads(tracer);
	streams_ask_for_lost_stacks(tracer);
	streams_collect_ended(tracer);
	hook_links_release(tracer, false);
	if (ticks)
		hook_links_check_unmapping(tracer);
}

struct trace_progress tracer_progress(const struct tracer *tracer)
{
	struct trace_progress progress = { 0 };

	vec_for_each(process, &tracer->table->processes) {
		const struct traced_image *image = &traced_of(tracer, *process)->image;

		progress.traced_process_cnt += image->is_fed;
		progress.invited_process_cnt += image->injection.route != ROUTE_NONE &&
						!image->is_fed && !image->is_refused;
	}
	progress.has_missed_calls = tracer->counts_are_inexact;
	progress.has_traced = tracer->has_traced;
	progress.has_sampled_times = tracer->times_are_sampled;
	progress.refusal = *tracer->refusal.text ? tracer->refusal.text : NULL;
	return progress;
}

void tracer_await_replay(const struct tracer *tracer)
{
	streams_await_replay(tracer, tracer->env->shared.control->trace.stop_ns
					     ?: tracer->env->last_cut_ns);
}

void tracer_collect(struct tracer *tracer)
{
	uint64_t stop_ns = tracer->env->shared.control->trace.stop_ns;

	if (stop_ns) {
		/* Nothing may move from one place to another while the last figures are read. */
		probe_detach(tracer->env->probe);
		probe_await_old_writers(tracer->env->probe);
		for_each_live_process(process, tracer->table) {
			withdraw_injection(tracer, process);
			leave_image(tracer, process);
		}
	}
	streams_collect_all(tracer, stop_ns ? stop_ns : tracer->env->last_cut_ns, stop_ns);
	hook_links_read(tracer);
}

struct trace_coverage tracer_coverage(const struct tracer *tracer,
				      const struct followed_process *process)
{
	return traced_of(tracer, process)->coverage;
}

void tracer_end_window(struct tracer *tracer)
{
	call_ledger_clear(&tracer->ledger);
	side_table_prune(tracer->processes, &tracer->table->process_ids);
	side_table_prune(tracer->threads, &tracer->table->threads);
	/* GC pauses wait for a window that has their thread. */
	table_for_each(struct thread_by_id, entry, &tracer->table->threads)
		memset(&traced_thread(tracer, entry->key)->calls, 0,
		       offsetof(struct thread_calls, gc_pauses));
}

const struct profile *tracer_add_window(struct tracer *tracer, struct profile *window)
{
	window->tracing.memory_bytes =
		probe_kernel_bytes(tracer->env->probe) + proc_own_private_bytes();
	profile_append(tracer->so_far, window);
	profile_free(window);
	return tracer->so_far;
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

bool tracer_take_request(struct tracer *tracer)
{
	return tracer->server && hook_server_take_request(tracer->server, &tracer->request);
}

void tracer_answer_request(struct tracer *tracer)
{
	if (tracer->request.question.kind == ASK_TO_SAVE)
		save(tracer, &tracer->request);
	else
		clear(tracer, &tracer->request);
	env_look_again_at(tracer->env, 0);
}

void tracer_stop(struct tracer *tracer)
{
	__atomic_store_n(&tracer->env->shared.control->trace.stop_ns, monotonic_ns(),
			 __ATOMIC_SEQ_CST);
	if (tracer->server)
		hook_server_close(tracer->server);
	vec_for_each(link, &tracer->links) {
		struct task_area *area = hook_link_tasks(*link);

		if (area)
			write_once(area->is_stopped, true);
	}
	probe_feed_count_open_calls(tracer);
	vec_for_each(process, &tracer->table->processes)
		detach_function_probes(tracer, *process);
}

struct profile *tracer_finish(struct tracer *tracer)
{
	hook_links_release(tracer, true);

	struct profile *profile = tracer->so_far;

	tracer->so_far = NULL;
	return profile;
}
