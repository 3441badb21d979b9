/* The rule cpu>N%:TIME, on each Python process's mean over a window that slides in steps. */
#include "triggers/internal.h"

static struct cpu_watch *watch_of(const struct triggers *triggers, struct followed_process *process,
				  const struct trigger *trigger)
{
	struct cpu_watch *watches = side_table_get(triggers->cpu_watches, process->id);

	return &watches[trigger - triggers->options->triggers.items];
}

static struct cpu_reading *next_reading(struct cpu_watch *watch)
{
	return &watch->readings[watch->reading_cnt % ARRAY_LEN(watch->readings)];
}

static void read_processes(struct triggers *triggers, const struct trigger *trigger,
			   uint64_t now_ns)
{
	for_each_live_process(process, triggers->table) {
		if (*process->python)
			*next_reading(watch_of(triggers, process, trigger)) =
				(struct cpu_reading){ now_ns, process->ended_cpu_ns };
	}
	for_each_live_thread(thread, triggers->table) {
		struct thread_clock clock;

		if (!*thread->process->python)
			continue;
		thread_read_clock(thread, NULL, &clock);
		next_reading(watch_of(triggers, thread->process, trigger))->cpu_ns +=
			thread_clock_cpu_ns(&clock, now_ns);
	}
}

static void judge(struct triggers *triggers, struct followed_process *process,
		  const struct trigger *trigger)
{
	struct cpu_watch *watch = watch_of(triggers, process, trigger);
	struct cpu_reading last = *next_reading(watch);
	bool was_above = watch->is_above;

	if (++watch->reading_cnt <= CPU_STEP_CNT)
		return;

	struct cpu_reading first = *next_reading(watch);

	watch->is_above = excess_u64(last.cpu_ns, first.cpu_ns) / trigger->cpu_percent >
			  (last.at_ns - first.at_ns) / 100;
	for (size_t i = 0; i < triggers->held.count; i++) {
		struct firing *firing = triggers->held.items[i];

		if (firing->process == process && firing->trigger == trigger)
			firing->goes_on &= watch->is_above;
	}
	if (watch->is_above && !was_above && !process->has_left_scope)
		firings_add(triggers,
			    (struct firing){ trigger, process, NULL, first.at_ns, last.at_ns,
					     .cpu_ns = last.cpu_ns - first.cpu_ns,
					     .goes_on = true });
}

uint64_t cpu_watch_check(struct triggers *triggers, const struct trigger *trigger)
{
	/* Threads that have come or gone since the last look must count. */
	processes_update(triggers->tracker);
	stacks_follow_processes(triggers->store);

	uint64_t now_ns = monotonic_ns();

	read_processes(triggers, trigger, now_ns);
	for_each_live_process(process, triggers->table) {
		if (*process->python)
			judge(triggers, process, trigger);
	}
	return now_ns + trigger->limit_ns / CPU_STEP_CNT;
}
