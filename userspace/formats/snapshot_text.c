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

static void write_thread(FILE *out, const struct profile *profile,
			 const struct snapshot_thread *thread)
{
	fputc('\n', out);
	write_thread_name(out, profile, thread);
	fprintf(out, ": %s%s%s\n",
		thread->state == STATE_CPU  ? "running"
		: thread->state == STATE_GC ? "collecting garbage (estimated)"
					    : state_names[thread->state].label,
		thread->holds_gil ? ", holds the GIL" : "",
		thread->stack_is_steady ? ""
					: "; its stack kept changing, and may mix two moments");
	for (uint32_t node = thread->node; node != ROOT_NODE;
	     node = profile_node(profile, node)->key.parent) {
		fputs("    ", out);
		place_write_line(
			out, profile,
			profile_frame(profile, profile_node(profile, node)->key.frame)->key);
	}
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
			write_thread(out, profile, thread);
		if (snapshot->has_tasks)
			snapshot_write_tasks(out, profile, process);
	}
	remarks_write_notes(out, profile);
}
