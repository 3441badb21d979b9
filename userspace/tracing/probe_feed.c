/* Traces a process by CPython's own probes, which the kernel attaches to one process at a time. */
#include "tracing/internal.h"

#include "cpython/function_probes.h"
#include "cpython/known_frames.h"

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

/* Returns whether the program itself has begun, and not only the interpreter. */
static bool mark_open_calls(struct tracer *tracer, const struct followed_process *process)
{
	const struct stack_record *stack = &tracer->walk->stack;
	bool has_begun = false;

	for_each_live_thread(thread, tracer->table) {
		if (thread->process != process)
			continue;
		walk_thread(tracer, thread);
		thread->slot->predating_frame_cnt = stack->frame_cnt;
		has_begun |=
			stack->frame_cnt &&
			!py_is_start_up_frame(catalog_function(
				tracer->catalog, stack->frames[stack->frame_cnt - 1].function_id));
	}
	return has_begun;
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
	/* A forked child has its parent's code, and that has been searched. */
	if (!traced->image.is_checked &&
	    !(function_probes_check(interpreter, &failure) &&
	      (is_forked || function_probes_check_names(interpreter, &failure)))) {
		tracer_refuse(tracer, process, &failure);
		return;
	}
	traced->image.is_checked = true;
	if (!probe_feed_attach(tracer, process, &interpreter->binary, interpreter->probes_fd))
		return;
	process_attach_gc_probes(tracer->tracker, process, interpreter->probes_fd, !is_forked);

	enum trace_feed feed = function_probes_feed(&interpreter->binary);

	/* A forked child that is ending has no frames left to tell by. */
	if ((mark_open_calls(tracer, process) || is_forked) && !traced->image.predates_trace)
		tracer_note_gap(tracer, GAP_LATE_START, process);
	__atomic_store_n(&process->slot->trace.feed, feed, __ATOMIC_RELEASE);
	traced->image.is_fed = true;
	traced->coverage.was_traced = true;
	traced->coverage.has_sampled_times = feed == FEED_RETURN_PROBE;
	tracer->times_are_sampled |= traced->coverage.has_sampled_times;
}

/* The function probes end with the thread that they were opened on, just as the GC probes do. */
void probe_feed_check_probes(struct tracer *tracer)
{
	for_each_live_process(process, tracer->table) {
		struct traced_process *traced = traced_of(tracer, process);

		if (take_growth(process->gc_probe_loss_cnt, &traced->counted_probe_loss_cnt) &&
		    traced->function_attachment)
			tracer_note_gap(tracer, GAP_FIRST_THREAD_ENDED, process);
	}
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
