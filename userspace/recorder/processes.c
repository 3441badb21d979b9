/* Follows processes through fork, exec and exit, and tells BPF where each one's interpreter is. */
#include "recorder/tracer.h"

#include "recorder/alarms.h"
#include "target/proc.h"
#include "util/duration.h"
#include "util/text.h"

/* A program with a JIT of its own changes its mappings all the time. */
#define EXAMINATIONS_PER_TICK 16

struct interpreter *process_interpreter(const struct followed_process *process)
{
	return process && process->slot && process->image_id == read_once(process->slot->image_id)
		       ? process->interpreter
		       : NULL;
}

static void set_command(struct followed_process *process, char *command)
{
	if (!command)
		return;
	free(process->command);
	process->command = command;
}

static void take_interpreter(struct recorder *recorder, struct followed_process *process)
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
	recorder->saw_python = true;
	tasks_enter(recorder, process);
	process_renew_gc_probes(recorder, process);
}

void process_read_labels(struct recorder *recorder, struct followed_process *process)
{
	struct cgroups cgroups = cgroups_read(process->pid);
	const char *cgroup = cgroups_main_path(&cgroups);
	const struct scope *scope = recorder->options.scope;
	bool has_left_scope = scope && !scope_has_cgroups(scope, &cgroups);
	struct labels labels = { 0 };

	/* A forked worker may have written its title over its environment, so it keeps its
	 * parent's. */
	if (cgroup && (process->labelled_image_id != process->image_id ||
		       strcmp(cgroup, process->labels.values[FOUND_CGROUP] ?: "") != 0))
		labels_read(&labels, process->pid, &cgroups, process->command);
	/* If it has ended, the number may have meant another process. */
	if (cgroup && read_once(process->slot->live_thread_cnt)) {
		recorder->needs_cut |= has_left_scope != process->has_left_scope;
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
static enum interpreter_search find_interpreter(struct recorder *recorder,
						struct followed_process *process,
						struct failure *failure)
{
	struct interpreter *found = recorder->discovery.found;
	char byte;

	if (!found || found->pid != process->pid || found->memory.fd < 0 ||
	    !memory_read(&found->memory.reader, &byte, sizeof(byte), found->runtime.runtime_addr))
		return interpreter_find(process->pid, &recorder->binaries, &process->interpreter,
					failure);
	process->interpreter = found;
	recorder->discovery.found = NULL;
	return INTERPRETER_FOUND;
}

static void examine(struct recorder *recorder, struct followed_process *process)
{
	struct process_slot *slot = process->slot;
	struct failure failure;

	process->image_id = read_once(slot->image_id);
	process->code_pages = read_once(slot->seen_code_pages);
	tasks_forget(process);
	interpreter_free(process->interpreter);

	enum interpreter_search result = find_interpreter(recorder, process, &failure);
	char *command = proc_command_line(process->pid);

	/* If it ended or changed meanwhile, the number may have meant another program. */
	if (!read_once(slot->live_thread_cnt) || read_once(slot->image_id) != process->image_id) {
		interpreter_free(process->interpreter);
		process->interpreter = NULL;
		free(command);
		return;
	}
	set_command(process, command);
	if (!recorder->tracer)
		process_read_labels(recorder, process);
	process->known_not_python = result == INTERPRETER_ABSENT;
	if (result == INTERPRETER_FOUND)
		take_interpreter(recorder, process);
	if (result == INTERPRETER_ABSENT || result == INTERPRETER_REFUSED)
		slot->runtime.image_id = 0;
	if (result == INTERPRETER_ABSENT)
		slot->python_verdict = ++process->examined_in_tick_cnt < EXAMINATIONS_PER_TICK
					       ? VERDICT_NOT_PYTHON
					       : VERDICT_NOT_PYTHON_UNTIL_TICK;
	else if (result == INTERPRETER_REFUSED || result == INTERPRETER_FORBIDDEN)
		health_note_unread(recorder, process->pid, failure.text);
}

static struct followed_process *find_live_process(const struct recorder *recorder, uint64_t id)
{
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		if (recorder->process_in_slot[i] && recorder->process_in_slot[i]->id == id)
			return recorder->process_in_slot[i];
	}
	return NULL;
}

struct followed_process *processes_find(const struct recorder *recorder, pid_t pid)
{
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		struct followed_process *process = recorder->process_in_slot[i];

		if (process && process->pid == pid && read_once(process->slot->live_thread_cnt))
			return process;
	}
	return NULL;
}

static struct followed_process *follow(struct recorder *recorder, struct process_slot *slot)
{
	struct followed_process *process = alloc_zeroed(1, sizeof(*process));
	const struct followed_process *parent = find_live_process(recorder, slot->parent_id);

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
		if (parent->code_map.image_id == read_once(parent->slot->image_id) &&
		    parent->code_map.load_cnt <= read_once(slot->code.load_cnt))
			code_map_copy(&process->code_map, &parent->code_map, slot->id);
		process->command = parent->command ? alloc_string(parent->command) : NULL;
		memcpy(process->python, parent->python, sizeof(process->python));
		process->gc_source = *parent->python ? GC_SOURCE_MEMORY : GC_SOURCE_NONE;
	}
	vec_push(&recorder->processes, process);
	recorder->live_process_cnt++;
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

void processes_update(struct recorder *recorder)
{
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		struct process_slot *slot = &recorder->shared.processes[i];

		if (!__atomic_load_n(&slot->id, __ATOMIC_ACQUIRE))
			continue;
		if (!recorder->process_in_slot[i])
			recorder->process_in_slot[i] = follow(recorder, slot);

		struct followed_process *process = recorder->process_in_slot[i];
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
			slot->parent_id &&
			!discovery_may_examine(recorder, process->first_seen_ns,
					       process->sample_cnt >= BUSY_SAMPLE_CNT);
		if (process->was_put_off)
			continue;

		uint64_t start_cpu_ns = thread_cpu_ns();

		examine(recorder, process);
		if (slot->parent_id)
			discovery_charge(recorder, start_cpu_ns);
	}
}

/* Comes after threads_update(), which has by then seen every thread of a process that is ending. */
void processes_retire_ended(struct recorder *recorder)
{
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		struct followed_process *process = recorder->process_in_slot[i];

		if (!process || !process->ending)
			continue;
		if (!process->command)
			note_exec(process);
		/* BPF can read a forked child without help. */
		recorder->discovery.missed_cnt += process->was_put_off && !*process->python;
		if (recorder->tracer)
			tracer_leave_image(recorder, process);
		if (recorder->alarms)
			alarms_note_exit(recorder, process);
		process_detach_probes(recorder, process);
		interpreter_free(process->interpreter);
		process->interpreter = NULL;
		code_map_clear(&process->code_map);
		process->slot = NULL;
		recorder->process_in_slot[i] = NULL;
		recorder->live_process_cnt--;
		probe_free_process_slot(recorder->probe, i);
	}
}

static void note_jit(struct recorder *recorder, const struct interpreter *interpreter)
{
	/* A trace has no lines. */
	if (!recorder->tracer && interpreter_jit_is_on(interpreter))
		recorder_note(recorder, JIT_LINES_NOTE);
}

static void allow_examinations(struct followed_process *process)
{
	process->examined_in_tick_cnt = 0;
	/* Unless an exec has just opened the question again. */
	__sync_val_compare_and_swap(&process->slot->python_verdict, VERDICT_NOT_PYTHON_UNTIL_TICK,
				    VERDICT_NOT_PYTHON);
}

static void count_samples(struct recorder *recorder)
{
	vec_for_each(process, &recorder->processes) {
		(*process)->earlier_sample_cnt = (*process)->sample_cnt;
		(*process)->sample_cnt = 0;
	}
	for (uint32_t i = 0; i < probe_thread_slot_cnt(recorder->probe); i++) {
		struct followed_thread *thread = recorder->thread_in_slot[i];

		if (thread)
			thread->process->sample_cnt += read_once(thread->slot->sample_cnt);
	}
}

void processes_tick(struct recorder *recorder)
{
	bool has_new_functions =
		recorder->catalog.functions.count != recorder->function_cnt_at_roots;

	recorder->function_cnt_at_roots = recorder->catalog.functions.count;
	count_samples(recorder);
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		struct followed_process *process = recorder->process_in_slot[i];
		const struct interpreter *interpreter = process_interpreter(process);

		if (process && process->slot)
			allow_examinations(process);
		if (!interpreter)
			continue;
		/* A forked child's sys.path is nearly always its parent's. */
		process->wants_settings |= has_new_functions && process->is_target;
		if (process->sample_cnt != process->earlier_sample_cnt)
			note_jit(recorder, interpreter);
		process_tend_gc_probes(recorder, process);
	}
}

/* A long recording needs them only for its profiles, and most of its processes stand still. */
static bool wants_settings(const struct recorder *recorder, const struct followed_process *process,
			   bool closes_window)
{
	if (!recorder->options.runs_for_long)
		return process->wants_settings;
	if (!process->sample_cnt_at_settings)
		return closes_window || process->sample_cnt >= BUSY_SAMPLE_CNT;
	return closes_window &&
	       process->sample_cnt >= process->sample_cnt_at_settings + BUSY_SAMPLE_CNT;
}

void processes_learn_settings(struct recorder *recorder, bool closes_window)
{
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		struct followed_process *process = recorder->process_in_slot[i];
		struct interpreter *interpreter = process_interpreter(process);

		if (!interpreter || !wants_settings(recorder, process, closes_window))
			continue;
		process->wants_settings = false;
		process->sample_cnt_at_settings = process->sample_cnt + 1;
		process_memory_glance(&interpreter->memory, recorder->glance);
		import_roots_learn(&recorder->roots, interpreter);
		process_memory_glance(&interpreter->memory, NULL);
		note_jit(recorder, interpreter);
	}
}

void process_free(struct recorder *recorder, struct followed_process *process)
{
	process_detach_probes(recorder, process);
	interpreter_free(process->interpreter);
	tasks_forget(process);
	labels_free(&process->labels);
	code_map_clear(&process->code_map);
	free(process->cpu_watches);
	free(process->command);
	free(process);
}
