/*
 * Follows processes through fork, exec and exit, and tells BPF where each one's interpreter is. BPF
 * gives each process a slot, and each program that it runs an image id. A process is examined
 * through /proc when its image changes, or when it maps more code while no interpreter has been
 * found. A pid can be reused during that, so the result counts only if the slot is still live and
 * has the same image afterwards.
 */
#include "processes/internal.h"

#include "target/proc.h"
#include "util/text.h"

/* A program with a JIT of its own changes its mappings all the time. */
#define EXAMINATIONS_PER_TICK 16

static void set_command(struct followed_process *process, char *command)
{
	if (!command)
		return;
	free(process->command);
	process->command = command;
}

static void take_interpreter(struct process_tracker *tracker, struct followed_process *process)
{
	struct interpreter *interpreter = process->interpreter;
	struct process_slot *slot = process->slot;

	/*
	 * The id goes last: it is what makes the rest valid. A forked or adopted process has it all
	 * already, unless an exec fell into the adoption.
	 */
	slot->python_verdict = VERDICT_OPEN;
	if (read_once(slot->runtime.image_id) != process->image_id ||
	    slot->runtime.runtime_addr != interpreter->runtime.runtime_addr) {
		slot->runtime = interpreter->runtime;
		__atomic_store_n(&slot->runtime.image_id, process->image_id, __ATOMIC_RELEASE);
	}
	interpreter->runtime.image_id = process->image_id;
	memcpy(process->python, interpreter->binary.version, sizeof(process->python));
	tracker->table->saw_python = true;
	process_renew_gc_probes(tracker, process);
}

void process_read_labels(struct process_tracker *tracker, struct followed_process *process)
{
	struct cgroups cgroups = cgroups_read(process->pid);
	const char *cgroup = cgroups_main_path(&cgroups);
	const struct scope *scope = tracker->env->scope;
	bool has_left_scope = scope && !scope_has_cgroups(scope, &cgroups);
	struct labels labels = { 0 };

	/* A forked worker may have written its title over its environment, so it keeps its
	 * parent's. */
	if (cgroup && (process->labelled_image_id != process->image_id ||
		       strcmp(cgroup, process->labels.values[FOUND_CGROUP] ?: "") != 0))
		labels_read(&labels, process->pid, &cgroups, process->command);
	/* If it has ended, the number may have meant another process. */
	if (cgroup && read_once(process->slot->live_thread_cnt)) {
		tracker->table->needs_cut |= has_left_scope != process->has_left_scope;
		process->has_left_scope = has_left_scope;
		if (labels.values[FOUND_CGROUP] && !has_left_scope) {
			labels_free(&process->labels);
			labels_copy(&process->labels, &labels);
			process->labelled_image_id = process->image_id;
		}
	}
	labels_free(&labels);
	cgroups_free(&cgroups);
}

/* One that was found before the adoption counts if its memory is still there, and so the same. */
static enum interpreter_search find_interpreter(struct process_tracker *tracker,
						struct followed_process *process,
						struct failure *failure)
{
	struct interpreter *found = tracker->found;
	char byte;

	if (!found || found->pid != process->pid || found->memory.fd < 0 ||
	    !memory_read(&found->memory.reader, &byte, sizeof(byte), found->runtime.runtime_addr))
		return interpreter_find(process->pid, &tracker->env->binaries,
					&process->interpreter, failure);
	process->interpreter = found;
	tracker->found = NULL;
	return INTERPRETER_FOUND;
}

static void examine(struct process_tracker *tracker, struct followed_process *process)
{
	struct process_slot *slot = process->slot;
	struct failure failure;

	process->image_id = read_once(slot->image_id);
	process->code_pages = read_once(slot->seen_code_pages);
	process->examination_cnt++;
	interpreter_free(process->interpreter);

	enum interpreter_search result = find_interpreter(tracker, process, &failure);
	char *command = proc_command_line(process->pid);

	/* If it ended or changed meanwhile, the number may have meant another program. */
	if (!read_once(slot->live_thread_cnt) || read_once(slot->image_id) != process->image_id) {
		interpreter_free(process->interpreter);
		process->interpreter = NULL;
		free(command);
		return;
	}
	set_command(process, command);
	if (!tracker->env->is_trace)
		process_read_labels(tracker, process);
	process->known_not_python = result == INTERPRETER_ABSENT;
	if (result == INTERPRETER_FOUND)
		take_interpreter(tracker, process);
	if (result == INTERPRETER_ABSENT || result == INTERPRETER_REFUSED)
		slot->runtime.image_id = 0;
	if (result == INTERPRETER_ABSENT)
		slot->python_verdict = ++process->examined_in_tick_cnt < EXAMINATIONS_PER_TICK
					       ? VERDICT_NOT_PYTHON
					       : VERDICT_NOT_PYTHON_UNTIL_TICK;
	else if (result == INTERPRETER_REFUSED || result == INTERPRETER_FORBIDDEN)
		health_note_unread(tracker, process->pid, failure.text);
}

static struct followed_process *follow(struct process_tracker *tracker, struct process_slot *slot)
{
	struct followed_process *process = alloc_zeroed(1, sizeof(*process));
	const struct followed_process *parent = process_by_id(tracker->table, slot->parent_id);

	process->id = slot->id;
	process->slot = slot;
	process->pid = (pid_t)slot->pid;
	process->start_time_ns = slot->start_time_ns;
	process->first_seen_ns = monotonic_ns();
	memcpy(process->comm, slot->comm, COMM_SZ);
	if (parent) {
		labels_copy(&process->labels, &parent->labels);
		process->labelled_image_id = slot->id;
		process->cgroups_id = parent->cgroups_id;
		process->has_left_scope = parent->has_left_scope;
		process->outside_since_ns = parent->outside_since_ns;
	}
	/* In case it is gone before it can be examined. A process's first image has its own id. */
	if (parent && read_once(slot->image_id) == slot->id) {
		process->command = parent->command ? alloc_string(parent->command) : NULL;
		memcpy(process->python, parent->python, sizeof(process->python));
		process->gc_source = *parent->python ? GC_SOURCE_MEMORY : GC_SOURCE_NONE;
	}
	vec_push(&tracker->table->processes, process);
	table_intern(&tracker->table->process_ids, &process->id);
	tracker->table->live_process_cnt++;
	return process;
}

static void note_exec(struct followed_process *process)
{
	const struct process_slot *slot = process->slot;

	memcpy(process->comm, slot->comm, COMM_SZ);
	set_command(process, text_from_bytes(slot->comm, strnlen(slot->comm, COMM_SZ)));
	/* A child that forked only to run another program was never Python of its own. */
	if (slot->parent_id && !process->gc_attachment &&
	    monotonic_ns() - process->first_seen_ns < GC_PROBES_CHILD_AGE_NS) {
		process->python[0] = '\0';
		process->gc_source = GC_SOURCE_NONE;
	}
}

static bool needs_examining(const struct followed_process *process, uint64_t image_id)
{
	const struct process_slot *slot = process->slot;

	return !process->ending &&
	       (image_id != process->image_id ||
		(!process->interpreter && slot->python_verdict != VERDICT_NOT_PYTHON_UNTIL_TICK &&
		 read_once(slot->seen_code_pages) != process->code_pages));
}

void processes_update(struct process_tracker *tracker)
{
	for (uint32_t i = 0; i < probe_process_slot_cnt(tracker->env->probe); i++) {
		struct process_slot *slot = &tracker->env->shared.processes[i];

		if (!__atomic_load_n(&slot->id, __ATOMIC_ACQUIRE))
			continue;
		if (!tracker->table->process_in_slot[i])
			tracker->table->process_in_slot[i] = follow(tracker, slot);

		struct followed_process *process = tracker->table->process_in_slot[i];
		uint64_t image_id = read_once(slot->image_id);

		process->ending = !read_once(slot->live_thread_cnt);
		if (read_once(slot->awaits_exec))
			continue;
		if (image_id != process->image_id && image_id != slot->id)
			note_exec(process);
		if (!needs_examining(process, image_id))
			continue;
		/* One that was adopted has been paid for. */
		process->was_put_off =
			slot->parent_id && !budget_allows(tracker, process->first_seen_ns,
							  process->sample_cnt >= BUSY_SAMPLE_CNT);
		if (process->was_put_off)
			continue;

		uint64_t start_cpu_ns = thread_cpu_ns();

		examine(tracker, process);
		if (slot->parent_id)
			budget_charge(tracker, start_cpu_ns);
	}
	threads_update(tracker);
}

bool processes_adopt(struct process_tracker *tracker, pid_t pid, struct interpreter *interpreter,
		     bool awaits_exec, struct followed_process **out, struct failure *failure)
{
	env_start(tracker->env);

	bool adopted =
		probe_adopt(tracker->env->probe, pid, interpreter ? &interpreter->runtime : NULL,
			    awaits_exec, failure);
	uint32_t index = tracker->env->shared.control->adopt_process_index;

	tracker->found = interpreter;
	processes_update(tracker);
	interpreter_free(tracker->found);
	tracker->found = NULL;
	*out = index == NO_SLOT ? NULL : tracker->table->process_in_slot[index];
	return adopted;
}

void process_keep_last_name(struct followed_process *process)
{
	if (!process->command)
		note_exec(process);
}

/* By now, threads_update() has seen every thread of a process that is ending. */
void process_retire(struct process_tracker *tracker, struct followed_process *process)
{
	uint32_t index = process->slot - tracker->env->shared.processes;

	/* BPF can read a forked child without help. */
	tracker->discovery.missed_cnt += process->was_put_off && !*process->python;
	process_detach_gc_probes(tracker, process);
	interpreter_free(process->interpreter);
	process->interpreter = NULL;
	process->slot = NULL;
	tracker->table->process_in_slot[index] = NULL;
	tracker->table->live_process_cnt--;
	probe_free_process_slot(tracker->env->probe, index);
}

static void note_jit(struct process_tracker *tracker, const struct interpreter *interpreter)
{
	/* A trace has no lines. */
	if (!tracker->env->is_trace && interpreter_jit_is_on(interpreter))
		notes_add(tracker->env->notes, JIT_LINES_NOTE);
}

static void allow_examinations(struct followed_process *process)
{
	process->examined_in_tick_cnt = 0;
	/* Unless an exec has just opened the question again. */
	__sync_val_compare_and_swap(&process->slot->python_verdict, VERDICT_NOT_PYTHON_UNTIL_TICK,
				    VERDICT_NOT_PYTHON);
}

static void count_samples(struct process_tracker *tracker)
{
	vec_for_each(process, &tracker->table->processes) {
		(*process)->earlier_sample_cnt = (*process)->sample_cnt;
		(*process)->sample_cnt = 0;
	}
	for_each_live_thread(thread, tracker->table)
		thread->process->sample_cnt += read_once(thread->slot->sample_cnt);
}

void processes_tick(struct process_tracker *tracker, uint32_t function_cnt)
{
	bool has_new_functions = function_cnt != tracker->function_cnt_at_roots;

	tracker->function_cnt_at_roots = function_cnt;
	count_samples(tracker);
	for_each_live_process(process, tracker->table) {
		const struct interpreter *interpreter = process_interpreter(process);

		allow_examinations(process);
		if (!interpreter)
			continue;
		/* A forked child's sys.path is nearly always its parent's. */
		process->wants_settings |= has_new_functions && process->is_target;
		if (process->sample_cnt != process->earlier_sample_cnt)
			note_jit(tracker, interpreter);
		process_tend_gc_probes(tracker, process);
	}
}

/* A long recording needs them only for its profiles, and most of its processes stand still. */
static bool wants_settings(const struct process_tracker *tracker,
			   const struct followed_process *process, bool closes_window)
{
	if (!tracker->env->runs_for_long)
		return process->wants_settings;
	if (!process->sample_cnt_at_settings)
		return closes_window || process->sample_cnt >= BUSY_SAMPLE_CNT;
	return closes_window &&
	       process->sample_cnt >= process->sample_cnt_at_settings + BUSY_SAMPLE_CNT;
}

void processes_learn_settings(struct process_tracker *tracker, bool closes_window)
{
	for_each_live_process(process, tracker->table) {
		struct interpreter *interpreter = process_interpreter(process);

		if (!interpreter || !wants_settings(tracker, process, closes_window))
			continue;
		process->wants_settings = false;
		process->sample_cnt_at_settings = process->sample_cnt + 1;
		process_memory_glance(&interpreter->memory, tracker->env->glance);
		import_roots_learn(&tracker->table->roots, interpreter);
		process_memory_glance(&interpreter->memory, NULL);
		note_jit(tracker, interpreter);
	}
}

void processes_cut(struct process_tracker *tracker, uint64_t cut_ns)
{
	programs_cut(tracker);
	vec_for_each(process, &tracker->table->processes)
		(*process)->outside_since_ns =
			(*process)->has_left_scope ? (*process)->outside_since_ns ?: cut_ns : 0;
	tracker->table->needs_cut = false;
}
