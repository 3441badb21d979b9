/* Traces a process by CPython's own probes, which the kernel attaches to one process at a time. */
#include "recorder/tracer.h"

#include "cpython/function_probes.h"
#include "cpython/known_frames.h"
#include "util/duration.h"

/* Most children fork only to exec, and probes take long to remove. */
#define FORKED_CHILD_AGE_NS (20 * NS_PER_MS)
#define BUSY_RETRY_NS (20 * NS_PER_MS)

bool probe_feed_attach(struct recorder *recorder, struct followed_process *process,
		       const struct py_binary *binary, int binary_fd)
{
	struct failure failure;

	if (process->function_attachment &&
	    !python_attachment_is_for(process->function_attachment, binary_fd))
		process_detach_function_probes(recorder, process);
	if (process->function_attachment)
		return true;

	enum python_probe_set set = function_probes_feed(binary) == FEED_RETURN_PROBE
					    ? PROBES_RETURN
					    : PROBES_FUNCTIONS;

	switch (python_probes_attach(recorder->python_probes, set, process->pid, binary_fd,
				     &process->function_attachment, &failure)) {
	case PROBES_ATTACHED:
		return true;
	case PROBES_FAILED:
		tracer_refuse(recorder, process, &failure);
		break;
	case PROBES_BUSY:
		recorder_look_again_at(recorder, monotonic_ns() + BUSY_RETRY_NS);
		break;
	}
	return false;
}

/* Leaves the stack in recorder->walk, with its functions named. Returns whether it is whole. */
static bool walk_thread(struct recorder *recorder, const struct followed_thread *thread)
{
	const struct interpreter *interpreter = process_interpreter(thread->process);

	if (!interpreter)
		return false;
	walker_read_stack(recorder->walk, &(struct walker_request){
						  .memory = &interpreter->memory.reader,
						  .runtime = &interpreter->runtime,
						  .thread_pointer = thread->slot->thread_pointer,
						  .thread = thread->slot->python,
					  });
	catalog_name_walked_functions(&recorder->catalog, recorder->walk);
	return recorder->walk->stack.end == STACK_COMPLETE;
}

/* Returns whether the program itself has begun, and not only the interpreter. */
static bool mark_open_calls(struct recorder *recorder, const struct followed_process *process)
{
	const struct stack_record *stack = &recorder->walk->stack;
	bool has_begun = false;

	for (uint32_t i = 0; i < probe_thread_slot_cnt(recorder->probe); i++) {
		const struct followed_thread *thread = recorder->thread_in_slot[i];

		if (!thread || thread->process != process)
			continue;
		walk_thread(recorder, thread);
		thread->slot->predating_frame_cnt = stack->frame_cnt;
		has_begun |= stack->frame_cnt &&
			     !py_is_start_up_frame(catalog_function(
				     &recorder->catalog,
				     stack->frames[stack->frame_cnt - 1].function_id));
	}
	return has_begun;
}

void probe_feed_pursue(struct recorder *recorder, struct followed_process *process)
{
	const struct interpreter *interpreter = process->interpreter;
	uint64_t due_ns = process->first_seen_ns + FORKED_CHILD_AGE_NS;
	bool is_forked = process->trace.image_id == process->id && !process->trace.predates_trace;
	struct failure failure;

	if (is_forked && monotonic_ns() < due_ns) {
		recorder_look_again_at(recorder, due_ns);
		return;
	}
	/* A forked child has its parent's code, and that has been searched. */
	if (!process->trace.is_checked &&
	    !(function_probes_check(interpreter, &failure) &&
	      (is_forked || function_probes_check_names(interpreter, &failure)))) {
		tracer_refuse(recorder, process, &failure);
		return;
	}
	process->trace.is_checked = true;
	if (!probe_feed_attach(recorder, process, &interpreter->binary, interpreter->probes_fd))
		return;
	process_attach_gc_probes(recorder, process, interpreter->probes_fd, !is_forked);

	enum trace_feed feed = function_probes_feed(&interpreter->binary);

	/* A forked child that is ending has no frames left to tell by. */
	if ((mark_open_calls(recorder, process) || is_forked) && !process->trace.predates_trace)
		tracer_note_gap(recorder, GAP_LATE_START, process);
	__atomic_store_n(&process->slot->trace.feed, feed, __ATOMIC_RELEASE);
	process->trace.is_fed = true;
	process->was_traced = true;
	process->has_sampled_times = feed == FEED_RETURN_PROBE;
	recorder->tracer->times_are_sampled |= process->has_sampled_times;
}

void probe_feed_check_code(struct recorder *recorder, const struct py_code *code)
{
	if (!code->file_has_surrogates || recorder->tracer->options.uses_hook ||
	    recorder->tracer->must_stop)
		return;
	recorder->tracer->must_stop = true;
	recorder_note(
		recorder,
		"The trace was stopped at code from %.300s, whose name isn't UTF-8: with a "
		"function probe attached, CPython raises errors in such code. Rename it, or use "
		"--via hook.",
		code->file);
}

void probe_feed_count_open_calls(struct recorder *recorder)
{
	const struct stack_record *stack = &recorder->walk->stack;

	for (uint32_t i = 0; i < probe_thread_slot_cnt(recorder->probe); i++) {
		struct followed_thread *thread = recorder->thread_in_slot[i];

		if (!thread || !thread->process->slot ||
		    thread->process->slot->trace.feed != FEED_RETURN_PROBE ||
		    !walk_thread(recorder, thread))
			continue;

		struct call_key_in_window key = { thread->id, catalog_root_call(&recorder->catalog),
						  TIME_CPU };
		uint32_t predating_cnt = thread->slot->predating_frame_cnt;

		for (uint32_t depth = 0; depth < stack->frame_cnt; depth++) {
			key.call = catalog_add_call(
				&recorder->catalog, key.call,
				stack->frames[stack->frame_cnt - 1 - depth].function_id);
			call_ledger_add(&recorder->tracer->ledger, &recorder->catalog, key,
					(struct call_amount){ .call_cnt = depth >= predating_cnt });
		}
		thread->calls.last_call = key.call;
		thread->calls.has_last_call |= stack->frame_cnt > 0;
		/* Should it end after all, its stream must not count them again. */
		thread->slot->predating_frame_cnt = UINT32_MAX;
	}
}
