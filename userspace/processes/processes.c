/*
 * Follows processes through fork, exec and exit. BPF gives each process a slot, and each program
 * that it runs an image id. In a long recording a process can do all three between two looks, so it
 * is named from what it inherited and from what BPF sent, and only then examined.
 */
#include "processes/internal.h"

#include "util/text.h"

/* How many programs that it has not met before may hurry the recorder in each tick. */
#define LEARNING_ALLOWANCE 16

static void take_comm(struct followed_process *process)
{
	const struct process_slot *slot = process->slot;

	memcpy(process->comm, slot->comm, COMM_SZ);
	process_set_command(process, text_from_bytes(slot->comm, strnlen(slot->comm, COMM_SZ)));
}

/* Once for each image but a forked child's first. */
static void name_image(struct process_tracker *tracker, struct followed_process *process)
{
	const struct process_slot *slot = process->slot;
	uint64_t image_id = __atomic_load_n(&slot->image_id, __ATOMIC_ACQUIRE);

	if (image_id == process->named_image_id || read_once(slot->awaits_exec))
		return;
	process->named_image_id = image_id;
	take_comm(process);
	/* A child that forked only to run another program was never Python of its own. */
	if (slot->parent_id && !process->gc_attachment &&
	    read_once(slot->exec_ns) - slot->start_time_ns < GC_PROBES_CHILD_AGE_NS) {
		process->python[0] = '\0';
		process->gc_source = GC_SOURCE_NONE;
	}
	if (!slot->runs_known_python)
		return;

	struct exec_description description = descriptions_claim(tracker, image_id);
	const struct py_binary *binary = executables_binary_of(tracker, slot);

	if (binary) {
		process_set_python(tracker, process, binary);
		process->gc_source = process->gc_source ?: GC_SOURCE_MEMORY;
	}
	process_set_command(process, description_command(&description));
	process_label_from_exec(tracker, process, description_environment(&description));
	free(description.bytes);
}

static void inherit(struct followed_process *process, const struct followed_process *parent)
{
	labels_copy(&process->labels, &parent->labels);
	process->labelled_image_id = process->id;
	process->cgroups_id = parent->cgroups_id;
	process->has_left_scope = parent->has_left_scope;
	process->outside_since_ns = parent->outside_since_ns;
	process->command = parent->command ? alloc_string(parent->command) : NULL;
	memcpy(process->python, parent->python, sizeof(process->python));
	process->gc_source = *parent->python ? GC_SOURCE_MEMORY : GC_SOURCE_NONE;
}

static struct followed_process *follow(struct process_tracker *tracker, struct process_slot *slot)
{
	struct followed_process *process = alloc_zeroed(1, sizeof(*process));
	struct followed_process *parent =
		slot->parent_id ? process_by_id(tracker->table, slot->parent_id) : NULL;

	process->id = slot->id;
	process->ancestor_id = parent ? parent->ancestor_id : slot->id;
	process->slot = slot;
	process->pid = (pid_t)slot->pid;
	process->start_time_ns = slot->start_time_ns;
	process->first_seen_ns = monotonic_ns();
	memcpy(process->comm, slot->comm, COMM_SZ);
	if (parent && read_once(parent->slot->image_id) == slot->parent_image_id)
		name_image(tracker, parent);
	if (parent)
		inherit(process, parent);
	/* A process's first image has its own id. */
	if (slot->parent_id)
		process->named_image_id = slot->id;
	vec_push(&tracker->table->processes, process);
	table_intern(&tracker->table->process_ids, &process->id);
	tracker->table->live_process_cnt++;
	return process;
}

static int by_id(const void *left, const void *right)
{
	const struct process_slot *const *a = left, *const *b = right;

	return compare_numbers((*a)->id, (*b)->id);
}

/* Parents come before their children. */
static void follow_new(struct process_tracker *tracker)
{
	struct process_slot *slots = tracker->env->shared.processes;
	VEC(struct process_slot *) new_slots = { 0 };

	for (uint32_t i = 0, count = probe_process_slot_cnt(tracker->env->probe); i < count; i++) {
		if (!tracker->table->process_in_slot[i] &&
		    __atomic_load_n(&slots[i].id, __ATOMIC_ACQUIRE))
			vec_push(&new_slots, &slots[i]);
	}
	vec_sort(&new_slots, by_id);
	vec_for_each(slot, &new_slots)
		tracker->table->process_in_slot[*slot - slots] = follow(tracker, *slot);
	free(new_slots.items);
}

void processes_update(struct process_tracker *tracker)
{
	descriptions_read(tracker);
	follow_new(tracker);
	for_each_live_process(process, tracker->table) {
		const struct process_slot *slot = process->slot;

		process->ending = !read_once(slot->live_thread_cnt);
		if (read_once(slot->awaits_exec))
			continue;
		name_image(tracker, process);
		process_examine_if_due(tracker, process);
		if (tracker->env->scope && !process->ending && !process->was_put_off &&
		    process->cgroups_id != read_once(slot->cgroups_id))
			process_read_labels(tracker, process);
	}
	threads_update(tracker);
}

void processes_open(struct process_tracker *tracker, uint64_t image_id)
{
	tracker->needs_all = true;
	for_each_live_process(process, tracker->table) {
		if (!read_once(process->slot->awaits_exec) &&
		    (!image_id || image_id == process->named_image_id))
			process_examine_if_due(tracker, process);
	}
	tracker->needs_all = false;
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
		take_comm(process);
}

/* By now, threads_update() has seen every thread of a process that is ending. */
void process_retire(struct process_tracker *tracker, struct followed_process *process)
{
	uint32_t index = process->slot - tracker->env->shared.processes;

	/* BPF can read a forked child or a known Python without help. */
	tracker->discovery.missed_cnt +=
		process->was_put_off && !*process->python &&
		executables_may_be_python(tracker, process->slot->executable_id);
	process_drop_silent_gc_probes(tracker, process);
	process_detach_gc_probes(tracker, process);
	interpreter_free(process->interpreter);
	process->interpreter = NULL;
	process->slot = NULL;
	tracker->table->process_in_slot[index] = NULL;
	tracker->table->live_process_cnt--;
	probe_free_process_slot(tracker->env->probe, index);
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
	tracker->env->shared.control->learning_allowance =
		tracker->env->is_trace ? 0 : LEARNING_ALLOWANCE;
	descriptions_prune(tracker, monotonic_ns());
	count_samples(tracker);
	for_each_live_process(process, tracker->table) {
		const struct interpreter *interpreter = process_interpreter(process);

		allow_examinations(process);
		if (!interpreter)
			continue;
		/* A forked child's sys.path is nearly always its parent's. */
		process->wants_settings |= has_new_functions && process->is_target;
		if (process->sample_cnt != process->earlier_sample_cnt)
			process_note_jit(tracker, interpreter);
		/* One that was only opened lacks its interpreter's file. */
		if (interpreter->binary.has_gc_probes && !interpreter->binary_path &&
		    process_deserves_gc_probes(tracker, process))
			process_examine(tracker, process);
		if (process->interpreter)
			process_tend_gc_probes(tracker, process);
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
