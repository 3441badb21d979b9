#include "formats/snapshot.h"

#include "formats/place.h"
#include "formats/remarks.h"
#include "formats/snapshot_tasks.h"
#include "util/text.h"

static void write_thread_name(FILE *out, const struct profile *profile,
			      const struct snapshot_thread *thread)
{
	text_print(out, profile_string(profile, thread->name));
	fprintf(out, " (TID %u)", thread->tid);
}

/* Returns how many it listed. */
static int write_gil_users(FILE *out, const struct profile *profile,
			   const struct snapshot_process *process, bool holders, const char *lead)
{
	int count = 0;

	vec_for_each(thread, &process->threads) {
		if (holders ? !thread->holds_gil : thread->state != STATE_GIL_WAIT)
			continue;
		fputs(count++ ? ", " : lead, out);
		write_thread_name(out, profile, thread);
	}
	return count;
}

static void write_gil(FILE *out, const struct profile *profile,
		      const struct snapshot_process *process)
{
	if (!write_gil_users(out, profile, process, true, "GIL: held by "))
		fputs(process->gil_is_enabled ? "GIL: free" : "GIL: disabled", out);
	write_gil_users(out, profile, process, false,
			process->gil_is_enabled ? "; wanted by "
						: "; a stop-the-world pause holds ");
	fputc('\n', out);
}

/* Each cycle once, from its lowest thread id. */
static void write_deadlock(FILE *out, const struct profile *profile,
			   const struct snapshot_process *process,
			   const struct snapshot_thread *first)
{
	const struct snapshot_thread *thread = first;

	if (!snapshot_is_deadlocked(process, first))
		return;
	while ((thread = snapshot_lock_owner(process, thread)) != first) {
		if (thread->tid < first->tid)
			return;
	}
	fputs("Deadlock: ", out);
	write_thread_name(out, profile, first);
	do {
		fputs(thread == first ? " waits for " : ", which waits for ", out);
		thread = snapshot_lock_owner(process, thread);
		write_thread_name(out, profile, thread);
	} while (thread != first);
	fputc('\n', out);
}

static void write_lock_owner(FILE *out, const struct profile *profile,
			     const struct snapshot_thread *owner)
{
	fputs(", for an RLock that is held by ", out);
	if (owner)
		write_thread_name(out, profile, owner);
	else
		fputs("a thread that has ended", out);
}

static void write_locals(FILE *out, const struct profile *profile,
			 const struct snapshot_thread *thread, uint32_t depth)
{
	vec_for_each(local, &thread->locals) {
		if (local->depth != depth)
			continue;
		fputs("        ", out);
		text_print(out, profile_string(profile, local->name));
		fputs(" = ", out);
		text_print(out, profile_string(profile, local->value));
		fputc('\n', out);
	}
}

/* `thread` has the locals, and may be NULL. */
static void write_stack(FILE *out, const struct profile *profile, uint32_t node,
			const struct snapshot_thread *thread)
{
	for (uint32_t depth = 0; node != ROOT_NODE;
	     node = profile_node(profile, node)->key.parent) {
		fputs("    ", out);
		place_write_line(
			out, profile,
			profile_frame(profile, profile_node(profile, node)->key.frame)->key);
		if (thread &&
		    profile_function(profile, profile_node_function(profile, node))->key.kind ==
			    FRAME_PYTHON)
			write_locals(out, profile, thread, depth++);
	}
}

static void write_thread(FILE *out, const struct profile *profile,
			 const struct snapshot_process *process,
			 const struct snapshot_thread *thread)
{
	fputc('\n', out);
	write_thread_name(out, profile, thread);
	fprintf(out, ": %s",
		thread->state == STATE_CPU  ? "running"
		: thread->state == STATE_GC ? "collecting garbage (estimated)"
					    : state_names[thread->state].label);
	if (thread->awaits_owned_lock)
		write_lock_owner(out, profile, snapshot_lock_owner(process, thread));
	fprintf(out, "%s%s\n", thread->holds_gil ? ", holds the GIL" : "",
		thread->stack_is_steady ? ""
					: "; its stack kept changing, and may mix two moments");
	write_stack(out, profile, thread->node, thread);
}

void snapshot_write_text(FILE *out, const struct snapshot *snapshot)
{
	const struct profile *profile = snapshot->profile;

	vec_for_each(process, &snapshot->processes) {
		fprintf(out, "%sPID %u  Python %s  ",
			process == snapshot->processes.items ? "" : "\n\n", process->pid,
			profile_string(profile, process->python));
		text_print(out, profile_string(profile, process->command));
		fputc('\n', out);
		write_gil(out, profile, process);
		vec_for_each(thread, &process->threads)
			write_deadlock(out, profile, process, thread);
		vec_for_each(thread, &process->threads)
			write_thread(out, profile, process, thread);
		vec_for_each(alike, &process->greenlets) {
			fprintf(out, "\n%u suspended %s\n", alike->count,
				text_plural(alike->count, "greenlet", "greenlets"));
			write_stack(out, profile, alike->key, NULL);
		}
		if (snapshot->parts.has_tasks)
			snapshot_write_tasks(out, profile, process);
	}
	remarks_write_notes(out, profile);
}
