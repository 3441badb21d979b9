#include "dump/task_reader.h"

#include "cpython/await_chain.h"

void task_reading_free(struct task_reading *reading)
{
	free(reading->name);
	free(reading->awaiters.items);
}

/* What a running coroutine has called is on its thread's stack. */
static bool add_callees(struct task_reader *reader, uint64_t loop_addr, py_addrs *frames)
{
	const struct loop_thread *thread = table_find(&reader->loops, &loop_addr);
	py_addrs stack = { 0 };
	size_t callee_cnt = 0;

	if (thread && frames->count)
		py_thread_frames(&reader->asyncio.kinds->heap, thread->state_addr, &stack);
	while (callee_cnt < stack.count &&
	       stack.items[callee_cnt] != frames->items[frames->count - 1])
		callee_cnt++;

	bool is_on_stack = callee_cnt < stack.count;

	while (is_on_stack && callee_cnt)
		vec_push(frames, stack.items[--callee_cnt]);
	free(stack.items);
	return is_on_stack;
}

static bool is_running_task(struct task_reader *reader, const struct task_reading *reading)
{
	const struct loop_thread *thread = table_find(&reader->loops, &reading->task.loop_addr);

	return thread &&
	       py_running_task(&reader->asyncio, thread->state_addr, thread->key) == reading->addr;
}

static enum task_state judge_state(struct task_reader *reader, const struct task_reading *reading,
				   enum coroutine_state coroutine)
{
	uint64_t waiter_addr = reading->task.waiter_addr;

	if (coroutine == COROUTINE_NEW)
		return TASK_NEW;
	if (coroutine == COROUTINE_FINISHED || coroutine == COROUTINE_CHANGED)
		return TASK_CHANGING;
	/* A step may be in an awaitable that has no frame. */
	if (coroutine == COROUTINE_RUNNING || (!waiter_addr && is_running_task(reader, reading)))
		return TASK_RUNNING;
	return waiter_addr && py_future_is_pending(reader->asyncio.kinds, waiter_addr)
		       ? TASK_AWAITING
		       : TASK_READY;
}

static void walk_frames_at(struct task_reader *reader, const py_addrs *frames, size_t count)
{
	const struct interpreter *interpreter = reader->asyncio.interpreter;

	walker_read_frames(reader->walk, &interpreter->memory.reader, &interpreter->runtime,
			   frames->items, count);
}

/* A task's next future often has the address of its last, so only the stack tells which wait it is.
 */
bool task_reader_find_awaiters(struct task_reader *reader, uint64_t future_addr, py_awaiters *out)
{
	bool is_whole = py_find_awaiters(&reader->asyncio, future_addr, out);
	py_addrs frames = { 0 };
	struct py_task task;

	vec_for_each(awaiter, out) {
		if (!awaiter->waiter_addr ||
		    !py_task_read(reader->asyncio.kinds, awaiter->task_addr, &task))
			continue;
		frames.count = 0;
		py_await_chain(reader->asyncio.kinds, task.coroutine_addr, &frames);
		walk_frames_at(reader, &frames, frames.count);
		awaiter->stack_id = reader->walk->stack.stack_id;
	}
	free(frames.items);
	return is_whole;
}

/* Leaves the stack in the walk, and is_steady true if the read makes sense in itself. */
static bool read_parts(struct task_reader *reader, uint64_t addr, bool whole_stack,
		       struct task_reading *out)
{
	struct py_kinds *kinds = reader->asyncio.kinds;
	py_addrs frames = { 0 };

	*out = (struct task_reading){ addr };
	if (!py_task_read(kinds, addr, &out->task) || !py_future_is_pending(kinds, addr))
		return false;
	out->name = py_task_name(&reader->asyncio, &out->task);
	out->awaiters_are_whole = task_reader_find_awaiters(reader, addr, &out->awaiters);
	out->state =
		judge_state(reader, out, py_await_chain(kinds, out->task.coroutine_addr, &frames));
	out->is_steady =
		whole_stack && out->state != TASK_CHANGING &&
		(out->state != TASK_RUNNING || add_callees(reader, out->task.loop_addr, &frames));
	walk_frames_at(reader, &frames, out->is_steady ? frames.count : min_u64(frames.count, 1));
	out->is_steady &= reader->walk->stack.end <= STACK_TRUNCATED;
	out->identity = py_task_identity(&out->task, out->name);
	free(frames.items);
	return true;
}

static bool read_once_more(struct task_reader *reader, uint64_t addr, bool whole_stack,
			   struct task_reading *out)
{
	process_memory_use_cache(reader->memory, reader->read_cache);

	bool is_live = read_parts(reader, addr, whole_stack, out);

	process_memory_use_cache(reader->memory, NULL);
	return is_live;
}

static bool agree(const struct task_reading *a, const struct task_reading *b)
{
	return a->state == b->state && !memcmp(&a->task, &b->task, sizeof(a->task)) &&
	       a->identity == b->identity;
}

/* Awaiters that come and go must not hide those that stay. */
static void keep_common_awaiters(const struct task_reading *before, struct task_reading *after)
{
	struct table earlier = SET_OF(struct py_awaiter);
	size_t kept_cnt = 0;

	vec_for_each(awaiter, &before->awaiters)
		table_intern(&earlier, awaiter);
	vec_for_each(awaiter, &after->awaiters) {
		if (table_find(&earlier, awaiter))
			after->awaiters.items[kept_cnt++] = *awaiter;
	}
	after->awaiters_are_whole &= kept_cnt == after->awaiters.count;
	after->awaiters.count = kept_cnt;
	table_clear(&earlier);
}

bool task_reader_read(struct task_reader *reader, uint64_t addr, struct task_reading *out)
{
	const struct stack_record *stack = &reader->walk->stack;
	bool is_live = read_once_more(reader, addr, true, out), is_steady = false;

	/* The last two reads settle for the task's own frame. */
	for (int left_cnt = STEADY_READ_TRIES; is_live && !is_steady && left_cnt; left_cnt--) {
		struct task_reading before = *out;

		memcpy(reader->previous, stack, stack_record_size(stack));
		is_live = read_once_more(reader, addr, left_cnt > 2, out);
		is_steady = before.is_steady && out->is_steady && agree(&before, out) &&
			    walker_is_same_stack(reader->previous, stack);
		if (left_cnt == 1 && !agree(&before, out))
			out->state = TASK_CHANGING;
		if (is_steady || left_cnt == 1)
			keep_common_awaiters(&before, out);
		task_reading_free(&before);
	}
	if (!is_live)
		return false;
	catalog_name_walked_functions(reader->catalog, reader->walk);
	catalog_add_stack(reader->catalog, stack);
	out->stack_id = stack->stack_id;
	return true;
}
