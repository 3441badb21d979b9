/* Gives a process its labels, and notices when it leaves the scope or comes back. */
#include "processes/internal.h"

#include "cpython/launch_settings.h"

#include <string.h>

static void set_scope(struct process_tracker *tracker, struct followed_process *process,
		      bool is_inside)
{
	tracker->table->needs_cut |= is_inside == process->has_left_scope;
	process->has_left_scope = !is_inside;
}

void process_label_from_exec(struct process_tracker *tracker, struct followed_process *process,
			     struct proc_words environment)
{
	uint64_t cgroups_id = read_once(process->slot->cgroups_id);
	const struct known_cgroups *known = known_cgroups_find(tracker, cgroups_id, process->pid);

	/* Without its cgroups, a child does better with its parent's labels. */
	if (!known && process->labels.values[FOUND_CGROUP])
		return;
	if (known) {
		set_scope(tracker, process, known->is_inside);
		process->cgroups_id = cgroups_id;
	}
	if (process->has_left_scope)
		return;
	labels_find(&process->labels, process->pid,
		    known ? &known->cgroups : &(struct cgroups){ 0 }, process->command,
		    environment);
	if (known && environment.bytes)
		process->labelled_image_id = process->named_image_id;
}

static void find_labels(struct labels *labels, const struct followed_process *process,
			const struct cgroups *cgroups)
{
	const struct interpreter *interpreter = process->interpreter;
	struct proc_words environment = py_read_environment(process->pid, interpreter);
	char *original = interpreter && !labels_command_runs_python(process->command)
				 ? py_read_original_command(interpreter)
				 : NULL;

	labels_find(labels, process->pid, cgroups, original ?: process->command, environment);
	free(original);
	free(environment.bytes);
}

void process_read_labels(struct process_tracker *tracker, struct followed_process *process)
{
	uint64_t cgroups_id = read_once(process->slot->cgroups_id);
	struct cgroups cgroups = cgroups_read(process->pid);
	const char *cgroup = cgroups_main_path(&cgroups);
	const struct scope *scope = tracker->env->scope;
	struct labels labels = { 0 };

	process->cgroups_id = cgroups_id;
	/* A forked worker keeps its parent's. */
	if (cgroup && (process->labelled_image_id != process->named_image_id ||
		       strcmp(cgroup, process->labels.values[FOUND_CGROUP] ?: "") != 0))
		find_labels(&labels, process, &cgroups);
	/* If it has ended, the number may have meant another process. */
	if (cgroup && read_once(process->slot->live_thread_cnt)) {
		set_scope(tracker, process, !scope || scope_has_cgroups(scope, &cgroups));
		if (labels.values[FOUND_CGROUP] && !process->has_left_scope) {
			labels_free(&process->labels);
			labels_copy(&process->labels, &labels);
			process->labelled_image_id = process->named_image_id;
		}
	}
	labels_free(&labels);
	cgroups_free(&cgroups);
}
