#include "processes/internal.h"

#include <xxhash.h>

#define UNREAD_MAX 256
/* A job that fails to be read each minute is announced once in this time. */
#define TOLD_FOR_NS (3600 * NS_PER_S)
#define TOLD_MAX 1024

static void free_unread(struct unread_process *process)
{
	free(process->command);
	free(process->service);
	free(process->reason);
}

static bool is_news(struct health *health, const char *command)
{
	uint64_t hash = XXH3_64bits(command, strlen(command)), now_ns = monotonic_ns();

	if (!health->told_since_ns || now_ns - health->told_since_ns > TOLD_FOR_NS) {
		table_clear(&health->told_commands);
		health->told_commands = SET_OF(uint64_t);
		health->told_since_ns = now_ns;
	}

	uint32_t told_cnt = health->told_commands.count;

	return told_cnt < TOLD_MAX && table_intern(&health->told_commands, &hash) == told_cnt;
}

static void note(struct process_tracker *tracker, bool announces, const char *reason)
{
	notes_add_to_window(tracker->env->notes, announces, "No Python frames: %s", reason);
}

void health_note_unread(struct process_tracker *tracker, pid_t pid, const char *reason)
{
	struct health *health = &tracker->health;
	uint64_t start_ticks = proc_start_ticks(pid);

	for (size_t i = 0; i < health->unread.count; i++) {
		if (health->unread.items[i].pid == pid &&
		    health->unread_start_ticks.items[i] == start_ticks)
			return;
	}

	struct unread_process process = { pid, proc_command_line(pid) ?: alloc_string(""), NULL,
					  alloc_string(reason) };
	struct cgroups cgroups = cgroups_read(pid);
	struct labels labels = { 0 };

	labels_read(&labels, pid, &cgroups, process.command);
	process.service =
		labels.values[FOUND_SERVICE] ? alloc_string(labels.values[FOUND_SERVICE]) : NULL;
	note(tracker, !tracker->env->runs_for_long || is_news(health, process.command), reason);
	if (health->unread.count < UNREAD_MAX) {
		vec_push(&health->unread, process);
		vec_push(&health->unread_start_ticks, start_ticks);
	} else {
		free_unread(&process);
	}
	labels_free(&labels);
	cgroups_free(&cgroups);
}

/* Those that stay are noted in each window. */
static void review_unread(struct process_tracker *tracker)
{
	struct health *health = &tracker->health;
	size_t kept_cnt = 0;

	for (size_t i = 0; i < health->unread.count; i++) {
		struct unread_process *process = &health->unread.items[i];
		uint64_t start_ticks = health->unread_start_ticks.items[i];

		if (!start_ticks || proc_start_ticks(process->pid) != start_ticks ||
		    process_interpreter(process_by_pid(tracker->table, process->pid))) {
			free_unread(process);
			continue;
		}
		note(tracker, false, process->reason);
		health->unread.items[kept_cnt] = *process;
		health->unread_start_ticks.items[kept_cnt++] = start_ticks;
	}
	health->unread.count = health->unread_start_ticks.count = kept_cnt;
}

static void note_cpu(void *context, int cpu, bool is_online)
{
	struct process_tracker *tracker = context;

	tracker->health.cpu_change_cnt++;
	notes_add_to_window(tracker->env->notes, true,
			    is_online ? "CPU %d has come online, and is sampled from now on."
				      : "CPU %d has gone offline.",
			    cpu);
}

void health_check(struct process_tracker *tracker, bool closes_window)
{
	if (!tracker->health.kernel_memory_bytes && tracker->env->runs_for_long)
		tracker->health.kernel_memory_bytes = probe_kernel_bytes(tracker->env->probe);
	review_unread(tracker);
	probe_follow_cpus(tracker->env->probe, closes_window, note_cpu, tracker);
	if (probe_refused_cpu_cnt(tracker->env->probe))
		notes_add(tracker->env->notes, REFUSED_CPU_NOTE);
}

struct recorder_health health_report(const struct process_tracker *tracker)
{
	struct recorder_health health = {
		.offline_cpu_cnt = probe_lost_cpu_cnt(tracker->env->probe),
		.refused_cpu_cnt = probe_refused_cpu_cnt(tracker->env->probe),
		.cpu_change_cnt = tracker->health.cpu_change_cnt,
		.kernel_memory_bytes = tracker->health.kernel_memory_bytes,
		.unread = tracker->health.unread,
	};

	vec_for_each(process, &tracker->table->processes)
		health.python_process_cnt += (*process)->slot && process_is_understood(*process) &&
					     !(*process)->has_left_scope;
	return health;
}

void health_free(struct process_tracker *tracker)
{
	vec_for_each(process, &tracker->health.unread)
		free_unread(process);
	free(tracker->health.unread.items);
	free(tracker->health.unread_start_ticks.items);
	table_clear(&tracker->health.told_commands);
}
