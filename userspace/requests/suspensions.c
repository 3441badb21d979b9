/*
 * Reads where open requests are suspended. A task or a greenlet that waits is on no thread's stack,
 * so BPF never sees it.
 *
 * Only the slowest requests get a verdict, and nobody knows beforehand which those will be. So each
 * round reads the few that have gone unseen for longest, and an old request ever more seldom.
 */
#include "requests/internal.h"

#include "cpython/await_chain.h"
#include "cpython/greenlets.h"
#include "cpython/task_walker.h"
#include "cpython/trace_id.h"
#include "walk/contexts.h"

#define READS_PER_ROUND 8
#define ROUND_INTERVAL_MIN_NS (10 * NS_PER_MS)
/* Rounds take at most one part in so many of a core. */
#define COST_RATIO 50
/* A request is read again after this part of its age. */
#define AGE_RATIO 8
#define QUIET_NS (2 * NS_PER_S)
#define PARTS_MAX 16

static const struct interpreter *interpreter_of(const struct requests *requests,
						const struct request *request)
{
	const struct followed_thread *thread = thread_by_id(requests->table, request->thread_id);
	const struct interpreter *interpreter =
		thread ? process_interpreter(thread->process) : NULL;

	return interpreter && interpreter->runtime.image_id == request->image_id ? interpreter
										 : NULL;
}

static bool has_addr(const py_addrs *addrs, uint64_t addr)
{
	vec_for_each(known, addrs) {
		if (*known == addr)
			return true;
	}
	return false;
}

/* A part may be awaited by the one before, or go on in another task. Returns false if it runs. */
static bool add_coroutine(struct walk *walk, uint64_t addr, py_addrs *frames)
{
	if (has_addr(frames, coroutine_frame(&walk->tasks.kinds.heap, addr)))
		return true;

	enum coroutine_state state = py_await_chain(&walk->tasks.kinds, addr, frames);

	return state != COROUTINE_RUNNING && state != COROUTINE_CHANGED;
}

/* Returns whether it is suspended. Its stack is then in the walk. */
static bool walk_parts(const struct interpreter *interpreter, struct walk *walk,
		       uint64_t request_addr)
{
	uint64_t parts_addr = py_instance_get(interpreter, request_addr, "parts");
	uint64_t addr = py_tuple_item(&interpreter->heap, parts_addr, 0);
	py_addrs frames = { 0 };
	bool is_suspended = true;

	if (addr && py_kind_of(&walk->tasks.kinds, addr) != KIND_COROUTINE)
		return py_read_suspended_greenlet(interpreter, walk, addr);
	for (uint64_t i = 1; addr && is_suspended && i <= PARTS_MAX; i++) {
		is_suspended = add_coroutine(walk, addr, &frames);
		addr = py_tuple_item(&interpreter->heap, parts_addr, i);
	}
	walker_read_frames(walk, &interpreter->memory.reader, &interpreter->runtime, frames.items,
			   frames.count);
	free(frames.items);
	return is_suspended && frames.count;
}

/* The process runs on, so a stack counts only when two reads agree. */
static void read_suspension(struct requests *requests, struct request *request)
{
	struct followed_process *process =
		thread_by_id(requests->table, request->thread_id)->process;
	struct interpreter *interpreter = process->interpreter;
	struct walk *walk = stacks_walk(requests->store);
	uint64_t stack_id = 0;
	bool is_steady = true;

	tasks_enter_walk(requests->store, process);
	for (int round = 0; is_steady && round < 2; round++) {
		process_memory_use_cache(&interpreter->memory, requests->env->read_cache);
		is_steady = walk_parts(interpreter, walk, request->addr) &&
			    walk->stack.end == STACK_COMPLETE &&
			    (!round || walk->stack.stack_id == stack_id);
		stack_id = walk->stack.stack_id;
	}
	if (is_steady) {
		stacks_keep_walked(requests->store);
		task_walker_find_own_endpoint(walk);
		stack_id = stacks_keep_labels(requests->store, stack_id);
	}
	process_memory_use_cache(&interpreter->memory, NULL);

	uint64_t now_ns = monotonic_ns();

	if (is_steady)
		vec_push(&request->suspensions,
			 (struct suspension){ now_ns, excess_u64(now_ns, request->seen_ns),
					      stack_id });
	request->seen_ns = now_ns;
}

void request_inspect(struct requests *requests, struct request *request)
{
	const struct interpreter *interpreter = interpreter_of(requests, request);

	if (!interpreter)
		return;

	const struct followed_thread *thread = thread_by_id(requests->table, request->thread_id);
	char *text =
		py_read_str(interpreter, py_instance_get(interpreter, request->addr, "trace_id"));

	request->shares_thread |=
		py_tuple_item(&interpreter->heap,
			      py_instance_get(interpreter, request->addr, "parts"), 0) != 0;
	if (request->shares_thread)
		read_suspension(requests, request);
	/* The hook learns of a span around the whole application only at the request's end. */
	snprintf(request->trace_id, sizeof(request->trace_id), "%s",
		 text
			 ?: request->shares_thread
			    ? ""
			    : py_read_trace_id(interpreter,
					       read_once(thread->slot->python.state_addr))
				      .text);
	free(text);
}

uint32_t request_read_current_tag(const struct followed_thread *thread)
{
	const struct interpreter *interpreter = process_interpreter(thread->process);

	return interpreter ? find_request_tag(&interpreter->memory.reader, &interpreter->runtime,
					      &thread->process->slot->marks,
					      read_once(thread->slot->python.state_addr))
			   : 0;
}

static int longest_unseen_first(const void *left, const void *right)
{
	return compare_numbers((*(struct request *const *)left)->seen_ns,
			       (*(struct request *const *)right)->seen_ns);
}

uint64_t requests_due_ns(const struct requests *requests)
{
	return requests && requests->env->shared.control->reads_suspended_requests
		       ? requests->next_reading_ns
		       : NEVER_NS;
}

void requests_read_suspended(struct requests *requests)
{
	uint64_t now_ns = monotonic_ns();

	if (now_ns < requests_due_ns(requests))
		return;

	uint64_t start_cpu_ns = thread_cpu_ns();
	request_list due = { 0 };

	probe_read_records(requests->env->probe);
	table_for_each(const struct open_request, open, &requests->open) {
		const struct request *request = open->request;

		if (!request || !request->shares_thread)
			continue;
		requests->last_shared_ns = now_ns;
		if (excess_u64(now_ns, request->seen_ns) >
			    excess_u64(now_ns, request->start_ns) / AGE_RATIO &&
		    interpreter_of(requests, request))
			vec_push(&due, open->request);
	}
	vec_sort(&due, longest_unseen_first);
	for (size_t i = 0; i < min_u64(due.count, READS_PER_ROUND); i++)
		read_suspension(requests, due.items[i]);
	free(due.items);
	requests->next_reading_ns =
		now_ns + max_u64(max_u64(ROUND_INTERVAL_MIN_NS, env_period_ns(requests->env)),
				 (thread_cpu_ns() - start_cpu_ns) * COST_RATIO);
	if (now_ns > requests->last_shared_ns + QUIET_NS)
		write_once(requests->env->shared.control->reads_suspended_requests, false);
}
