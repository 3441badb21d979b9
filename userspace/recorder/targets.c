/* Where a recording starts: with running processes, or with a command about to be launched. */
#include "recorder/internal.h"

#include "cpython/function_probes.h"
#include "processes/process_tree.h"
#include "target/modules.h"
#include "target/proc.h"

#include <unistd.h>

static bool adopt(struct recorder *recorder, pid_t pid, bool awaits_exec,
		  struct followed_process **out, struct failure *failure)
{
	struct interpreter *interpreter = NULL;
	struct failure ignored;

	/* Known beforehand, so that its first samples and waits can be read. */
	if (!awaits_exec)
		interpreter_find(pid, &recorder->env->binaries, &interpreter, &ignored);

	bool adopted = recorder_adopt(recorder, pid, interpreter, awaits_exec, out, failure);

	if (*out)
		(*out)->is_target = true;
	return adopted;
}

static bool explain_not_adopted(const struct recorder *recorder, pid_t pid, struct failure *failure)
{
	if (recorder->env->shared.control->adopt_found_no_room)
		return fail(failure,
			    "no room to follow process %d: there are over %u threads. Raise "
			    "--max-threads.",
			    pid, recorder->env->max_threads);
	return fail(failure,
		    "process %d exited while pitviper was attaching. To record a short run, launch "
		    "it: pitviper record -- COMMAND.",
		    pid);
}

bool recorder_attach(struct recorder *recorder, pid_t pid, struct failure *failure)
{
	struct pid_list family = { 0 };
	struct followed_process *process;
	bool attached = family_visit_python(pid, &recorder->env->binaries,
					    &(struct family_visitor){ 0 }, failure);

	vec_push(&family.pids, pid);
	/* Children are listed after their parent is followed, so that no fork falls in between. */
	for (size_t i = 0; attached && i < family.pids.count; i++) {
		attached = adopt(recorder, family.pids.items[i], false, &process, failure) &&
			   (process || i || explain_not_adopted(recorder, pid, failure));
		if (attached && process && process->interpreter)
			process_attach_gc_probes(recorder->tracker, process,
						 process->interpreter->probes_fd, true);
		proc_append_children(family.pids.items[i], &family);
	}
	free(family.pids.items);
	recorder_look(recorder);
	return attached;
}

bool recorder_await_launch(struct recorder *recorder, pid_t pid, const char *program_path,
			   struct failure *failure)
{
	int fd = program_path ? module_open_program(program_path) : -1;
	struct followed_process *process;
	struct py_binary binary;

	py_binary_identify_file(&recorder->env->binaries, fd, &binary);

	bool needs_probes = recorder->tracer && !recorder->trace_options.uses_hook &&
			    binary.verdict == PY_SUPPORTED;
	bool ready = (binary.verdict != PY_REFUSED ||
		      fail(failure, "%s is %s", program_path, binary.refusal)) &&
		     (!needs_probes ||
		      function_probes_check_binary(&binary, "the command runs", failure)) &&
		     adopt(recorder, pid, true, &process, failure) &&
		     (process || explain_not_adopted(recorder, pid, failure));

	if (ready && binary.has_gc_probes)
		process_attach_gc_probes(recorder->tracker, process, fd, true);
	if (ready && needs_probes && !probe_feed_attach(recorder->tracer, process, &binary, fd))
		ready = fail(failure, "%s", tracer_progress(recorder->tracer).refusal ?: "");
	if (fd >= 0)
		close(fd);
	return ready;
}

bool recorder_watch_scope(struct recorder *recorder, struct failure *failure)
{
	if (!discovery_start(recorder->tracker, failure))
		return false;
	recorder_adopt_discovered(recorder);
	recorder_look(recorder);
	return true;
}

bool recorder_attach_hook(struct recorder *recorder, const struct hook_folder *folder,
			  struct failure *failure)
{
	return recorder->tracer ? tracer_attach_hook(recorder->tracer, folder, failure)
				: marked_processes_attach_hook(recorder->marked, folder, failure);
}

void recorder_begin(struct recorder *recorder)
{
	if (recorder->tracer)
		tracer_begin(recorder->tracer);
	marked_processes_begin(recorder->marked);
	resident_watch_read_if_due(recorder->resident);
}
