/* What only a thread's memory tells of its episode: whether it runs a loop, and what it is doing.
 */
#include "triggers/internal.h"

#include "cpython/task_walker.h"
#include "walk/futures.h"

#define LOOK_TRIES 8

static void note_step(struct seen_step *step, const struct followed_thread *thread,
		      uint64_t state_addr)
{
	const struct py_heap *heap = &thread->process->interpreter->heap;
	uint64_t before_ns = monotonic_ns();
	struct thread_clock clock;

	thread_read_clock(thread, NULL, &clock);

	uint64_t version = py_word(heap, state_addr, heap->tasks.thread_context_version);

	/* One that is blocked has been in this step since it left its CPU. */
	if (version != step->version)
		*step = (struct seen_step){ version, clock.resumed_ns ? before_ns : clock.left_ns };
	step->until_ns = before_ns;
}

/* Only epoll is watched, so a loop on another selector would look stalled for good. */
static bool has_other_selector(const struct interpreter *interpreter, uint64_t loop_addr)
{
	uint64_t selector_addr = py_instance_get(interpreter, loop_addr, "_selector");

	return py_is_named_type(interpreter, selector_addr, "SelectSelector") ||
	       py_is_named_type(interpreter, selector_addr, "PollSelector");
}

/* Any thread may use epoll, and one whose loop has finished is free to stay away from it. */
bool inspection_finds_loop(struct triggers *triggers, struct followed_thread *thread)
{
	struct followed_process *process = thread->process;
	struct py_asyncio *asyncio = tasks_of(triggers->store, process);
	uint64_t state_addr = read_once(thread->slot->python.state_addr);

	if (!process_interpreter(process) || thread->ended || !state_addr)
		return false;
	tasks_enter_walk(triggers->store, process);
	/* The first is cheap. The second learns its pid, by which a forked child's loop is told. */
	if (!py_running_loop(asyncio->kinds, state_addr, 0) || !py_asyncio_find(asyncio))
		return false;

	uint64_t loop_addr = py_running_loop(asyncio->kinds, state_addr, asyncio->own_pid);

	if (!loop_addr || py_is_named_type(process->interpreter, loop_addr, "NoneType"))
		return false;
	if (has_other_selector(process->interpreter, loop_addr)) {
		notes_add(triggers->env->notes,
			  "A loop that uses select or poll, in place of epoll, is not "
			  "watched for stalls.");
		return false;
	}
	triggers->next_loop_search_ns = NEVER_NS;
	note_step(&watched(triggers, thread)->step, thread, state_addr);
	return true;
}

/* The thread may be running, so its stack counts only when two reads in a row agree. */
static bool read_steady_stack(struct triggers *triggers, const struct followed_thread *thread)
{
	struct stack_record *earlier = alloc_zeroed(1, sizeof(*earlier));
	const struct stack_record *stack = &stacks_walk(triggers->store)->stack;
	bool is_steady = false;

	for (int try = 0; try < LOOK_TRIES && !is_steady; try++) {
		blocked_threads_walk(triggers->store, thread, thread->process->interpreter);
		is_steady =
			try && stack->end == STACK_COMPLETE && walker_is_same_stack(earlier, stack);
		memcpy(earlier, stack, stack_record_size(stack));
	}
	free(earlier);
	return is_steady;
}

bool inspection_judge_epoll(struct triggers *triggers, struct followed_thread *thread,
			    bool *out_is_idle)
{
	const struct thread_clock *clock = &thread->slot->clock;
	uint64_t left_ns = read_once(clock->left_ns);

	if (read_once(clock->wait_kind) != TIME_EPOLL || read_once(clock->resumed_ns) ||
	    !process_interpreter(thread->process) || !read_steady_stack(triggers, thread))
		return false;

	uint64_t stack_id = stacks_keep_walked(triggers->store);
	enum wait_purpose purpose =
		catalog_stack_wait_purpose(stacks_catalog(triggers->store), stack_id);

	*out_is_idle =
		purpose == PURPOSE_LOOP_IN_JOB || state_of(TIME_EPOLL, purpose) == STATE_IDLE;
	return !read_once(clock->resumed_ns) && read_once(clock->left_ns) == left_ns;
}

void inspection_read_stack(struct triggers *triggers, struct firing *firing)
{
	const struct followed_thread *thread = firing->thread;
	struct followed_process *process = thread->process;
	struct walk *walk = stacks_walk(triggers->store);

	if (!process_interpreter(process))
		return;
	firing->trace_id =
		py_read_trace_id(process->interpreter, read_once(thread->slot->python.state_addr));
	if (!read_steady_stack(triggers, thread))
		return;

	uint64_t stack_id = stacks_keep_walked(triggers->store);

	if (read_once(thread->slot->clock.resumed_ns) ||
	    read_once(thread->slot->clock.wait_kind) == TIME_RUNQUEUE)
		firing->look = (struct stretch){ .end_ns = monotonic_ns(),
						 .stack_id = stack_id,
						 .kind = walk->in_gc ? TIME_GC_INFERRED : TIME_CPU,
						 .gc_generation = GC_GENERATION_UNKNOWN };
	tasks_enter_walk(triggers->store, process);
	if (!py_asyncio_find(tasks_of(triggers->store, process)))
		return;
	/* Again, with what that has found. */
	tasks_enter_walk(triggers->store, process);
	if (task_walker_link_stack(walk, thread->slot->loop))
		firing->task_stack_id = stacks_keep_walked(triggers->store);
}
