#include "recorder/task_reader.h"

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

	if (thread)
		py_thread_frames(&reader->kinds, thread->state_addr, &stack);
	while (callee_cnt < stack.count && stack.items[callee_cnt] != frames->items[0])
		callee_cnt++;

	bool is_on_stack = callee_cnt < stack.count;

	while (is_on_stack && callee_cnt)
		vec_push(frames, stack.items[--callee_cnt]);
	free(stack.items);
	return is_on_stack;
}

static enum task_state judge_state(struct py_kinds *kinds, const struct py_task *task,
				   enum coroutine_state coroutine)
{
	if (coroutine == COROUTINE_NEW)
		return TASK_NEW;
	if (coroutine == COROUTINE_RUNNING)
		return TASK_RUNNING;
	if (coroutine == COROUTINE_FINISHED || coroutine == COROUTINE_CHANGED)
		return TASK_CHANGING;
	return task->waiter_addr && py_future_is_pending(kinds, task->waiter_addr) ? TASK_AWAITING
										   : TASK_READY;
}

/* Leaves the stack in the walk, and is_steady true if the read makes sense in itself. */
static bool read_parts(struct task_reader *reader, uint64_t addr, bool whole_stack,
		       struct task_reading *out)
{
	struct py_kinds *kinds = &reader->kinds;
	const struct interpreter *interpreter = kinds->interpreter;
	py_addrs frames = { 0 };

	*out = (struct task_reading){ addr };
	if (!py_task_read(kinds, addr, &out->task) || !py_future_is_pending(kinds, addr))
		return false;
	out->state = judge_state(kinds, &out->task,
				 py_await_chain(kinds, out->task.coroutine_addr, &frames));
	out->is_steady =
		whole_stack && out->state != TASK_CHANGING &&
		(out->state != TASK_RUNNING || add_callees(reader, out->task.loop_addr, &frames));
	walker_read_frames(reader->walk, &interpreter->memory.reader, &interpreter->runtime,
			   frames.items, out->is_steady ? frames.count : min_u64(frames.count, 1));
	out->is_steady &= reader->walk->stack.end <= STACK_TRUNCATED;
	out->name = py_task_name(kinds, &out->task);
	py_find_awaiters(kinds, addr, &out->awaiters);
	out->identity = py_task_identity(kinds, &out->task);
	free(frames.items);
	return true;
}

static bool read_once_more(struct task_reader *reader, uint64_t addr, bool whole_stack,
			   struct task_reading *out)
{
	glance_begin(reader->glance);
	reader->memory->glance = reader->glance;

	bool is_live = read_parts(reader, addr, whole_stack, out);

	reader->memory->glance = NULL;
	return is_live;
}

static bool agree(const struct task_reading *a, const struct task_reading *b)
{
	return a->state == b->state && !memcmp(&a->task, &b->task, sizeof(a->task)) &&
	       !strcmp(a->name ?: "", b->name ?: "") && a->identity == b->identity &&
	       a->awaiters.count == b->awaiters.count &&
	       (!a->awaiters.count || !memcmp(a->awaiters.items, b->awaiters.items,
					      a->awaiters.count * sizeof(*a->awaiters.items)));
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
		task_reading_free(&before);
	}
	if (!is_live)
		return false;
	catalog_name_walked_functions(reader->catalog, reader->walk);
	catalog_add_stack(reader->catalog, stack);
	out->stack_id = stack->stack_id;
	return true;
}
