#include "memory/resident_watch.h"

#include "target/headroom.h"
#include "target/resident.h"

#define INTERVAL_MIN_NS (250 * NS_PER_MS)
/* As a recording goes on, the interval grows to this, so that hours of readings stay small. */
#define INTERVAL_SETTLED_NS (2 * NS_PER_S)
#define SETTLING_RATIO 100
/* A reading takes about 25 us, so these keep the cost to 0.05% and 0.5% of a core. */
#define INTERVAL_PER_PROCESS_NS (50 * NS_PER_MS)
#define TRIGGER_INTERVAL_PER_PROCESS_NS (5 * NS_PER_MS)
#define TRIGGER_INTERVAL_MIN_NS (100 * NS_PER_MS)
#define LIMIT_LIFE_NS (60 * NS_PER_S)

struct timed_reading {
	uint64_t at_ns;
	struct memory_event sizes;
};

struct watched_process {
	VEC(struct timed_reading) readings;
	uint64_t peak_bytes; /* the kernel's, at the latest */
	uint64_t limit_bytes;
	uint64_t limit_due_ns;
	uint64_t limit_cgroups_id;
};

struct resident_watch {
	struct process_table *table;
	struct resident_options options;
	struct side_table *processes;
	bool has_mount;
	struct cgroup_mount mount;
	uint64_t due_ns;
};

static void release_process(void *process)
{
	free(((struct watched_process *)process)->readings.items);
}

struct resident_watch *resident_watch_new(struct process_table *table,
					  struct resident_options options)
{
	struct resident_watch *watch = alloc_zeroed(1, sizeof(*watch));

	watch->table = table;
	watch->options = options;
	watch->processes = side_table_new(sizeof(struct watched_process), release_process);
	watch->has_mount = cgroup_mount_find("memory", &watch->mount);
	return watch;
}

void resident_watch_free(struct resident_watch *watch)
{
	if (!watch)
		return;
	side_table_free(watch->processes);
	free(watch);
}

static void read_process(struct resident_watch *watch, const struct followed_process *process,
			 uint64_t at_ns)
{
	struct watched_process *watched = side_table_get(watch->processes, process->id);
	const struct interpreter *interpreter = process_interpreter(process);
	pid_t pid = interpreter ? interpreter->memory.pid : process->pid;
	struct resident_sizes sizes;

	if (!resident_read_sizes(pid, &sizes))
		return;
	if (at_ns >= watched->limit_due_ns || watched->limit_cgroups_id != process->cgroups_id) {
		uint64_t limit =
			headroom_hard_memory_limit(watch->has_mount ? &watch->mount : NULL, pid);

		watched->limit_bytes = limit == NO_LIMIT ? 0 : limit;
		watched->limit_due_ns = at_ns + LIMIT_LIFE_NS;
		watched->limit_cgroups_id = process->cgroups_id;
	}

	/* The kernel keeps a process's peak, which tells of a spike between two readings. */
	bool is_new_peak = watched->peak_bytes
				   ? sizes.peak_bytes > watched->peak_bytes
				   : process->start_time_ns >= watch->table->env->start_ns;

	vec_push(&watched->readings,
		 (struct timed_reading){ at_ns,
					 { .anonymous_bytes = sizes.anonymous_bytes,
					   .file_bytes = sizes.file_bytes,
					   .shared_bytes = sizes.shared_bytes,
					   .peak_bytes = is_new_peak ? sizes.peak_bytes : 0,
					   .limit_bytes = watched->limit_bytes } });
	watched->peak_bytes = sizes.peak_bytes;
}

static bool is_watched(const struct followed_process *process)
{
	return *process->python && !process->has_left_scope;
}

static void read_all(struct resident_watch *watch, uint64_t at_ns)
{
	const struct recording_env *env = watch->table->env;
	uint64_t process_cnt = 0;

	for_each_live_process(process, watch->table) {
		if (!is_watched(process))
			continue;
		read_process(watch, process, at_ns);
		process_cnt++;
	}

	uint64_t settled_ns = env->runs_for_long
				      ? INTERVAL_SETTLED_NS
				      : min_u64(excess_u64(at_ns, env->start_ns) / SETTLING_RATIO,
						INTERVAL_SETTLED_NS);

	watch->due_ns = at_ns + (watch->options.is_for_trigger
					 ? max_u64(TRIGGER_INTERVAL_MIN_NS,
						   process_cnt * TRIGGER_INTERVAL_PER_PROCESS_NS)
					 : max_u64(max_u64(INTERVAL_MIN_NS, settled_ns),
						   process_cnt * INTERVAL_PER_PROCESS_NS));
}

/* A brief job may be far along, or over, by the next round. */
static void read_newcomers(struct resident_watch *watch, uint64_t at_ns)
{
	for_each_live_process(process, watch->table) {
		if (is_watched(process) && !side_table_find(watch->processes, process->id))
			read_process(watch, process, at_ns);
	}
}

uint64_t resident_watch_due_ns(const struct resident_watch *watch)
{
	return watch->due_ns;
}

bool resident_watch_read_if_due(struct resident_watch *watch)
{
	uint64_t now_ns = monotonic_ns();
	bool is_due = now_ns >= watch->due_ns;

	if (is_due)
		read_all(watch, now_ns);
	else if (!watch->table->env->runs_for_long)
		read_newcomers(watch, now_ns);
	return is_due;
}

void resident_watch_read_at_cut(struct resident_watch *watch)
{
	uint64_t due_ns = watch->due_ns;

	read_all(watch, watch->table->env->last_cut_ns);
	watch->due_ns = due_ns;
}

void resident_watch_note_exit(struct resident_watch *watch, const struct followed_process *process)
{
	struct watched_process *watched = side_table_find(watch->processes, process->id);
	uint64_t peak_bytes = resident_pages_to_bytes(read_once(process->slot->exit_peak_pages));

	if (watched && watched->readings.count && is_watched(process) &&
	    peak_bytes > watched->peak_bytes)
		watched->readings.items[watched->readings.count - 1].sizes.peak_bytes = peak_bytes;
}

void resident_watch_end_window(struct resident_watch *watch)
{
	uint64_t oldest_ns = excess_u64(watch->table->env->last_cut_ns, watch->options.kept_ns);

	side_table_prune(watch->processes, &watch->table->process_ids);
	vec_for_each(process, &watch->table->processes) {
		struct watched_process *watched = side_table_find(watch->processes, (*process)->id);
		size_t kept_cnt = 0;

		if (!watched)
			continue;
		vec_for_each(reading, &watched->readings) {
			if (reading->at_ns >= oldest_ns)
				watched->readings.items[kept_cnt++] = *reading;
		}
		watched->readings.count = kept_cnt;
	}
}

struct memory_event resident_watch_latest(const struct resident_watch *watch,
					  const struct followed_process *process)
{
	const struct watched_process *watched = side_table_find(watch->processes, process->id);

	return watched && watched->readings.count
		       ? watched->readings.items[watched->readings.count - 1].sizes
		       : (struct memory_event){ 0 };
}

void resident_watch_export(const struct resident_watch *watch, struct profile *profile)
{
	const struct recording_env *env = watch->table->env;

	vec_for_each(at, &watch->table->processes) {
		const struct watched_process *watched =
			side_table_find(watch->processes, (*at)->id);
		const struct process *process =
			table_find(&profile->processes,
				   &(struct process_key){ (*at)->start_time_ns, (*at)->pid });

		for (size_t i = 0; watched && process && i < watched->readings.count; i++) {
			const struct timed_reading *reading = &watched->readings.items[i];
			struct memory_event event = reading->sizes;

			event.process = process - profile_process(profile, 0);
			event.at_unix_ns =
				env->window_start_unix_ns + reading->at_ns - env->window_start_ns;
			if (event.at_unix_ns - profile->start_unix_ns <= profile->duration_ns)
				vec_push(&profile->memory_readings, event);
		}
	}
}
