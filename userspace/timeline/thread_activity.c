#include "timeline/thread_activity.h"

#include "portable.h"

/* A function with less than this part of the cause is one among many, and its caller is named. */
#define GUILT_MIN_RATIO 3
#define GIL_QUEUEING_RATIO 4

static uint64_t time_in_range_ns(const struct segment *segment, struct conduct_range range)
{
	return excess_u64(min_u64(segment->start_ns + segment->duration_ns, range.to_ns),
			  max_u64(segment->start_ns, range.from_ns));
}

static uint64_t time_in_ranges_ns(const struct segment *segment, const conduct_ranges *ranges)
{
	uint64_t sum_ns = 0;

	vec_for_each(range, ranges)
		sum_ns += time_in_range_ns(segment, *range);
	return sum_ns;
}

/* The time of the cause under each node, for the caller to free. */
static uint64_t *weigh_nodes(const struct profile *profile, uint32_t thread,
			     const struct conduct *conduct, const conduct_ranges *ranges,
			     bool by_task)
{
	uint64_t *weights_ns = alloc_zeroed(profile->nodes.count, sizeof(*weights_ns));

	vec_for_each(segment, &profile->timeline) {
		if (segment->thread == thread && segment->state == conduct->cause)
			weights_ns[by_task ? segment->task_node : segment->node] +=
				time_in_ranges_ns(segment, ranges);
	}
	for (uint32_t i = profile->nodes.count - 1; i != ROOT_NODE; i--)
		weights_ns[profile_node(profile, i)->key.parent] += weights_ns[i];
	return weights_ns;
}

/* The heaviest line of the heaviest function under a node; the root if none stands out. */
static uint32_t choose_child(const struct profile *profile, const uint64_t *weights_ns,
			     const frame_list *nodes, uint32_t parent)
{
	uint32_t best = ROOT_NODE;
	uint64_t best_ns = 0;

	vec_for_each(node, nodes) {
		uint64_t function_ns = 0;

		if (profile_node(profile, *node)->key.parent != parent)
			continue;
		vec_for_each(other, nodes) {
			if (profile_node(profile, *other)->key.parent == parent &&
			    profile_node_function(profile, *other) ==
				    profile_node_function(profile, *node))
				function_ns += weights_ns[*other];
		}
		if (function_ns > best_ns ||
		    (function_ns == best_ns && weights_ns[*node] > weights_ns[best])) {
			best = *node;
			best_ns = function_ns;
		}
	}
	return parent == ROOT_NODE || best_ns >= weights_ns[ROOT_NODE] / GUILT_MIN_RATIO
		       ? best
		       : ROOT_NODE;
}

static uint32_t follow_heaviest(const struct profile *profile, const uint64_t *weights_ns)
{
	frame_list nodes = { 0 };
	uint32_t node = ROOT_NODE;

	for (uint32_t i = ROOT_NODE + 1; i < profile->nodes.count; i++) {
		if (weights_ns[i])
			vec_push(&nodes, i);
	}
	for (uint32_t child; (child = choose_child(profile, weights_ns, &nodes, node));)
		node = child;
	free(nodes.items);
	return node;
}

/* With the state that has most time as its cause, unless that is `ruled_out`. */
static struct conduct sum_states(const struct profile *profile, uint32_t thread,
				 const conduct_ranges *ranges, enum thread_state ruled_out)
{
	struct conduct conduct = { profile_thread(profile, thread)->key.tid,
				   profile_thread(profile, thread)->name };

	vec_for_each(segment, &profile->timeline) {
		if (segment->thread == thread)
			conduct.state_ns[segment->state] += time_in_ranges_ns(segment, ranges);
	}
	for (enum thread_state state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (state != ruled_out && conduct.state_ns[state] > conduct.state_ns[conduct.cause])
			conduct.cause = state;
	}
	return conduct;
}

static struct conduct with_stack(const struct profile *profile, uint32_t thread,
				 const conduct_ranges *ranges, struct conduct conduct)
{
	uint64_t *weights_ns = weigh_nodes(profile, thread, &conduct, ranges, false);

	conduct.node = follow_heaviest(profile, weights_ns);
	conduct.node_ns = conduct.node == ROOT_NODE ? 0 : weights_ns[conduct.node];
	free(weights_ns);
	return conduct;
}

struct conduct conduct_judge_holder(const struct profile *profile, uint32_t thread,
				    const conduct_ranges *ranges)
{
	return with_stack(profile, thread, ranges,
			  sum_states(profile, thread, ranges, STATE_GIL_WAIT));
}

struct conduct conduct_judge(const struct profile *profile, uint32_t thread,
			     struct conduct_range range, enum thread_state presumed)
{
	const conduct_ranges ranges = { &range, 1 };
	struct conduct conduct = sum_states(profile, thread, &ranges, NO_STATE);

	/* A GIL waiter wakes every 5 ms to ask again, and on a busy host queues each time. */
	if (conduct.cause == STATE_RUNQUEUE &&
	    conduct.state_ns[STATE_GIL_WAIT] >
		    conduct.state_ns[STATE_CPU] +
			    conduct.state_ns[STATE_RUNQUEUE] / GIL_QUEUEING_RATIO)
		conduct.cause = STATE_GIL_WAIT;
	/* High CPU use may well be collections. */
	if (presumed == STATE_CPU && conduct.state_ns[STATE_GC] > conduct.state_ns[STATE_CPU])
		presumed = STATE_GC;
	if (presumed != NO_STATE && conduct.state_ns[presumed])
		conduct.cause = presumed;
	return with_stack(profile, thread, &ranges, conduct);
}

uint64_t *conduct_sum_cpu(const struct profile *profile, struct conduct_range range)
{
	uint64_t *cpu_ns = alloc_zeroed(profile->threads.count, sizeof(*cpu_ns));

	vec_for_each(segment, &profile->timeline) {
		if (state_is_on_cpu(segment->state))
			cpu_ns[segment->thread] += time_in_range_ns(segment, range);
	}
	return cpu_ns;
}

uint32_t conduct_task_node(const struct profile *profile, uint32_t thread,
			   const struct conduct *conduct, struct conduct_range range)
{
	uint64_t *weights_ns =
		weigh_nodes(profile, thread, conduct, &(conduct_ranges){ &range, 1 }, true);
	uint32_t node = follow_heaviest(profile, weights_ns);

	if (weights_ns[node] < weights_ns[ROOT_NODE] / GUILT_MIN_RATIO / 2)
		node = ROOT_NODE;
	free(weights_ns);
	return node;
}

static uint32_t find_majority(const uint64_t *times_ns, uint32_t count, uint64_t whole_ns)
{
	for (uint32_t i = 0; i < count; i++) {
		if (times_ns[i] > whole_ns / 2)
			return i;
	}
	return 0;
}

struct sample_labels conduct_labels(const struct profile *profile, uint32_t thread,
				    const struct conduct *conduct, struct conduct_range range)
{
	uint32_t string_cnt = profile->strings.entries.count;
	uint64_t *endpoints_ns = alloc_zeroed(string_cnt, sizeof(*endpoints_ns));
	uint64_t *peers_ns = alloc_zeroed(string_cnt, sizeof(*peers_ns)), longest_ns = 0;
	struct sample_labels labels = { 0 };

	vec_for_each(segment, &profile->timeline) {
		uint64_t time_ns = time_in_range_ns(segment, range);

		if (segment->thread != thread || segment->state != conduct->cause)
			continue;
		endpoints_ns[segment->labels.endpoint] += time_ns;
		peers_ns[segment->labels.peer] += time_ns;
		if (segment->labels.holder && time_ns > longest_ns) {
			labels.holder = segment->labels.holder;
			longest_ns = time_ns;
		}
	}
	labels.endpoint =
		find_majority(endpoints_ns, string_cnt, conduct->state_ns[conduct->cause]);
	labels.peer = find_majority(peers_ns, string_cnt, conduct->state_ns[conduct->cause]);
	free(endpoints_ns);
	free(peers_ns);
	return labels;
}
