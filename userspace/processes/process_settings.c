/* Reads what a running process can change: its sys.path, its title, and whether its JIT is on. */
#include "processes/internal.h"

#include <xxhash.h>

#define COMMANDS_MAX 4096
#define TITLE_PAUSE_MAX_NS (60 * NS_PER_S)

void process_note_jit(struct process_tracker *tracker, const struct interpreter *interpreter)
{
	/* A trace has no lines. */
	if (!tracker->env->is_trace && interpreter_jit_is_on(interpreter))
		notes_add(tracker->env->notes, JIT_LINES_NOTE);
}

/* Another with the same command in the same cgroups nearly always has the same sys.path. */
static bool is_first_of_its_kind(struct process_tracker *tracker,
				 const struct followed_process *process)
{
	struct table *known = &families_claim(tracker->table, process)->commands_with_settings;
	const char *command = process->command ?: "";
	uint64_t hash = XXH3_64bits_withSeed(command, strlen(command),
					     process->cgroups_id ^ process->slot->header_digest);

	if (known->count >= COMMANDS_MAX)
		table_clear(known);

	uint32_t known_cnt = known->count;

	return table_intern(known, &hash) == known_cnt;
}

/* A long recording needs them only for its profiles, and most of its processes stand still. */
static bool wants_settings(struct process_tracker *tracker, const struct followed_process *process,
			   bool closes_window)
{
	if (!tracker->env->runs_for_long)
		return process->wants_settings;
	if (!process->sample_cnt_at_settings)
		return process->sample_cnt >= BUSY_SAMPLE_CNT ||
		       (closes_window && is_first_of_its_kind(tracker, process));
	return closes_window &&
	       process->sample_cnt >= process->sample_cnt_at_settings + BUSY_SAMPLE_CNT;
}

/*
 * A forked worker may give itself a title, and nothing tells when. Most do at once, so the pause
 * between reads grows with its age. Any other process keeps the command that started it.
 */
static void read_title(const struct process_tracker *tracker, struct followed_process *process,
		       bool closes_window)
{
	uint64_t now_ns = tracker->env->last_look_ns;

	if (!process->slot->parent_id || process->image_id != process->id ||
	    (now_ns < process->title_due_ns && (!closes_window || tracker->env->runs_for_long)))
		return;

	char *title = proc_command_line(process->pid);

	process->title_due_ns = now_ns + min_u64(excess_u64(now_ns, process->first_seen_ns) / 2,
						 TITLE_PAUSE_MAX_NS);
	if (read_once(process->slot->live_thread_cnt) &&
	    read_once(process->slot->image_id) == process->id)
		process_set_command(process, title);
	else
		free(title);
}

void processes_learn_settings(struct process_tracker *tracker, bool closes_window)
{
	for_each_live_process(process, tracker->table) {
		struct interpreter *interpreter = process_interpreter(process);

		if (interpreter)
			read_title(tracker, process, closes_window);
		if (!interpreter || !wants_settings(tracker, process, closes_window))
			continue;
		process->wants_settings = false;
		process->sample_cnt_at_settings = process->sample_cnt + 1;
		process_memory_use_cache(&interpreter->memory, tracker->env->read_cache);
		import_roots_learn(&families_claim(tracker->table, process)->roots, interpreter);
		process_memory_use_cache(&interpreter->memory, NULL);
		process_note_jit(tracker, interpreter);
	}
}
