/*
 * Tells a thread that waits for something to do from one whose work has to wait.
 *
 * The system call can't tell them apart: a pool's idle worker and a request that wants a pooled
 * connection both wait in queue.get(), and a blocking client may have an epoll of its own. So this
 * goes up the stack, past the frames that only pass a wait on, and looks at who asked for it. A
 * wait that nothing here recognises counts as work, where the report will show it.
 */
#include "stacks/catalog.h"

#include "profile/short_file.h"
#include "stacks/catalog_entries.h"

/* Passes over a trace's builtins and regions. Returns NULL at anything but a known function. */
static const struct py_code *next_function(const struct catalog *catalog, uint32_t *index)
{
	for (; *index != NO_NODE; *index = raw_node_at(catalog, *index)->parent) {
		const struct py_code *code = raw_node_code(catalog, raw_node_at(catalog, *index));

		if (!code || (!code->is_builtin && !code->is_region))
			return code;
	}
	return NULL;
}

static const struct py_code *next_caller(const struct catalog *catalog, uint32_t *index)
{
	*index = raw_node_at(catalog, *index)->parent;
	return next_function(catalog, index);
}

/* A forked worker still has its parent's frames, above those of its own start. */
static bool is_inside(const struct catalog *catalog, uint32_t index, enum wait_role role)
{
	for (const struct py_code *code = next_function(catalog, &index);
	     code && code->wait_role != WAIT_ROLE_THREAD_START;
	     code = next_caller(catalog, &index)) {
		if (code->wait_role == role)
			return true;
	}
	return false;
}

static bool is_inside_job(const struct catalog *catalog, uint32_t index)
{
	return is_inside(catalog, index, WAIT_ROLE_JOB_START);
}

static bool is_thread_function(const struct catalog *catalog, uint32_t index)
{
	const struct py_code *caller = next_caller(catalog, &index);

	return caller && caller->wait_role == WAIT_ROLE_THREAD_START;
}

static enum wait_purpose purpose_at_mark(const struct catalog *catalog, uint32_t index,
					 bool has_frames)
{
	const struct raw_node_key *raw = index == NO_NODE ? NULL : raw_node_at(catalog, index);

	if (!raw || raw->function == MARK_GC)
		return PURPOSE_WORK;
	if (raw->function == MARK_END && raw->detail == STACK_COMPLETE)
		return has_frames ? PURPOSE_WORK : PURPOSE_NO_PYTHON;
	return PURPOSE_UNKNOWN;
}

enum wait_purpose catalog_wait_purpose(const struct catalog *catalog, uint32_t index)
{
	const struct py_code *code = next_function(catalog, &index);
	enum wait_role passed = WAIT_ROLE_NONE; /* the greatest, which says most */

	for (; code && code->wait_role && code->wait_role <= WAIT_ROLE_QUEUE_READER;
	     code = next_caller(catalog, &index))
		passed = max_u64(passed, code->wait_role);
	if (!code)
		return purpose_at_mark(catalog, index, passed);
	if (is_inside(catalog, index, WAIT_ROLE_SUPERVISOR))
		return PURPOSE_SUPERVISION;
	if (code->wait_role == WAIT_ROLE_EVENT_LOOP)
		return is_inside_job(catalog, index) ? PURPOSE_LOOP_IN_JOB : PURPOSE_EVENT_LOOP;
	if (code->wait_role == WAIT_ROLE_WORKER ||
	    (code->wait_role == WAIT_ROLE_ACCEPT && !is_inside_job(catalog, index)))
		return PURPOSE_NEXT_JOB;
	/* A library's background thread waits on a condition for its work, as often as on a queue.
	 */
	if ((passed == WAIT_ROLE_QUEUE_READER ||
	     (passed == WAIT_ROLE_RECEIVER && code->wait_role != WAIT_ROLE_THREAD_START &&
	      short_file_is_installed(code->file))) &&
	    is_thread_function(catalog, index))
		return PURPOSE_NEXT_JOB;
	if (passed || !(code->may_run_asyncio || code->may_run_qt))
		return PURPOSE_WORK;
	if (is_inside_job(catalog, index))
		return code->may_run_asyncio ? PURPOSE_LOOP_IN_JOB : PURPOSE_WORK;
	return code->may_run_asyncio ? PURPOSE_EPOLL_LOOP : PURPOSE_POLL_LOOP;
}

/* The hook hears nothing of a switch that Cython code makes. A client's epoll has its selector's
 * frame. */
enum wait_purpose catalog_greenlet_wait_purpose(const struct catalog *catalog, uint32_t index)
{
	enum wait_purpose purpose = catalog_wait_purpose(catalog, index);
	const struct py_code *code = next_function(catalog, &index);

	if (!code || code->wait_role || (purpose != PURPOSE_WORK && purpose != PURPOSE_POLL_LOOP))
		return purpose;
	return PURPOSE_EPOLL_LOOP;
}

enum wait_purpose catalog_stack_wait_purpose(const struct catalog *catalog, uint64_t stack_id)
{
	const struct known_stack *stack = table_find(&catalog->stacks, &stack_id);

	return stack ? catalog_wait_purpose(catalog, stack->leaf) : PURPOSE_UNKNOWN;
}
