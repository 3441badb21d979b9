/* Traces a process by CPython's own probes, which the kernel attaches to one process at a time. */
#include "tracing/internal.h"

#include "cpython/function_probes.h"

/* Most children fork only to exec, and probes take long to remove. */
#define FORKED_CHILD_AGE_NS (20 * NS_PER_MS)
#define BUSY_RETRY_NS (20 * NS_PER_MS)

bool probe_feed_attach(struct tracer *tracer, struct followed_process *process,
		       const struct py_binary *binary, int binary_fd)
{
	struct traced_process *traced = traced_of(tracer, process);
	struct failure failure;

	if (traced->function_attachment &&
	    !python_attachment_is_for(traced->function_attachment, binary_fd))
		detach_function_probes(tracer, process);
	if (traced->function_attachment)
		return true;

	enum python_probe_set set = function_probes_feed(binary) == FEED_RETURN_PROBE
					    ? PROBES_RETURN
					    : PROBES_FUNCTIONS;

	switch (python_probes_attach(tracer->env->python_probes, set, process->pid, binary_fd,
				     &traced->function_attachment, &failure)) {
	case PROBES_ATTACHED:
		return true;
	case PROBES_FAILED:
		tracer_refuse(tracer, process, &failure);
		break;
	case PROBES_BUSY:
		env_look_again_at(tracer->env, monotonic_ns() + BUSY_RETRY_NS);
		break;
	}
	return false;
}

/* Leaves the stack in the walk, with its functions named. Returns whether it is whole. */
static bool walk_thread(struct tracer *tracer, const struct followed_thread *thread)
{
	const struct interpreter *interpreter = process_interpreter(thread->process);

	if (!interpreter)
		return false;
	walker_read_stack(tracer->walk, &(struct walker_request){
						.memory = &interpreter->memory.reader,
						.runtime = &interpreter->runtime,
						.thread_pointer = thread->slot->thread_pointer,
						.thread = thread->slot->python,
					});
	catalog_name_walked_functions(tracer->catalog, tracer->walk);
	return tracer->walk->stack.end == STACK_COMPLETE;
}

static void mark_open_calls(struct tracer *tracer, const struct followed_process *process)
{
	for_each_live_thread(thread, tracer->table) {
		if (thread->process != process)
			continue;
		walk_thread(tracer, thread);
		thread->slot->predating_frame_cnt = tracer->walk->stack.frame_cnt;
	}
}

static void start_feed(struct tracer *tracer, struct followed_process *process)
{
	struct traced_process *traced = traced_of(tracer, process);
	enum trace_feed feed = function_probes_feed(&process->interpreter->binary);

	mark_open_calls(tracer, process);
	__atomic_store_n(&process->slot->trace.feed, feed, __ATOMIC_RELEASE);
	if (!traced->image.predates_trace) {
		struct new_image *image =
			table_upsert(&tracer->new_images, &traced->image.image_id);

		image->process = process;
	}
	traced->image.is_fed = true;
	traced->coverage.was_traced = true;
	traced->coverage.has_sampled_times = feed == FEED_RETURN_PROBE;
	tracer->times_are_sampled |= traced->coverage.has_sampled_times;
}

/* Refuses the process if it fails. */
static bool check_names(struct tracer *tracer, struct followed_process *process)
{
	struct failure failure;

	if (function_probes_check_names(process->interpreter, &failure))
		return true;
	tracer_refuse(tracer, process, &failure);
	return false;
}

void probe_feed_pursue(struct tracer *tracer, struct followed_process *process)
{
	struct traced_process *traced = traced_of(tracer, process);
	const struct interpreter *interpreter = process->interpreter;
	uint64_t due_ns = process->first_seen_ns + FORKED_CHILD_AGE_NS;
	bool is_forked = traced->image.image_id == process->id && !traced->image.predates_trace;
	struct failure failure;

	if (is_forked && monotonic_ns() < due_ns) {
		env_look_again_at(tracer->env, due_ns);
		return;
	}
	if (!traced->image.is_checked && !function_probes_check(interpreter, &failure)) {
		tracer_refuse(tracer, process, &failure);
		return;
	}

	/* A forked child has its parent's code, and that has been searched. */
	bool needs_search = !traced->image.is_checked && !is_forked;
	/* The search is slow. Probes that are on already would miss the program's start for it. */
	bool searches_first =
		!traced->function_attachment ||
		!python_attachment_is_for(traced->function_attachment, interpreter->probes_fd);

	if (needs_search && searches_first && !check_names(tracer, process))
		return;
	traced->image.is_checked = true;
	if (!probe_feed_attach(tracer, process, &interpreter->binary, interpreter->probes_fd))
		return;
	process_attach_gc_probes(tracer->tracker, process, interpreter->probes_fd, !is_forked);
	start_feed(tracer, process);
	if (needs_search && !searches_first)
		check_names(tracer, process);
}

void probe_feed_check_probes(struct tracer *tracer, struct followed_process *process)
{
	struct traced_process *traced = traced_of(tracer, process);

	if (take_growth(read_once(process->slot->probe_loss_cnt),
			&traced->counted_probe_loss_cnt) &&
	    traced->function_attachment)
		tracer_note_gap(tracer, GAP_FIRST_THREAD_ENDED, process);
}

void probe_feed_check_code(struct tracer *tracer, const struct py_code *code)
{
	if (!code->file_has_surrogates || tracer->options.uses_hook || tracer->must_stop)
		return;
	tracer->must_stop = true;
	notes_add(tracer->env->notes,
		  "The trace was stopped at code from %.300s, whose name isn't UTF-8: with a "
		  "function probe attached, CPython raises errors in such code. Rename it, or use "
		  "--via hook.",
		  code->file);
}

void probe_feed_count_open_calls(struct tracer *tracer)
{
	const struct stack_record *stack = &tracer->walk->stack;

	for_each_live_thread(thread, tracer->table) {
		if (!thread->process->slot ||
		    thread->process->slot->trace.feed != FEED_RETURN_PROBE ||
		    !walk_thread(tracer, thread))
			continue;

		struct call_key_in_window key = { thread->id, catalog_root_call(tracer->catalog),
						  TIME_CPU };
		uint32_t predating_cnt = thread->slot->predating_frame_cnt;

		for (uint32_t depth = 0; depth < stack->frame_cnt; depth++) {
			key.call = catalog_add_call(
				tracer->catalog, key.call,
				stack->frames[stack->frame_cnt - 1 - depth].function_id);
			call_ledger_add(&tracer->ledger, tracer->catalog, key,
					(struct call_amount){ .call_cnt = depth >= predating_cnt });
		}
		struct thread_calls *calls = &traced_thread(tracer, thread->id)->calls;

		calls->last_call = key.call;
		calls->has_last_call |= stack->frame_cnt > 0;
		/* Should it end after all, its stream must not count them again. */
		thread->slot->predating_frame_cnt = UINT32_MAX;
	}
}
