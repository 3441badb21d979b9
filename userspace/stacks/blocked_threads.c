/*
 * Reads the stacks of threads that are off their CPU. BPF walks a wait only when it ends, and a cut
 * or a capture can't wait for that. A thread's frames can't change while it waits.
 */
#include "stacks/internal.h"

#include "cpython/task_walker.h"
#include "cpython/thread_states.h"
#include "stacks/stuck_collector.h"
#include "target/proc.h"
#include "wait_kind.h"

static bool lacks_stack(const struct thread_slot *slot)
{
	const struct thread_clock *clock = &slot->clock;

	return clock->since_ns && !clock->resumed_ns && !clock->ended &&
	       clock->wait_kind > TIME_CPU &&
	       (slot->blocked.left_ns != clock->left_ns || !slot->blocked.stack_id);
}

/* Before the read, so that a wait which ends during it keeps its weight. */
static void mark_wait(struct thread_slot *slot, uint64_t left_ns)
{
	slot->blocked.stack_id = 0;
	__atomic_store_n(&slot->blocked.left_ns, left_ns, __ATOMIC_RELEASE);
}

static bool has_run_since(const struct followed_thread *thread, const struct thread_clock *before)
{
	struct thread_clock now;

	thread_read_clock(thread, NULL, &now);
	return now.left_ns != before->left_ns || now.resumed_ns;
}

void blocked_threads_walk(struct stack_store *store, const struct followed_thread *thread,
			  const struct interpreter *interpreter)
{
	struct process_slot *process = thread->process->slot;
	const struct thread_slot *slot = thread->slot;
	struct walker_request request = {
		.memory = &interpreter->memory.reader,
		.runtime = &interpreter->runtime,
		.thread_pointer = slot->thread_pointer,
		.thread = slot->python,
		.infers_gc = !process->gc_probed,
		.in_gc = slot->gc.start_ns,
		.gc_trigger_frame_addr = slot->gc.trigger_frame_addr,
	};

	if (interpreter_has_subinterpreters(interpreter))
		request.stack_floor_addr = proc_read_stack_pointer((pid_t)slot->tid);
	if (!read_once(slot->clock.switch_cnt) && request.infers_gc)
		collector_is_in_finalizer(&store->catalog, store->walk, request,
					  &process->collector);
	request.collector = process->collector;
	walker_read_stack(store->walk, &request);
}

static void find_endpoint(struct stack_store *store, struct followed_process *process)
{
	__u16 *serving = &process->slot->serving;

	if (store->env->samples_tasks || read_once(*serving) == SERVES_IN_TASKS)
		tasks_enter(store, process);
	else
		tasks_enter_walk(store, process);

	enum serving found = task_walker_find_endpoint(store->walk, read_once(*serving));

	if (found > read_once(*serving))
		write_once(*serving, found);
}

/* It takes several system calls, so a wait for the next job gets none. */
static void find_peer(struct stack_store *store, const struct followed_thread *thread,
		      enum time_kind kind, uint64_t stack_id)
{
	pid_t tid = (pid_t)thread->slot->tid;
	struct blocking_call call;

	if (!wait_may_have_peer(kind) ||
	    !state_is_busy(state_of(kind, catalog_stack_wait_purpose(&store->catalog, stack_id))) ||
	    proc_read_blocking_call(tid, &call) != THREAD_IS_BLOCKED)
		return;

	int fd = waited_descriptor(store->walk->memory, &call);

	if (fd >= 0)
		probe_describe_peer(store->env->probe, tid, fd, &store->walk->labels.peer);
}

static void read_thread(struct stack_store *store, struct followed_thread *thread,
			const struct interpreter *interpreter)
{
	struct thread_slot *slot = thread->slot;
	struct thread_clock before;

	thread_read_clock(thread, NULL, &before);
	if (before.resumed_ns)
		return;
	mark_wait(slot, before.left_ns);
	blocked_threads_walk(store, thread, interpreter);
	if (has_run_since(thread, &before))
		return;

	uint64_t stack_id = stacks_keep_walked(store);

	if (store->native)
		native_begin_blocked(store);
	if (!store->env->is_trace) {
		find_endpoint(store, thread->process);
		find_peer(store, thread, before.wait_kind, stack_id);
	}
	if (store->env->samples_tasks && task_walker_link_stack(store->walk, slot->loop))
		stack_id = stacks_keep_walked(store);
	stack_id = stacks_keep_labels(store, stack_id);
	if (store->native)
		stack_id = native_end_blocked(store, thread, stack_id);
	if (has_run_since(thread, &before))
		return;
	write_once(slot->blocked.stack_id, stack_id);
	if (!before.switch_cnt)
		*(uint64_t *)side_table_get(store->first_stack_ids, thread->id) = stack_id;
}

uint64_t blocked_threads_first_stack_id(const struct stack_store *store,
					const struct followed_thread *thread)
{
	const uint64_t *stack_id = side_table_find(store->first_stack_ids, thread->id);

	return stack_id ? *stack_id : 0;
}

/* A process that isn't Python has the same empty stack in every thread. */
static void mark_no_python(struct stack_store *store, struct followed_thread *thread)
{
	walker_make_empty_stack(store->walk, STACK_COMPLETE);
	mark_wait(thread->slot, read_once(thread->slot->clock.left_ns));
	write_once(thread->slot->blocked.stack_id, stacks_keep_walked(store));
}

static void read_if_lacking(struct stack_store *store, struct followed_thread *thread)
{
	if (!thread->process->slot || !lacks_stack(thread->slot))
		return;

	const struct interpreter *interpreter = process_interpreter(thread->process);

	if (interpreter)
		read_thread(store, thread, interpreter);
	else if (read_once(thread->process->slot->python_verdict) != VERDICT_OPEN)
		mark_no_python(store, thread);
}

void blocked_threads_read(struct stack_store *store)
{
	for_each_live_thread(thread, store->table)
		read_if_lacking(store, thread);
}

uint64_t blocked_threads_read_one(struct stack_store *store, struct followed_thread *thread,
				  uint64_t left_ns)
{
	read_if_lacking(store, thread);
	return thread->slot->blocked.left_ns == left_ns ? thread->slot->blocked.stack_id : 0;
}

void blocked_threads_poll(struct stack_store *store)
{
	uint64_t now_ns = monotonic_ns(), period_ns = env_period_ns(store->env);

	if (!store->env->shared.control->polls_waits)
		return;
	if (now_ns >= store->next_poll_ns) {
		blocked_threads_read(store);
		store->next_poll_ns = now_ns - now_ns % period_ns + period_ns;
	}
	env_look_again_at(store->env, store->next_poll_ns);
}

void blocked_threads_adopt(struct stack_store *store, const struct followed_process *process)
{
	const struct interpreter *interpreter = process_interpreter(process);
	struct table states = TABLE_OF(struct py_thread_state);

	if (interpreter)
		py_thread_states_read(interpreter, &states);
	/* Only a hint, which every walk checks, so a walk in BPF may write here at the same time.
	 */
	for_each_live_thread(thread, store->table) {
		if (thread->process == process && !thread->slot->python.state_addr)
			thread->slot->python =
				py_thread_states_hint(&states, thread->slot->thread_pointer);
	}
	table_clear(&states);
	blocked_threads_read(store);
}
