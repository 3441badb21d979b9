/* Follows threads from start to end, and learns their Python names while they live. */
#include "processes/internal.h"

#include "cpython/thread_names.h"

/* A new thread gets into threading's list a moment after it starts: look early, then less often. */
#define NAME_FIRST_RETRY_NS (2 * NS_PER_MS)
#define NAME_EARLY_TRIES 7
#define NAME_LONG_RUN_TRIES 2

static struct followed_thread *follow(struct process_tracker *tracker, struct thread_slot *slot)
{
	struct followed_process *process =
		slot->process_index < tracker->env->max_threads
			? tracker->table->process_in_slot[slot->process_index]
			: NULL;

	/* Its process is newer than the last look at those. */
	if (!process) {
		env_look_again_at(tracker->env, 0);
		return NULL;
	}

	struct followed_thread *thread = alloc_zeroed(1, sizeof(*thread));

	thread->id = slot->id;
	thread->process = process;
	thread->slot = slot;
	((struct thread_by_id *)table_upsert(&tracker->table->threads, &thread->id))->thread =
		thread;
	tracker->table->live_thread_cnt++;
	return thread;
}

static void retire(struct process_tracker *tracker, struct followed_thread *thread, uint32_t index)
{
	struct thread_clock last;

	/* Waits for its last switch to finish with the slot. */
	thread_read_clock(thread, NULL, &last);
	thread->slot = alloc_copy(thread->slot, sizeof(*thread->slot));
	thread->ended = true;
	thread->process->ended_cpu_ns += thread_clock_cpu_ns(&last, 0);
	tracker->table->ended_sample_cnt += thread->slot->sample_cnt;
	tracker->table->thread_in_slot[index] = NULL;
	tracker->table->live_thread_cnt--;
	probe_free_thread_slot(tracker->env->probe, index);
}

void threads_update(struct process_tracker *tracker)
{
	for (uint32_t i = 0; i < probe_thread_slot_cnt(tracker->env->probe); i++) {
		struct thread_slot *slot = &tracker->env->shared.threads[i];

		if (!__atomic_load_n(&slot->id, __ATOMIC_ACQUIRE))
			continue;
		if (!tracker->table->thread_in_slot[i])
			tracker->table->thread_in_slot[i] = follow(tracker, slot);

		struct followed_thread *thread = tracker->table->thread_in_slot[i];

		if (!thread)
			continue;
		/* The program that named it has been replaced by exec. */
		if (thread->name &&
		    thread->name_image_id != read_once(thread->process->slot->image_id)) {
			free(thread->name);
			thread->name = NULL;
		}
		if (read_once(slot->clock.ended))
			retire(tracker, thread, i);
	}
}

static uint64_t activity(const struct followed_thread *thread)
{
	return read_once(thread->slot->sample_cnt) + read_once(thread->slot->clock.switch_cnt);
}

static bool is_trying_early(const struct followed_thread *thread)
{
	return !thread->name && thread->name_try_cnt < NAME_EARLY_TRIES;
}

/* In a long recording. A main thread is seldom renamed, and has the name that it would have had. */
static bool name_is_worth_reading(const struct followed_thread *thread, bool closes_window)
{
	bool is_main = thread->slot->tid == (uint32_t)thread->process->pid;

	if (closes_window && read_once(thread->slot->sample_cnt) != thread->sample_cnt_at_naming)
		return true;
	return !is_main && !thread->name &&
	       (closes_window || thread->name_try_cnt < NAME_LONG_RUN_TRIES) &&
	       (!thread->name_try_cnt || activity(thread) != thread->activity_at_naming);
}

static bool name_is_due(struct process_tracker *tracker, struct followed_thread *thread)
{
	bool ran_python = read_once(thread->slot->ran_python);

	if (ran_python != thread->ran_python_at_naming) {
		thread->ran_python_at_naming = ran_python;
		thread->name_try_cnt = 0;
		thread->name_due_ns = 0;
	}
	/* Threads that sleep cost nothing: one that hasn't run has hardly been renamed. */
	if (!is_trying_early(thread) && activity(thread) == thread->activity_at_naming)
		return false;
	if (tracker->env->last_look_ns >= thread->name_due_ns)
		return true;
	if (is_trying_early(thread))
		env_look_again_at(tracker->env, thread->name_due_ns);
	return false;
}

static void read_name(struct process_tracker *tracker, struct followed_thread *thread,
		      const struct py_thread_directory *directory)
{
	char *name = py_thread_directory_name(directory, read_once(thread->slot->thread_pointer));

	/* Once a thread has ended, its ident goes to the next one. */
	if (name && !read_once(thread->slot->clock.ended)) {
		free(thread->name);
		thread->name = name;
		thread->name_image_id = thread->process->image_id;
	} else {
		free(name);
	}
	/* A short run has no tick, and its sys.path grows while it starts. */
	if (thread->name_try_cnt < NAME_EARLY_TRIES &&
	    thread->slot->tid == (uint32_t)thread->process->pid)
		thread->process->wants_settings = true;
	thread->activity_at_naming = activity(thread);
	thread->sample_cnt_at_naming = read_once(thread->slot->sample_cnt);
	thread->name_try_cnt++;
	thread->name_due_ns = tracker->env->last_look_ns + TICK_NS - NAME_FIRST_RETRY_NS;
	if (is_trying_early(thread) && !tracker->env->runs_for_long) {
		thread->name_due_ns = tracker->env->last_look_ns +
				      (NAME_FIRST_RETRY_NS / 2 << thread->name_try_cnt);
		env_look_again_at(tracker->env, thread->name_due_ns);
	}
}

static int by_process(const void *left, const void *right)
{
	const struct followed_thread *const *a = left, *const *b = right;

	return compare_numbers((*a)->process->id, (*b)->process->id);
}

void threads_read_names(struct process_tracker *tracker, bool all)
{
	VEC(struct followed_thread *) due = { 0 };
	struct py_thread_directory directory = { 0 };

	for_each_live_thread(thread, tracker->table) {
		if (process_interpreter(thread->process) &&
		    (tracker->env->runs_for_long ? name_is_worth_reading(thread, all)
						 : all || name_is_due(tracker, thread)))
			vec_push(&due, thread);
	}
	vec_sort(&due, by_process);
	vec_for_each(thread, &due) {
		struct interpreter *interpreter = (*thread)->process->interpreter;

		process_memory_use_cache(&interpreter->memory, tracker->env->read_cache);
		if (directory.interpreter != interpreter) {
			py_thread_directory_free(&directory);
			py_thread_directory_read(interpreter, &directory);
		}
		read_name(tracker, *thread, &directory);
		process_memory_use_cache(&interpreter->memory, NULL);
	}
	py_thread_directory_free(&directory);
	free(due.items);
}

void thread_free(struct followed_thread *thread)
{
	if (thread->ended)
		free(thread->slot);
	free(thread->name);
	free(thread);
}
