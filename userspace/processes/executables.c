/*
 * Learns from each examination what its program's file is, and tells BPF: see bpf/executables.h.
 * A known Python is then followed from its exec, and any other program is not offered at one.
 */
#include "processes/internal.h"

/* An examination can come before the dynamic linker has mapped libpython. */
#define ABSENCES_TO_SETTLE 3

void executables_forget(struct process_tracker *tracker)
{
	table_for_each(struct executable, executable, &tracker->executables)
		probe_tell_executable(tracker->env->probe, executable->key, NULL);
	table_clear(&tracker->executables);
	table_clear(&tracker->binaries);
}

static struct executable *executable_of(struct process_tracker *tracker, uint64_t id)
{
	if (tracker->executables.count >= KNOWN_EXECUTABLES_MAX ||
	    tracker->binaries.count >= KNOWN_EXECUTABLES_MAX)
		executables_forget(tracker);
	return table_upsert(&tracker->executables, &id);
}

void executables_note_result(struct process_tracker *tracker, uint64_t id,
			     enum interpreter_search result)
{
	if (!id || tracker->env->is_trace ||
	    (result != INTERPRETER_ABSENT && result != INTERPRETER_REFUSED))
		return;

	struct executable *executable = executable_of(tracker, id);
	/* A Python that is refused is listed if it lasts, since a sample or a scan then offers it.
	 */
	bool is_settled = result == INTERPRETER_REFUSED
				  ? !executable->header_digest
				  : !executable->has_been_python &&
					    ++executable->absence_cnt == ABSENCES_TO_SETTLE;

	executable->has_been_python |= result == INTERPRETER_REFUSED;
	if (is_settled)
		probe_tell_executable(tracker->env->probe, id, &(struct known_executable){ 0 });
}

void executables_note_interpreter(struct process_tracker *tracker, uint64_t id,
				  const struct interpreter *interpreter)
{
	const struct executable *earlier = table_find(&tracker->executables, &id);
	uint64_t digest = interpreter->place.header_digest;

	if (earlier && earlier->has_been_python && earlier->header_digest == digest)
		return;

	/* In the middle of an exec, a slot still has the old program's id, and /proc the new one.
	 */
	struct process_identity identity = probe_identify(tracker->env->probe, interpreter->pid);

	if (!identity.code_start_addr || !interpreter_is_alive(interpreter))
		return;

	struct executable *executable = executable_of(tracker, identity.executable_id);
	struct known_executable known = { interpreter->place, identity.code_start_addr,
					  interpreter->runtime };

	if (executable->has_been_python && executable->header_digest == digest)
		return;
	executable->has_been_python = true;
	executable->header_digest = digest;
	/* A trace must examine each new program itself, to enter it. */
	if (tracker->env->is_trace)
		return;
	if (digest)
		((struct known_binary *)table_upsert(&tracker->binaries, &digest))->binary =
			interpreter->binary;
	probe_tell_executable(tracker->env->probe, identity.executable_id, digest ? &known : NULL);
}

bool executables_is_python(const struct process_tracker *tracker, uint64_t id)
{
	const struct executable *executable = table_find(&tracker->executables, &id);

	return executable && executable->has_been_python;
}

bool process_runs_seen_python(const struct process_tracker *tracker,
			      const struct followed_process *process, uint64_t image_id)
{
	uint64_t id = __atomic_load_n(&process->slot->executable_id, __ATOMIC_ACQUIRE);

	return read_once(process->slot->executable_image_id) == image_id &&
	       executables_is_python(tracker, id);
}

bool executables_may_be_python(const struct process_tracker *tracker, uint64_t id)
{
	const struct executable *executable = table_find(&tracker->executables, &id);

	return !executable || executable->has_been_python ||
	       executable->absence_cnt < ABSENCES_TO_SETTLE;
}

const struct py_binary *executables_binary_of(const struct process_tracker *tracker,
					      const struct process_slot *slot)
{
	const struct executable *executable =
		slot->runs_known_python ? table_find(&tracker->executables, &slot->executable_id)
					: NULL;
	uint64_t digest =
		read_once(slot->header_digest) ?: (executable ? executable->header_digest : 0);
	const struct known_binary *known = table_find(&tracker->binaries, &digest);

	return known ? &known->binary : NULL;
}
