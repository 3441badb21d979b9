/*
 * Judges stalls, collections and waits. BPF keeps the start of each in the thread's slot, and
 * reports a long one when it ends. A hung thread runs no BPF program, so the slots are also read
 * whenever the earliest open episode could reach a limit.
 */
#include "triggers/internal.h"

/* However many episodes are about to reach a limit. BPF reports those that end meanwhile. */
#define CHECKS_PER_LIMIT 10
#define FOLLOWING_MAX_NS (100 * NS_PER_MS)
#define ALL_TRIGGERS UINT32_MAX
/* So that a loop that starts late in a thread's absence from epoll is not blamed for all of it. */
#define LOOP_CHECKS_PER_LIMIT 4

_Static_assert((int)EPISODE_STALL == INCIDENT_STALL && (int)EPISODE_GC == INCIDENT_GC &&
		       (int)EPISODE_GIL_WAIT == INCIDENT_GIL_WAIT &&
		       (int)EPISODE_WAIT == INCIDENT_WAIT && TRIGGERS_MAX <= 32,
	       "episodes are judged by the triggers of their kind");

struct episode {
	enum episode_kind kind;
	uint64_t start_ns;    /* 0 if there is none */
	uint64_t known_to_ns; /* it has lasted at least until then */
	bool has_ended;
	bool is_estimate;
	enum time_kind wait_kind;
	uint64_t stack_id; /* of a wait, once BPF has walked it */
};

static struct episode read_open_episode(const struct triggers *triggers,
					const struct thread_slot *slot, enum episode_kind kind,
					uint64_t now_ns)
{
	const struct settings *flight = &triggers->env->shared.settings;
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
	} else if (kind == EPISODE_WAIT && !clock->ended &&
		   poll_run_is_open(&slot->poll_run, clock)) {
		episode.wait_kind = TIME_POLL;
		episode.start_ns = read_once(slot->poll_run.start_ns);
		episode.stack_id = read_once(slot->poll_run.stack_id);
		episode.known_to_ns = read_once(slot->poll_run.timed_out_ns) ?: now_ns;
	} else if (kind == EPISODE_WAIT) {
		episode.wait_kind = read_once(clock->wait_kind);
		if (!read_once(clock->resumed_ns) && !clock->ended &&
		    wait_is_watched(episode.wait_kind))
			episode.start_ns = read_once(clock->left_ns);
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

static bool is_still_open(const struct triggers *triggers, const struct firing *firing)
{
	struct thread_slot slot;

	thread_read_slot(firing->thread, &slot);
	return !slot.clock.ended &&
	       read_open_episode(triggers, &slot, (enum episode_kind)firing->trigger->kind, 0)
			       .start_ns == firing->start_ns;
}

static bool is_stall(struct triggers *triggers, struct followed_thread *thread, uint64_t start_ns)
{
	struct watched_thread *seen = watched(triggers, thread);

	bool is_idle = false;

	if (seen->loopless_start_ns == start_ns)
		return false;
	if (!inspection_finds_loop(triggers, thread) ||
	    (read_once(thread->slot->watch.last_epoll_was_inner) &&
	     inspection_judge_epoll(triggers, thread, &is_idle) && is_idle))
		seen->loopless_start_ns = start_ns;
	return seen->loopless_start_ns != start_ns;
}

/* BPF takes the epoll call that it finds a thread in for a loop's own, though a client may hang. */
static void judge_first_epoll(struct triggers *triggers, struct followed_thread *thread)
{
	struct thread_slot *slot = thread->slot;
	bool is_idle;

	if (read_once(slot->clock.wait_kind) != TIME_EPOLL ||
	    read_once(slot->clock.left_ns) != slot->watch.adopted_ns ||
	    watched(triggers, thread)->has_judged_first_epoll ||
	    !inspection_judge_epoll(triggers, thread, &is_idle))
		return;
	watched(triggers, thread)->has_judged_first_epoll = true;
	if (!is_idle)
		write_once(slot->watch.last_epoll_was_inner, true);
}

static void read_stack_if_open(struct triggers *triggers, struct firing *firing)
{
	struct firing seen = *firing;

	inspection_read_stack(triggers, &seen);
	if (is_still_open(triggers, firing))
		*firing = seen;
}

static void fire(struct triggers *triggers, struct followed_thread *thread,
		 const struct episode *episode, const struct trigger *trigger)
{
	struct firing *firing = firings_add(
		triggers,
		(struct firing){
			.trigger = trigger,
			.process = thread->process,
			.thread = thread,
			.start_ns = episode->start_ns,
			.end_ns = episode->has_ended ? episode->known_to_ns : 0,
			.began_earlier = episode->start_ns == thread->slot->watch.adopted_ns,
			.is_estimate = episode->is_estimate,
			.seen_open_ns = episode->known_to_ns,
			.step = watched(triggers, thread)->step,
		});

	if (!firing->is_suppressed && !episode->has_ended)
		read_stack_if_open(triggers, firing);
}

/* Whether a long episode is of the kind that its rules are about. */
static bool is_suspect(struct triggers *triggers, struct followed_thread *thread,
		       const struct episode *episode)
{
	if (episode->kind == EPISODE_STALL)
		return is_stall(triggers, thread, episode->start_ns);
	if (episode->kind != EPISODE_WAIT)
		return true;

	enum wait_purpose purpose = stacks_wait_purpose(triggers->store, episode->stack_id);

	return purpose != PURPOSE_UNKNOWN && purpose != PURPOSE_NO_PYTHON &&
	       state_is_busy(state_of(episode->wait_kind, purpose));
}

/* Returns when it would next reach a limit. */
static uint64_t judge(struct triggers *triggers, struct followed_thread *thread,
		      const struct episode *episode)
{
	const struct trigger_list *rules = &triggers->options->triggers;
	struct judged_episode *judged = &watched(triggers, thread)->episodes[episode->kind];
	uint64_t next_ns = NEVER_NS;

	/* An end is heard of late, and the thread may be well into its next episode by then. */
	if (episode->start_ns < judged->start_ns)
		return NEVER_NS;
	if (episode->start_ns > judged->start_ns)
		*judged = (struct judged_episode){ episode->start_ns };
	for (size_t i = 0; i < rules->count; i++) {
		const struct trigger *trigger = &rules->items[i];

		if ((int)trigger->kind != (int)episode->kind || judged->settled_triggers & 1U << i)
			continue;
		if (episode->start_ns + trigger->limit_ns > episode->known_to_ns) {
			next_ns = min_u64(next_ns, episode->start_ns + trigger->limit_ns);
		} else if (thread->process->has_left_scope ||
			   !is_suspect(triggers, thread, episode)) {
			judged->settled_triggers = ALL_TRIGGERS;
		} else {
			judged->settled_triggers |= 1U << i;
			fire(triggers, thread, episode, trigger);
		}
	}
	return next_ns;
}

/* A wait that has ended before its stack could be read is judged when BPF reports it. */
static uint64_t judge_open(struct triggers *triggers, struct followed_thread *thread,
			   struct episode *episode)
{
	if (episode->kind == EPISODE_WAIT && !episode->stack_id) {
		episode->stack_id =
			blocked_threads_read_one(triggers->store, thread, episode->start_ns);
		if (!episode->stack_id)
			return NEVER_NS;
	}
	return judge(triggers, thread, episode);
}

static uint64_t check_slot(struct triggers *triggers, uint32_t index, enum episode_kind kind,
			   uint64_t now_ns)
{
	const struct thread_slot *slot = &triggers->env->shared.threads[index];
	uint64_t limit_ns = triggers->env->shared.settings.limit_ns[kind];
	struct followed_thread *thread = triggers->table->thread_in_slot[index];

	if (kind == EPISODE_STALL && thread)
		judge_first_epoll(triggers, thread);

	struct episode episode = read_open_episode(triggers, slot, kind, now_ns);

	if (!episode.start_ns)
		return NEVER_NS;
	if (episode.start_ns + limit_ns > episode.known_to_ns) {
		if (kind == EPISODE_STALL && thread &&
		    episode.start_ns + limit_ns / LOOP_CHECKS_PER_LIMIT / 2 <= now_ns)
			is_stall(triggers, thread, episode.start_ns);
		return episode.start_ns + limit_ns;
	}
	if (thread && watched(triggers, thread)->episodes[kind].start_ns == episode.start_ns)
		return judge_open(triggers, thread, &episode);
	/* The thread may be new, and an earlier episode's end must be heard first. */
	if (triggers->env->last_look_ns < now_ns || !episodes_judge_ended(triggers))
		return NEEDS_LOOK;
	if (!thread)
		return now_ns;

	struct thread_slot steady;

	thread_read_slot(thread, &steady);
	episode = read_open_episode(triggers, &steady, kind, now_ns);
	return episode.start_ns && !steady.clock.ended ? judge_open(triggers, thread, &episode)
						       : NEVER_NS;
}

/* BPF reports no end for a loop that is stopped or a program that is replaced. */
static bool follow_firing(struct triggers *triggers, struct firing *firing)
{
	uint64_t now_ns = monotonic_ns();
	bool is_of_stall = firing->trigger->kind == INCIDENT_STALL;

	if ((!is_of_stall || is_stall(triggers, firing->thread, firing->start_ns)) &&
	    is_still_open(triggers, firing)) {
		firing->seen_open_ns = now_ns;
		if (firing->step.version == watched(triggers, firing->thread)->step.version)
			firing->step = watched(triggers, firing->thread)->step;
		if (firings_reconsider(triggers, firing))
			read_stack_if_open(triggers, firing);
		return true;
	}
	probe_read_records(triggers->env->probe);
	if (!episodes_judge_ended(triggers))
		return false;
	if (firing->end_ns)
		return true;
	firing->end_ns = firing->seen_open_ns + excess_u64(now_ns, firing->seen_open_ns) / 2;
	firing->is_estimate = true;
	return true;
}

static uint64_t follow_firings(struct triggers *triggers)
{
	uint64_t next_ns = NEVER_NS;

	for (size_t i = 0; i < triggers->held.count; i++) {
		struct firing *firing = triggers->held.items[i];

		if (firing->request)
			continue;
		if (!firing->end_ns && !follow_firing(triggers, firing))
			return NEEDS_LOOK;
		if (!firing->end_ns)
			next_ns = min_u64(next_ns,
					  firing->seen_open_ns + min_u64(firing->trigger->limit_ns /
										 CHECKS_PER_LIMIT,
									 FOLLOWING_MAX_NS));
	}
	return next_ns;
}

uint64_t episodes_check_open(struct triggers *triggers, uint64_t now_ns)
{
	uint64_t next_ns = NEVER_NS;

	for (enum episode_kind kind = 0; kind < EPISODE_KIND_CNT; kind++) {
		uint64_t limit_ns = triggers->env->shared.settings.limit_ns[kind];

		if (!limit_ns)
			continue;
		/* No episode that has yet to start can reach its limit before then. */
		next_ns = min_u64(
			next_ns,
			now_ns + limit_ns / (kind == EPISODE_STALL ? LOOP_CHECKS_PER_LIMIT : 1));
		for (uint32_t i = 0; i < probe_thread_slot_cnt(triggers->env->probe); i++) {
			uint64_t due_ns = check_slot(triggers, i, kind, now_ns);

			if (due_ns == NEEDS_LOOK)
				return NEEDS_LOOK;
			next_ns = min_u64(next_ns,
					  max_u64(due_ns, now_ns + limit_ns / CHECKS_PER_LIMIT));
		}
	}
	return min_u64(next_ns, follow_firings(triggers));
}

static void judge_ended(struct triggers *triggers, struct followed_thread *thread,
			const struct episode_record *record)
{
	struct episode episode = { record->kind,	record->start_ns,  record->end_ns,  true,
				   record->is_estimate, record->wait_kind, record->stack_id };

	for (size_t i = 0; i < triggers->held.count; i++) {
		struct firing *firing = triggers->held.items[i];

		if (!firing->end_ns && firing->thread == thread &&
		    firing->start_ns == record->start_ns &&
		    (int)firing->trigger->kind == (int)record->kind)
			firing->end_ns = record->end_ns;
		/* Its length sets the bar for the next, which may be heard of right after it. */
		if (firing->thread == thread && !firing->is_suppressed)
			firings_reconsider(triggers, firing);
	}
	judge(triggers, thread, &episode);
}

bool episodes_judge_ended(struct triggers *triggers)
{
	size_t done_cnt = 0;

	for (; done_cnt < triggers->ended.count; done_cnt++) {
		struct ended_episode ended = triggers->ended.items[done_cnt];
		struct followed_thread *thread =
			thread_by_id(triggers->table, ended.record.thread_id);

		if (thread)
			judge_ended(triggers, thread, &ended.record);
		else if (triggers->env->last_look_ns <= ended.taken_ns)
			break;
	}
	triggers->ended.count -= done_cnt;
	for (size_t i = 0; i < triggers->ended.count; i++)
		triggers->ended.items[i] = triggers->ended.items[done_cnt + i];
	return !triggers->ended.count;
}
