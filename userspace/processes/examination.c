/*
 * Finds a followed process's interpreter, and tells BPF where it is. A process is examined through
 * /proc when its image changes, or when it maps more code while no interpreter has been found. A
 * pid can be reused during that, so the result counts only if the slot is still live and has the
 * same image afterwards.
 *
 * Where BPF has found the interpreter itself, a long recording only opens the process's memory, and
 * only once it has something to read there. Most brief processes end before that.
 */
#include "processes/internal.h"

#include <string.h>

/* A program with a JIT of its own changes its mappings all the time. */
#define EXAMINATIONS_PER_TICK 16
/* BPF finds a known interpreter at the process's first sample or wait. */
#define RECOGNITION_MAX_NS (200 * NS_PER_MS)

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
	process_set_python(tracker, process, &interpreter->binary);
	process_renew_gc_probes(tracker, process);
}

/* One that was found before the adoption counts if its memory is still there, and so the same. */
static enum interpreter_search find_interpreter(struct process_tracker *tracker,
						struct followed_process *process,
						struct failure *failure)
{
	struct interpreter *found = tracker->found;

	if (!found || found->pid != process->pid || found->memory.fd < 0 ||
	    !interpreter_is_alive(found))
		return interpreter_find(process->pid, &tracker->env->binaries,
					&process->interpreter, failure);
	process->interpreter = found;
	tracker->found = NULL;
	return INTERPRETER_FOUND;
}

static void begin_examination(struct followed_process *process)
{
	process->image_id = process->named_image_id;
	process->code_pages = read_once(process->slot->seen_code_pages);
	process->examination_cnt++;
	interpreter_free(process->interpreter);
	process->interpreter = NULL;
}

/* Takes the command over. Returns false if the number may have meant another program meanwhile. */
static bool end_examination(struct followed_process *process, char *command)
{
	if (read_once(process->slot->live_thread_cnt) &&
	    read_once(process->slot->image_id) == process->image_id) {
		process_set_command(process, command);
		return true;
	}
	interpreter_free(process->interpreter);
	process->interpreter = NULL;
	free(command);
	return false;
}

void process_examine(struct process_tracker *tracker, struct followed_process *process)
{
	struct process_slot *slot = process->slot;
	uint64_t executable_id = read_once(slot->executable_id);
	struct failure failure;

	begin_examination(process);

	enum interpreter_search result = find_interpreter(tracker, process, &failure);

	if (!end_examination(process, proc_command_line(process->pid)))
		return;
	if (!tracker->env->is_trace)
		process_read_labels(tracker, process);
	process->known_not_python = result == INTERPRETER_ABSENT;
	executables_note_result(tracker, executable_id, result);
	if (result == INTERPRETER_FOUND) {
		executables_note_interpreter(tracker, executable_id, process->interpreter);
		slot->header_digest = process->interpreter->place.header_digest;
		take_interpreter(tracker, process);
	}
	/* A known program has met another libpython. */
	if (result == INTERPRETER_REFUSED && slot->runs_known_python)
		process->python[0] = '\0';
	if (result == INTERPRETER_ABSENT || result == INTERPRETER_REFUSED)
		slot->runtime.image_id = 0;
	if (result == INTERPRETER_ABSENT)
		slot->python_verdict = ++process->examined_in_tick_cnt < EXAMINATIONS_PER_TICK
					       ? VERDICT_NOT_PYTHON
					       : VERDICT_NOT_PYTHON_UNTIL_TICK;
	else if (result == INTERPRETER_REFUSED || result == INTERPRETER_FORBIDDEN)
		health_note_unread(tracker, process->pid, failure.text);
}

/* Returns whether that has settled it. */
static bool open_what_bpf_found(struct process_tracker *tracker, struct followed_process *process)
{
	const struct process_slot *slot = process->slot;
	const struct py_binary *binary =
		process_is_understood(process) && read_once(slot->header_digest)
			? executables_binary_of(tracker, slot)
			: NULL;
	struct interpreter *interpreter =
		binary ? interpreter_open(process->pid, binary, &slot->runtime) : NULL;

	if (!interpreter)
		return false;
	begin_examination(process);
	process->interpreter = interpreter;
	if (!end_examination(process, NULL))
		return true;
	if (process->labelled_image_id != process->image_id)
		process_read_labels(tracker, process);
	process->known_not_python = false;
	take_interpreter(tracker, process);
	return true;
}

static bool needs_examining(const struct followed_process *process)
{
	const struct process_slot *slot = process->slot;

	if (process->ending)
		return false;
	if (process->named_image_id != process->image_id)
		return true;
	if (process->interpreter || slot->python_verdict == VERDICT_NOT_PYTHON_UNTIL_TICK)
		return false;
	return read_once(slot->seen_code_pages) != process->code_pages ||
	       (process->known_not_python && process_is_understood(process));
}

/* Threads have names to read, and a busy process its settings. */
static bool can_wait(const struct process_tracker *tracker, const struct followed_process *process)
{
	const struct process_slot *slot = process->slot;

	if (!tracker->env->shared.settings.is_patient ||
	    process->labelled_image_id != process->named_image_id)
		return false;
	if (!process_is_understood(process))
		return slot->runs_known_python &&
		       tracker->env->last_look_ns < read_once(slot->exec_ns) + RECOGNITION_MAX_NS;
	return *process->python && !tracker->needs_all && read_once(slot->live_thread_cnt) == 1 &&
	       process->sample_cnt < BUSY_SAMPLE_CNT;
}

void process_examine_if_due(struct process_tracker *tracker, struct followed_process *process)
{
	const struct process_slot *slot = process->slot;
	bool is_adopted_now = tracker->found && tracker->found->pid == process->pid;

	if (!needs_examining(process))
		return;
	process->was_put_off = false;
	if (!is_adopted_now && can_wait(tracker, process))
		return;
	if (tracker->env->runs_for_long && !tracker->env->shared.settings.native_parts &&
	    !is_adopted_now && open_what_bpf_found(tracker, process))
		return;

	bool is_new_program = tracker->env->is_hurried && !slot->runs_known_python &&
			      executables_may_be_python(tracker, read_once(slot->executable_id));
	bool is_budgeted = (slot->parent_id || slot->runs_known_python) && !is_new_program;
	uint64_t settled_ns = read_once(slot->exec_ns) + EXEC_SETTLING_NS;

	/* No sample need ever show that the dynamic linker has mapped libpython since. */
	if (is_new_program && tracker->env->runs_for_long &&
	    tracker->env->last_look_ns < settled_ns) {
		env_hurry_at(tracker->env, settled_ns);
		return;
	}
	process->was_put_off =
		is_budgeted && !budget_allows(tracker, process->first_seen_ns,
					      process->sample_cnt >= BUSY_SAMPLE_CNT);
	if (process->was_put_off)
		return;

	uint64_t start_cpu_ns = thread_cpu_ns();

	process_examine(tracker, process);
	if (is_budgeted)
		budget_charge(tracker, start_cpu_ns);
}
