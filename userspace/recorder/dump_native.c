#include "recorder/dump_native.h"

#include "util/duration.h"

#include <string.h>

#define SAMPLE_HZ 999
#define LENGTH_NS (50 * NS_PER_MS)
#define HISTORY_BYTES (4U << 20)

static struct profile *record_moment(const struct snapshot *snapshot,
				     struct recorder_options options, struct failure *failure)
{
	options.sample_hz = SAMPLE_HZ;
	options.flight = (struct flight_options){ UINT64_MAX, HISTORY_BYTES };

	struct recorder *recorder = recorder_new(&options, failure);
	struct profile *profile = NULL;
	bool has_attached = false;

	/* One that has ended meanwhile keeps the stacks that it has. */
	vec_for_each(process, &snapshot->processes)
		has_attached |= recorder && recorder_attach(recorder, (pid_t)process->pid, failure);
	if (has_attached) {
		recorder_run(recorder, monotonic_ns() + LENGTH_NS, -1);
		profile = recorder_recall(recorder, 0, UINT64_MAX);
	}
	recorder_free(recorder);
	return profile;
}

static bool stack_has(const struct profile *profile, uint32_t node, const char *name)
{
	for (; node != ROOT_NODE; node = profile_node(profile, node)->key.parent) {
		const struct function *function =
			profile_function(profile, profile_node_function(profile, node));

		if (!strcmp(profile_string(profile, function->key.name), name))
			return true;
	}
	return false;
}

static void take_stack(struct snapshot_thread *thread, const struct profile *profile,
		       const struct segment *segment)
{
	enum thread_state state = segment->state == STATE_RUNQUEUE ? STATE_CPU : segment->state;

	/* Who held the GIL was read at another moment, and must not contradict this one. */
	if (state != thread->state || stack_has(profile, segment->node, FRAME_NAME_GIL_RELEASED))
		thread->holds_gil = false;
	if (state != STATE_LOCK_WAIT) {
		thread->awaits_owned_lock = false;
		thread->lock_owner_tid = 0;
	}
	thread->state = state;
	thread->node = segment->node;
	thread->stack_is_steady = true;
}

/* A dump has none. */
static void drop_notes_on_times(struct profile *profile)
{
	struct table notes = profile->notes;

	profile->notes = TABLE_OF(struct remark);
	table_for_each(const struct remark, note, &notes) {
		if (strstr(profile_string(profile, note->key), FRAME_NAME_KERNEL))
			table_intern(&profile->notes, &note->key);
	}
	table_clear(&notes);
}

struct last_segment {
	uint32_t key; /* a tid */
	const struct segment *segment;
};

bool dump_add_native(struct snapshot *snapshot, struct recorder_options options,
		     struct failure *failure)
{
	struct profile *moment = record_moment(snapshot, options, failure),
		       *profile = snapshot->profile;
	struct table lasts = TABLE_OF(struct last_segment);

	if (!moment)
		return false;
	table_clear(&moment->estimated);
	drop_notes_on_times(moment);
	profile_merge(profile, moment);
	profile_free(moment);
	vec_for_each(segment, &profile->timeline) {
		if (!stack_has(profile, segment->node, FRAME_NAME_UNKNOWN) &&
		    !stack_has(profile, segment->node, FRAME_NAME_STOLEN) &&
		    !stack_has(profile, segment->node, FRAME_NAME_WAKE_UP))
			((struct last_segment *)table_upsert(
				 &lasts, &profile_thread(profile, segment->thread)->key.tid))
				->segment = segment;
	}
	vec_for_each(process, &snapshot->processes) {
		vec_for_each(thread, &process->threads) {
			const struct last_segment *last = table_find(&lasts, &thread->tid);

			if (last)
				take_stack(thread, profile, last->segment);
		}
	}
	table_clear(&lasts);
	return true;
}
