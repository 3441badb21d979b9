/* Where a recording starts: with running processes, or with a command about to be launched. */
#include "recorder/tracer.h"

#include "cpython/function_probes.h"
#include "recorder/family.h"
#include "target/proc.h"
#include "util/duration.h"

#include <fcntl.h>
#include <unistd.h>

void recorder_start_window(struct recorder *recorder)
{
	if (recorder->start_ns)
		return;
	recorder->start_ns = monotonic_ns();
	recorder->window_start_ns = recorder->start_ns;
	recorder->last_cut_ns = recorder->start_ns;
	recorder->window_start_unix_ns = unix_ns();
}

bool targets_adopt(struct recorder *recorder, pid_t pid, struct interpreter *interpreter,
		   bool awaits_exec, struct followed_process **out, struct failure *failure)
{
	recorder_start_window(recorder);

	bool adopted = probe_adopt(recorder->probe, pid, interpreter ? &interpreter->runtime : NULL,
				   awaits_exec, failure);
	uint32_t index = recorder->shared.control->adopt_process_index;

	recorder->discovery.found = interpreter;
	processes_update(recorder);
	interpreter_free(recorder->discovery.found);
	recorder->discovery.found = NULL;
	threads_update(recorder);
	*out = index == NO_SLOT ? NULL : recorder->process_in_slot[index];
	blocked_threads_adopt(recorder, *out);
	return adopted;
}

static bool adopt(struct recorder *recorder, pid_t pid, bool awaits_exec,
		  struct followed_process **out, struct failure *failure)
{
	struct interpreter *interpreter = NULL;
	struct failure ignored;

	/* Known beforehand, so that its first samples and waits can be read. */
	if (!awaits_exec)
		interpreter_find(pid, &recorder->binaries, &interpreter, &ignored);

	bool adopted = targets_adopt(recorder, pid, interpreter, awaits_exec, out, failure);

	if (*out)
		(*out)->is_target = true;
	return adopted;
}

static bool explain_not_adopted(const struct recorder *recorder, pid_t pid, struct failure *failure)
{
	if (recorder->shared.control->adopt_found_no_room)
		return fail(failure,
			    "no room to follow process %d: there are over %u threads. Raise "
			    "--max-threads.",
			    pid, recorder->options.max_threads);
	return fail(failure,
		    "process %d exited while pitviper was attaching. To record a short run, launch "
		    "it: pitviper record -- COMMAND.",
		    pid);
}

bool recorder_attach(struct recorder *recorder, pid_t pid, struct failure *failure)
{
	struct pid_list family = { 0 };
	struct followed_process *process;
	bool attached = family_visit_python(pid, &recorder->binaries, &(struct family_visitor){ 0 },
					    failure);

	vec_push(&family.pids, pid);
	/* Children are listed after their parent is followed, so that no fork falls in between. */
	for (size_t i = 0; attached && i < family.pids.count; i++) {
		attached = adopt(recorder, family.pids.items[i], false, &process, failure) &&
			   (process || i || explain_not_adopted(recorder, pid, failure));
		if (attached && process && process->interpreter)
			process_attach_gc_probes(recorder, process, process->interpreter->probes_fd,
						 true);
		proc_append_children(family.pids.items[i], &family);
	}
	free(family.pids.items);
	recorder_look(recorder);
	return attached;
}

bool recorder_await_launch(struct recorder *recorder, pid_t pid, const char *program_path,
			   struct failure *failure)
{
	int fd = program_path ? open(program_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	struct followed_process *process;
	struct py_binary binary;

	py_binary_identify_file(&recorder->binaries, fd, &binary);

	bool needs_probes = recorder->tracer && !recorder->tracer->options.uses_hook &&
			    binary.verdict == PY_SUPPORTED;
	bool ready = (binary.verdict != PY_REFUSED ||
		      fail(failure, "%s is %s", program_path, binary.refusal)) &&
		     (!needs_probes ||
		      function_probes_check_binary(&binary, "the command runs", failure)) &&
		     adopt(recorder, pid, true, &process, failure) &&
		     (process || explain_not_adopted(recorder, pid, failure));

	if (ready && binary.has_gc_probes)
		process_attach_gc_probes(recorder, process, fd, true);
	if (ready && needs_probes && !probe_feed_attach(recorder, process, &binary, fd))
		ready = fail(failure, "%s", recorder->tracer->refusal.text);
	if (fd >= 0)
		close(fd);
	return ready;
}

bool recorder_attach_hook(struct recorder *recorder, const struct hook_folder *folder,
			  struct failure *failure)
{
	const struct tracer *tracer = recorder->tracer;
	unsigned options = tracer->clock.uses_ticks * HOOK_USES_TICKS |
			   tracer->options.traces_builtins * HOOK_TRACES_BUILTINS |
			   tracer->options.starts_paused * HOOK_STARTS_PAUSED |
			   (tracer->tasks != NULL) * HOOK_FOLLOWS_TASKS;

	return hook_folder_write_script(folder, tracer->session_id, options, failure) &&
	       probe_attach_hook(recorder->probe, folder->library_fd, failure);
}

void recorder_begin(struct recorder *recorder)
{
	if (recorder->tracer)
		recorder->tracer->has_begun = true;
}
