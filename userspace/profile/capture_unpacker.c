#include "profile/capture_unpacker.h"

#include "profile/requests.h"

#define SIGNAL_CNT 128
/* Reports spell out the two stacks of each incident. This is twice the most Python frames. */
#define INCIDENTS_MAX_FRAMES (PROFILE_MAX_INCIDENTS * 2UL * 2048)

void unpacker_add_sample(struct unpacker *unpacker, struct sample *sample, bool is_by_task)
{
	choice(unpacker, sample->key.state, is_by_task ? SAMPLE_STATE_CNT : STATE_CNT);
	require(unpacker, !is_by_task || unpacker->profile->has_tasks, MISSING_PART);
	if (!require(unpacker, sample->key.node != ROOT_NODE, "a sample has no stack"))
		return;
	if (is_by_task) {
		profile_add_task_sample(unpacker->profile, sample);
		return;
	}
	sample->spawned_ns = sample->longest_step_ns = 0;
	profile_add_sample(unpacker->profile, sample);
}

void unpacker_add_segment(struct unpacker *unpacker, const struct segment *segment)
{
	struct profile *profile = unpacker->profile;
	size_t count = profile->timeline.count;
	uint64_t earliest_ns = count ? profile->timeline.items[count - 1].start_ns : 0;

	choice(unpacker, segment->state, STATE_CNT);
	if (require(unpacker,
		    segment->node != ROOT_NODE && segment->start_ns >= earliest_ns &&
			    segment->start_ns <= PROFILE_MAX_SUM,
		    "its timeline is out of order, or lacks a stack"))
		vec_push(&profile->timeline, *segment);
}

static void check_conduct(struct unpacker *unpacker, const struct conduct *conduct)
{
	enum thread_state cause = choice(unpacker, conduct->cause, SAMPLE_STATE_CNT);

	require(unpacker, conduct->node_ns <= conduct->state_ns[cause],
		"an incident's stack has more time than its cause");
}

static bool check_verdict(struct unpacker *unpacker, const struct incident *incident)
{
	choice(unpacker, incident->signal, SIGNAL_CNT);
	check_conduct(unpacker, &incident->culprit);
	check_conduct(unpacker, &incident->holder);
	return require(unpacker, incident->start_unix_ns <= INT64_MAX - incident->duration_ns,
		       "an incident's time is impossible");
}

static void count_frames(struct unpacker *unpacker, uint32_t node)
{
	for (; node != ROOT_NODE && !unpacker->fault;
	     node = profile_node(unpacker->profile, node)->key.parent)
		require(unpacker, ++unpacker->sums->incident_frame_cnt <= INCIDENTS_MAX_FRAMES,
			"its incidents' stacks are impossibly deep");
}

/* A report lists only a few of these, so their stacks need no bound. */
void unpacker_add_slow_request(struct unpacker *unpacker, const struct incident *request)
{
	if (check_verdict(unpacker, request) &&
	    require(unpacker, request->kind == INCIDENT_REQUEST, UNKNOWN_VALUE))
		profile_add_slow_request(unpacker->profile, request);
}

void unpacker_add_suppressed_firing(struct unpacker *unpacker, const struct incident *firing)
{
	if (check_verdict(unpacker, firing))
		vec_push(&unpacker->profile->suppressed_firings, *firing);
}

void unpacker_add_incident(struct unpacker *unpacker, const struct incident *incident)
{
	require(unpacker, ++unpacker->sums->incident_cnt <= PROFILE_MAX_INCIDENTS,
		"it has too many incidents");
	count_frames(unpacker, incident->culprit.node);
	count_frames(unpacker, incident->holder.node);
	if (check_verdict(unpacker, incident))
		profile_add_incident(unpacker->profile, incident);
}
