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

bool family_member_is_gone(const struct interpreter *interpreter)
{
	char byte;

	return !memory_read(&interpreter->memory.reader, &byte, sizeof(byte),
			    interpreter->runtime.runtime_addr);
}
