#include "dump/dump_locals.h"

#include "cpython/locals.h"

/* The innermost. */
#define FRAMES_WITH_LOCALS_MAX 100

void dump_locals(const struct interpreter *interpreter, const struct walk *walk,
		 struct profile *profile, struct snapshot_thread *thread)
{
	for (uint32_t depth = 0; depth < min_u64(walk->stack.frame_cnt, FRAMES_WITH_LOCALS_MAX);
	     depth++) {
		py_locals locals = py_read_locals(interpreter, walk->frame_addrs[depth],
						  walk->code_addrs[depth]);

		vec_for_each(local, &locals)
			vec_push(&thread->locals,
				 (struct snapshot_local){ depth,
							  profile_intern(profile, local->name),
							  profile_intern(profile, local->value) });
		py_locals_free(&locals);
	}
}
