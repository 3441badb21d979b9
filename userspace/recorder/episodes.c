/* Judges stalls, collections and GIL waits: those that are open, and those that BPF saw end. */
#include "recorder/alarms.h"

#include "util/duration.h"

/* However many episodes are about to reach a limit. BPF reports those that end meanwhile. */
#define CHECKS_PER_LIMIT 10
#define FOLLOWING_MAX_NS (100 * NS_PER_MS)
#define ALL_TRIGGERS UINT32_MAX
/* So that a loop that starts late in a thread's absence from epoll is not blamed for all of it. */
#define LOOP_CHECKS_PER_LIMIT 4

_Static_assert((int)EPISODE_STALL == INCIDENT_STALL && (int)EPISODE_GC == INCIDENT_GC &&
		       (int)EPISODE_GIL_WAIT == INCIDENT_GIL_WAIT && TRIGGERS_MAX <= 32,
	       "episodes are judged by the triggers of their kind");

struct episode {
	enum episode_kind kind;
	uint64_t start_ns;    /* 0 if there is none */
	uint64_t known_to_ns; /* it has lasted at least until then */
	bool has_ended;
	bool is_estimate;
};

static struct episode read_open_episode(const struct recorder *recorder,
					const struct thread_slot *slot, enum episode_kind kind,
					uint64_t now_ns)
{
	const struct settings *flight = &recorder->shared.settings;
	const struct thread_watch *watch = &slot->watch;
	const struct thread_clock *clock = &slot->clock;
	struct episode episode = { kind, 0, now_ns };

	if (kind == EPISODE_STALL) {
		episode.start_ns = stall_start_ns(watch, clock);
	} else if (kind == EPISODE_GIL_WAIT) {
		episode.start_ns = read_once(watch->gil_start_ns);
		/* One that runs may have got the GIL. */
		if (episode.start_ns && read_once(clock->resumed_ns))
			episode.known_to_ns = read_once(clock->resumed_ns);
	} else if (read_once(slot->gc.start_ns)) {
		episode.start_ns = read_once(slot->gc.start_ns);
	} else {
		episode.start_ns = read_once(watch->gc_start_ns);
		episode.is_estimate = true;
		if (episode.start_ns && (clock->resumed_ns || clock->left_ns != watch->walked_ns))
			episode.known_to_ns = watch->walked_ns;
		if (!collection_is_confirmed(watch, episode.known_to_ns, flight->limit_ns[kind],
					     flight->period_ns))
			episode.known_to_ns = 0;
	}
	return episode;
}

static bool is_still_open(const struct recorder *recorder, const struct firing *firing)
{
	struct thread_slot slot;

	thread_read_slot(firing->thread, &slot);
	return !slot.clock.ended &&
	       read_open_episode(recorder, &slot, (enum episode_kind)firing->trigger->kind, 0)
			       .start_ns == firing->start_ns;
}

static bool is_stall(struct recorder *recorder, struct followed_thread *thread, uint64_t start_ns)
{
	if (thread->loopless_start_ns != start_ns && !inspection_finds_loop(recorder, thread))
		thread->loopless_start_ns = start_ns;
	return thread->loopless_start_ns != start_ns;
}

static void fire(struct recorder *recorder, struct followed_thread *thread,
		 const struct episode *episode, const struct trigger *trigger)
{
	struct firing *firing = alarms_fire(
		recorder,
		(struct firing){
			.trigger = trigger,
			.process = thread->process,
			.thread = thread,
			.start_ns = episode->start_ns,
			.end_ns = episode->has_ended ? episode->known_to_ns : 0,
			.began_earlier = episode->start_ns == thread->slot->watch.adopted_ns,
			.is_estimate = episode->is_estimate,
			.seen_open_ns = episode->known_to_ns,
			.step = thread->step,
		});

	if (!firing || episode->has_ended)
		return;

	struct firing seen = *firing;

	inspection_read_stack(recorder, &seen);
	if (is_still_open(recorder, firing))
		*firing = seen;
}

/* Returns when it would next reach a limit. */
static uint64_t judge(struct recorder *recorder, struct followed_thread *thread,
		      const struct episode *episode)
{
	const struct trigger_list *triggers = &recorder->options.flight.triggers;
	struct judged_episode *judged = &thread->episodes[episode->kind];
	uint64_t next_ns = NEVER_NS;

	/* An end is heard of late, and the thread may be well into its next episode by then. */
	if (episode->start_ns < judged->start_ns)
		return NEVER_NS;
	if (episode->start_ns > judged->start_ns)
		*judged = (struct judged_episode){ episode->start_ns };
	for (size_t i = 0; i < triggers->count; i++) {
		const struct trigger *trigger = &triggers->items[i];

		if ((int)trigger->kind != (int)episode->kind || judged->settled_triggers & 1U << i)
			continue;
		if (episode->start_ns + trigger->limit_ns > episode->known_to_ns) {
			next_ns = min_u64(next_ns, episode->start_ns + trigger->limit_ns);
		} else if (thread->process->has_left_scope ||
			   (episode->kind == EPISODE_STALL &&
			    !is_stall(recorder, thread, episode->start_ns))) {
			judged->settled_triggers = ALL_TRIGGERS;
		} else {
			judged->settled_triggers |= 1U << i;
			fire(recorder, thread, episode, trigger);
		}
	}
	return next_ns;
}

static uint64_t check_slot(struct recorder *recorder, uint32_t index, enum episode_kind kind,
			   uint64_t now_ns)
{
	const struct thread_slot *slot = &recorder->shared.threads[index];
	uint64_t limit_ns = recorder->shared.settings.limit_ns[kind];
	struct episode episode = read_open_episode(recorder, slot, kind, now_ns);
	struct followed_thread *thread = recorder->thread_in_slot[index];

	if (!episode.start_ns)
		return NEVER_NS;
	if (episode.start_ns + limit_ns > episode.known_to_ns) {
		if (kind == EPISODE_STALL && thread &&
		    episode.start_ns + limit_ns / LOOP_CHECKS_PER_LIMIT / 2 <= now_ns)
			is_stall(recorder, thread, episode.start_ns);
		return episode.start_ns + limit_ns;
	}
	if (thread && thread->episodes[kind].start_ns == episode.start_ns)
		return judge(recorder, thread, &episode);
	/* The thread may be new, and an earlier episode's end must be heard first. */
	if (recorder->last_look_ns < now_ns)
		recorder_look(recorder);
	alarms_judge_ended(recorder);
	thread = recorder->thread_in_slot[index];
	if (!thread)
		return now_ns;

	struct thread_slot steady;

	thread_read_slot(thread, &steady);
	episode = read_open_episode(recorder, &steady, kind, now_ns);
	return episode.start_ns && !steady.clock.ended ? judge(recorder, thread, &episode)
						       : NEVER_NS;
}

/* BPF reports no end for a loop that is stopped or a program that is replaced. */
static void follow_firing(struct recorder *recorder, struct firing *firing)
{
	uint64_t now_ns = monotonic_ns();
	bool is_of_stall = firing->trigger->kind == INCIDENT_STALL;

	if ((!is_of_stall || is_stall(recorder, firing->thread, firing->start_ns)) &&
	    is_still_open(recorder, firing)) {
		firing->seen_open_ns = now_ns;
		if (firing->step.version == firing->thread->step.version)
			firing->step = firing->thread->step;
		return;
	}
	probe_read_records(recorder->probe);
	alarms_judge_ended(recorder);
	if (firing->end_ns)
		return;
	firing->end_ns = firing->seen_open_ns + excess_u64(now_ns, firing->seen_open_ns) / 2;
	firing->is_estimate = true;
}

static uint64_t follow_firings(struct recorder *recorder)
{
	uint64_t next_ns = NEVER_NS;
	size_t held_cnt;
	struct firing *held = alarms_held(recorder->alarms, &held_cnt);

	for (struct firing *firing = held; firing < held + held_cnt; firing++) {
		if (!firing->end_ns)
			follow_firing(recorder, firing);
		if (!firing->end_ns)
			next_ns = min_u64(next_ns,
					  firing->seen_open_ns + min_u64(firing->trigger->limit_ns /
										 CHECKS_PER_LIMIT,
									 FOLLOWING_MAX_NS));
	}
	return next_ns;
}

uint64_t episodes_check_open(struct recorder *recorder)
{
	uint64_t now_ns = monotonic_ns(), next_ns = NEVER_NS;

	for (enum episode_kind kind = 0; kind < EPISODE_KIND_CNT; kind++) {
		uint64_t limit_ns = recorder->shared.settings.limit_ns[kind];

		if (!limit_ns)
			continue;
		/* No episode that has yet to start can reach its limit before then. */
		next_ns = min_u64(
			next_ns,
			now_ns + limit_ns / (kind == EPISODE_STALL ? LOOP_CHECKS_PER_LIMIT : 1));
		for (uint32_t i = 0; i < probe_thread_slot_cnt(recorder->probe); i++)
			next_ns = min_u64(next_ns, max_u64(check_slot(recorder, i, kind, now_ns),
							   now_ns + limit_ns / CHECKS_PER_LIMIT));
	}
	return min_u64(next_ns, follow_firings(recorder));
}

void episodes_end(struct recorder *recorder, const struct episode_record *record)
{
	struct episode episode = { record->kind, record->start_ns, record->end_ns, true,
				   record->is_estimate };

	if (!table_find(&recorder->threads, &record->thread_id))
		recorder_look(recorder);

	const struct thread_by_id *known = table_find(&recorder->threads, &record->thread_id);
	size_t held_cnt;
	struct firing *held = alarms_held(recorder->alarms, &held_cnt);

	if (!known)
		return;
	for (struct firing *firing = held; firing < held + held_cnt; firing++) {
		if (!firing->end_ns && firing->thread == known->thread &&
		    firing->start_ns == record->start_ns &&
		    (int)firing->trigger->kind == (int)record->kind)
			firing->end_ns = record->end_ns;
	}
	judge(recorder, known->thread, &episode);
}
