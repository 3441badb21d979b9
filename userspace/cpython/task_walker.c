#include "cpython/task_walker.h"

#include "walk/endpoints.h"
#include "walk/names.h"

struct task_read {
	enum task_finding finding;
	struct link_point own; /* before its awaiters */
	uint64_t whole_id;
	struct endpoint endpoint;
};

void task_walker_enter(struct walk *walk, struct py_asyncio *asyncio, uint64_t salt)
{
	walk->memory = &asyncio->interpreter->memory.reader;
	walk->runtime = asyncio->interpreter->runtime;
	walk->tasks.kinds.heap = asyncio->interpreter->heap;
	walk->tasks.kinds.salt = salt;
	walk->tasks.running_tasks_addr = asyncio->running_tasks_addr;
	walk->tasks.own_pid = asyncio->own_pid;
	asyncio->kinds = &walk->tasks.kinds;
}

static enum task_finding add_suspended_task(struct walk *walk, uint64_t addr)
{
	struct py_kinds *kinds = &walk->tasks.kinds;

	if (!is_task(py_kind_of(kinds, addr)) || !py_future_is_pending(kinds, addr))
		return TASK_FOUND_DONE;
	switch (walk_add_task(walk, addr)) {
	case COROUTINE_SUSPENDED:
		return TASK_FOUND_SUSPENDED;
	case COROUTINE_FOREIGN:
		return py_future_loop(kinds, py_task_field(kinds, addr, TASK_WAITER))
			       ? TASK_FOUND_SUSPENDED
			       : TASK_FOUND_ACTIVE;
	case COROUTINE_CHANGED:
		return TASK_FOUND_CHANGING;
	default:
		return TASK_FOUND_ACTIVE;
	}
}

/* Of the task that is in walk->stack. Most have none, and then need no second look. */
static bool has_marked_function(struct walk *walk)
{
	for (uint32_t i = 0; i < walk->stack.frame_cnt; i++) {
		if (walk->stack.frames[i].instruction_off > LINK_LAST &&
		    recall_mark(walk, walk->code_addrs[i], walk->stack.frames[i].function_id))
			return true;
	}
	return false;
}

static struct task_read read_task(struct walk *walk, struct read_cache *read_cache, uint64_t addr)
{
	struct task_read read = { 0 };

	read_cache_begin(read_cache);
	walk_reset(walk);
	walk->chunk_addr = walk->chunk_top_addr = 0;
	begin_links(walk, 0);
	read.finding = add_suspended_task(walk, addr);
	if (read.finding != TASK_FOUND_SUSPENDED)
		return read;
	read.own = link_point_now(walk);
	if (has_marked_function(walk))
		find_suspended_endpoint(walk, addr);
	if (walk->labels.endpoint.kind)
		read.endpoint = walk->labels.endpoint;
	add_awaiters(walk, addr);
	end_links(walk);
	read.whole_id = walk->stack.stack_id;
	return read;
}

enum task_finding task_walker_read_suspended(struct walk *walk, struct read_cache *read_cache,
					     struct process_memory *memory, uint64_t task_addr,
					     uint64_t *out_loop_addr)
{
	memory->read_cache = read_cache;

	struct task_read first = read_task(walk, read_cache, task_addr);
	struct task_read second = first.finding == TASK_FOUND_SUSPENDED
					  ? read_task(walk, read_cache, task_addr)
					  : first;

	*out_loop_addr = py_future_loop(&walk->tasks.kinds, task_addr);
	memory->read_cache = NULL;
	if (second.finding != first.finding || second.own.stack_id != first.own.stack_id)
		return TASK_FOUND_CHANGING;
	if (memcmp(&first.endpoint, &second.endpoint, sizeof(first.endpoint)) != 0)
		labels_clear(&walk->labels);
	if (second.whole_id != first.whole_id) {
		go_back_to(walk, second.own);
		walk->stack.end = STACK_BAD_FRAME;
		end_links(walk);
	}
	return second.finding;
}

bool task_walker_link_stack(struct walk *walk, struct py_loop loop)
{
	walk->tasks.loop = loop;
	return walk_link_stack(walk);
}

enum serving task_walker_find_endpoint(struct walk *walk, enum serving serving)
{
	walk->endpoints.serving = serving;
	find_thread_endpoint(walk);
	return walk->endpoints.serving;
}

void task_walker_find_own_endpoint(struct walk *walk)
{
	begin_endpoint_search(walk);
	walk_mark_thread_frames(walk);
	walk_run_rules(walk);
	walk->endpoints.is_broken |= walk->endpoints.continues;
	walk_settle_endpoint(walk);
}

bool task_walker_read_text(struct walk *walk, uint64_t addr, uint64_t id, struct py_code *out)
{
	return walk_describe_text(walk, addr, id) && walk_identify_text(walk, addr) == id &&
	       py_code_decode(out, &walk->code, code_record_size(&walk->code));
}
