#include "processes/process_tree.h"

#include "target/proc.h"

bool family_visit_python(pid_t pid, struct py_binary_cache *binaries,
			 const struct family_visitor *visitor, struct failure *failure)
{
	struct pid_list family = { 0 };
	bool found = false;

	vec_push(&family.pids, pid);
	for (size_t i = 0; i < family.pids.count; i++) {
		struct interpreter *interpreter;
		struct failure reason;
		enum interpreter_search result =
			interpreter_find(family.pids.items[i], binaries, &interpreter, &reason);
		bool refused = result == INTERPRETER_REFUSED || result == INTERPRETER_FORBIDDEN;

		if (result != INTERPRETER_FOUND && (!i || refused))
			*failure = reason;
		if (refused && visitor->on_refusal)
			visitor->on_refusal(visitor->context, &reason);
		if (interpreter && visitor->visit)
			visitor->visit(visitor->context, interpreter);
		found |= result == INTERPRETER_FOUND;
		interpreter_free(interpreter);
		if ((!i && result == INTERPRETER_FORBIDDEN) || (found && !visitor->visit))
			break;
		proc_append_children(family.pids.items[i], &family);
	}
	free(family.pids.items);
	return found;
}

static bool scope_visit_python(const struct scope *scope, struct py_binary_cache *binaries,
			       const struct family_visitor *visitor, struct failure *failure)
{
	struct pid_list members = { 0 };
	bool found = false;

	scope_list(scope, &members);
	failure_set(failure,
		    "none of the %zu processes there is Python. 'pgrep -a python' lists those that "
		    "are.",
		    members.pids.count);
	vec_for_each(pid, &members.pids) {
		struct interpreter *interpreter;
		struct failure reason;
		enum interpreter_search result =
			interpreter_find(*pid, binaries, &interpreter, &reason);

		if (interpreter)
			visitor->visit(visitor->context, interpreter);
		if (result == INTERPRETER_REFUSED || result == INTERPRETER_FORBIDDEN) {
			visitor->on_refusal(visitor->context, &reason);
			*failure = reason;
		}
		found |= result == INTERPRETER_FOUND;
		interpreter_free(interpreter);
	}
	free(members.pids.items);
	return found;
}

struct visit_once {
	const struct family_visitor *visitor;
	struct pid_list done;
};

static void visit_if_new(void *context, struct interpreter *interpreter)
{
	struct visit_once *once = context;

	if (pid_list_has(&once->done, interpreter->pid))
		return;
	vec_push(&once->done.pids, interpreter->pid);
	once->visitor->visit(once->visitor->context, interpreter);
}

static void pass_refusal_on(void *context, const struct failure *reason)
{
	const struct family_visitor *visitor = ((struct visit_once *)context)->visitor;

	visitor->on_refusal(visitor->context, reason);
}

bool targets_visit_python(const struct pid_list *pids, const struct scope *scope,
			  const struct family_visitor *visitor, struct failure *failure)
{
	struct visit_once once = { visitor };
	struct family_visitor once_each = { visit_if_new, pass_refusal_on, &once };
	struct py_binary_cache binaries;

	py_binary_cache_init(&binaries);

	bool found = pids->pids.count || scope_visit_python(scope, &binaries, visitor, failure);

	vec_for_each(pid, &pids->pids)
		found = found && proc_check_process(*pid, failure) &&
			family_visit_python(*pid, &binaries, &once_each, failure);
	py_binary_cache_free(&binaries);
	free(once.done.pids.items);
	return found;
}

bool family_member_is_gone(const struct interpreter *interpreter)
{
	char byte;

	return !memory_read(&interpreter->memory.reader, &byte, sizeof(byte),
			    interpreter->runtime.runtime_addr);
}
