/* What keeps a recording from being whole: processes that can't be read, and CPUs that go offline.
 */
#include "recorder/internal.h"

#include "probe/tracing.h"
#include "util/duration.h"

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

static void note(struct recorder *recorder, bool announces, const char *reason)
{
	recorder_note_in_window(recorder, announces, "No Python frames: %s", reason);
}

void health_note_unread(struct recorder *recorder, pid_t pid, const char *reason)
{
	struct health *health = &recorder->health;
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
	note(recorder, !recorder->options.runs_for_long || is_news(health, process.command),
	     reason);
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
static void review_unread(struct recorder *recorder)
{
	struct health *health = &recorder->health;
	size_t kept_cnt = 0;

	for (size_t i = 0; i < health->unread.count; i++) {
		struct unread_process *process = &health->unread.items[i];
		uint64_t start_ticks = health->unread_start_ticks.items[i];

		if (!start_ticks || proc_start_ticks(process->pid) != start_ticks ||
		    process_interpreter(processes_find(recorder, process->pid))) {
			free_unread(process);
			continue;
		}
		note(recorder, false, process->reason);
		health->unread.items[kept_cnt] = *process;
		health->unread_start_ticks.items[kept_cnt++] = start_ticks;
	}
	health->unread.count = health->unread_start_ticks.count = kept_cnt;
}

static void note_cpu(void *context, int cpu, bool is_online)
{
	struct recorder *recorder = context;

	recorder->health.cpu_change_cnt++;
	recorder_note_in_window(recorder, true,
				is_online ? "CPU %d has come online, and is sampled from now on."
					  : "CPU %d has gone offline.",
				cpu);
}

void health_check(struct recorder *recorder, bool closes_window)
{
	if (!recorder->health.kernel_memory_bytes && recorder->options.runs_for_long)
		recorder->health.kernel_memory_bytes = probe_kernel_bytes(recorder->probe);
	review_unread(recorder);
	probe_follow_cpus(recorder->probe, closes_window, note_cpu, recorder);
}

struct recorder_health recorder_health(const struct recorder *recorder)
{
	struct recorder_health health = {
		.offline_cpu_cnt = probe_lost_cpu_cnt(recorder->probe),
		.cpu_change_cnt = recorder->health.cpu_change_cnt,
		.kernel_memory_bytes = recorder->health.kernel_memory_bytes,
		.unread = recorder->health.unread,
	};

	vec_for_each(process, &recorder->processes)
		health.python_process_cnt +=
			process_interpreter(*process) && !(*process)->has_left_scope;
	return health;
}

void health_free(struct recorder *recorder)
{
	vec_for_each(process, &recorder->health.unread)
		free_unread(process);
	free(recorder->health.unread.items);
	free(recorder->health.unread_start_ticks.items);
	table_clear(&recorder->health.told_commands);
}
