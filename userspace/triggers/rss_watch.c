/* The rules rss>SIZE and rss>N%. A census is taken at once, since the process may not last. */
#include "triggers/internal.h"

#include "heap/heap.h"
#include "memory/resident_watch.h"
#include "util/aside.h"

#define KEPT_TYPES_MAX 50
/* It must be done before the process has used up the rest of its room. */
#define CENSUS_MOST_READ_BYTES (256ULL << 20)

struct census_job {
	pid_t pid;
	struct census *census;
};

static void *take_census(void *argument)
{
	const struct census_job *job = argument;

	heap_take_census_of_one(job->pid,
				&(struct heap_options){ .most_read_bytes = CENSUS_MOST_READ_BYTES },
				job->census);
	return NULL;
}

static void read_records(void *probe)
{
	probe_read_records(probe);
}

static void fire(struct triggers *triggers, struct followed_process *process,
		 const struct trigger *trigger)
{
	uint64_t now_ns = monotonic_ns();
	uint64_t start_ns = max_u64(excess_u64(now_ns, LAST_MOMENTS_NS),
				    max_u64(triggers->env->start_ns, process->start_time_ns));
	struct firing *firing =
		firings_add(triggers, (struct firing){ trigger, process, NULL, start_ns, now_ns });

	if (firing->is_suppressed)
		return;
	firing->census = alloc_zeroed(1, sizeof(*firing->census));
	census_init(firing->census);
	run_aside(take_census, &(struct census_job){ process->pid, firing->census },
		  (struct chore){ read_records, triggers->env->probe });
}

/* A rule that has nothing to watch must not pass for one that found nothing wrong. */
static void warn_of_missing_limit(struct triggers *triggers, const struct followed_process *process,
				  const struct trigger *trigger)
{
	if (triggers->has_missed_limit || !triggers->on_firing)
		return;

	char *text =
		alloc_format("warning: %s can't fire for process %d, or any other whose cgroup has "
			     "no memory limit. Add a rule with a size, such as 'rss>2G'.",
			     trigger->text, process->pid);

	triggers->has_missed_limit = true;
	triggers->on_firing(text);
	free(text);
}

static void judge(struct triggers *triggers, struct followed_process *process, size_t index,
		  const struct memory_event *reading)
{
	const struct trigger *trigger = &triggers->options->triggers.items[index];
	uint32_t *above_bits = side_table_get(triggers->rss_watches, process->id);
	uint64_t limit_bytes =
		trigger->limit_bytes ?: reading->limit_bytes / 100 * trigger->limit_percent;
	bool was_above = *above_bits >> index & 1;
	bool is_above = limit_bytes && reading_resident_bytes(reading) > limit_bytes;

	*above_bits ^= (uint32_t)(is_above != was_above) << index;
	if (!limit_bytes)
		warn_of_missing_limit(triggers, process, trigger);
	if (is_above && !was_above)
		fire(triggers, process, trigger);
}

void triggers_check_memory(struct triggers *triggers, const struct resident_watch *resident)
{
	const struct trigger_list *rules = &triggers->options->triggers;

	for (size_t i = 0; i < rules->count; i++) {
		if (rules->items[i].kind != INCIDENT_RSS)
			continue;
		for_each_live_process(process, triggers->table) {
			struct memory_event reading = resident_watch_latest(resident, process);

			if (reading_resident_bytes(&reading) && !process->has_left_scope)
				judge(triggers, process, i, &reading);
		}
	}
}

void rss_watch_export_census(const struct firing *firing, struct profile *profile)
{
	const struct census *census = firing->census;

	if (!census || !profile->incidents.count)
		return;

	const struct incident *incident = profile->incidents.items;

	vec_for_each(note, &census->notes)
		profile_add_remark(profile, &profile->notes, *note);
	vec_for_each(process, &census->processes) {
		census_rows rows = census_sort_rows(census, &process->types);

		rows.count = min_u64(rows.count, KEPT_TYPES_MAX);
		vec_for_each(row, &rows)
			vec_push(&profile->heap_types,
				 (struct memory_event){
					 profile_thread(profile, incident->thread)->key.process,
					 incident->start_unix_ns,
					 .type = profile_intern(
						 profile, string_pool_at(&census->names, row->key)),
					 .object_cnt = row->count,
					 .object_bytes = row->resident_bytes });
		if (process->sampled_one_in > 1)
			profile_add_remark(profile, &profile->estimated, "heap");
		free(rows.items);
	}
}
