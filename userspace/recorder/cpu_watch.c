/* The rule cpu>N%:TIME, on each Python process's mean over a window that slides in steps. */
#include "recorder/alarms.h"

#include "util/duration.h"

#define STEP_CNT 10

struct cpu_reading {
	uint64_t at_ns;
	uint64_t cpu_ns;
};

struct cpu_watch {
	struct cpu_reading readings[STEP_CNT + 1];
	uint64_t reading_cnt;
	bool is_above; /* it fires again only after it has been below */
};

static struct cpu_watch *watch_of(const struct recorder *recorder, struct followed_process *process,
				  const struct trigger *trigger)
{
	const struct trigger_list *triggers = &recorder->options.flight.triggers;

	if (!process->cpu_watches)
		process->cpu_watches = alloc_zeroed(triggers->count, sizeof(struct cpu_watch));
	return &process->cpu_watches[trigger - triggers->items];
}

static struct cpu_reading *next_reading(struct cpu_watch *watch)
{
	return &watch->readings[watch->reading_cnt % ARRAY_LEN(watch->readings)];
}

static bool is_watched(const struct followed_process *process)
{
	return process && *process->python;
}

static void read_processes(struct recorder *recorder, const struct trigger *trigger,
			   uint64_t now_ns)
{
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		struct followed_process *process = recorder->process_in_slot[i];

		if (is_watched(process))
			*next_reading(watch_of(recorder, process, trigger)) =
				(struct cpu_reading){ now_ns, process->ended_cpu_ns };
	}
	for (uint32_t i = 0; i < probe_thread_slot_cnt(recorder->probe); i++) {
		const struct followed_thread *thread = recorder->thread_in_slot[i];
		struct thread_clock clock;

		if (!thread || !is_watched(thread->process))
			continue;
		thread_read_clock(thread, NULL, &clock);
		next_reading(watch_of(recorder, thread->process, trigger))->cpu_ns +=
			thread_clock_cpu_ns(&clock, now_ns);
	}
}

static void judge(struct recorder *recorder, struct followed_process *process,
		  const struct trigger *trigger)
{
	struct cpu_watch *watch = watch_of(recorder, process, trigger);
	struct cpu_reading last = *next_reading(watch);
	bool was_above = watch->is_above;

	if (++watch->reading_cnt <= STEP_CNT)
		return;

	struct cpu_reading first = *next_reading(watch);
	size_t held_cnt;
	struct firing *held = alarms_held(recorder->alarms, &held_cnt);

	watch->is_above = excess_u64(last.cpu_ns, first.cpu_ns) / trigger->cpu_percent >
			  (last.at_ns - first.at_ns) / 100;
	for (struct firing *firing = held; firing < held + held_cnt; firing++) {
		if (firing->process == process && firing->trigger == trigger)
			firing->goes_on &= watch->is_above;
	}
	if (watch->is_above && !was_above && !process->has_left_scope)
		alarms_fire(recorder,
			    (struct firing){ trigger, process, NULL, first.at_ns, last.at_ns,
					     .cpu_ns = last.cpu_ns - first.cpu_ns,
					     .goes_on = true });
}

uint64_t cpu_watch_check(struct recorder *recorder, const struct trigger *trigger)
{
	/* Threads that have come or gone since the last look must count. */
	processes_update(recorder);
	threads_update(recorder);

	uint64_t now_ns = monotonic_ns();

	read_processes(recorder, trigger, now_ns);
	for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
		if (is_watched(recorder->process_in_slot[i]))
			judge(recorder, recorder->process_in_slot[i], trigger);
	}
	return now_ns + trigger->limit_ns / STEP_CNT;
}
