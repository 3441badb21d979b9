#include "profile/capture_unpack_v5.h"

#include "profile/capture_schema.h"

/* By Pvp__IncidentKind. */
static const enum incident_kind incident_kinds[] = { INCIDENT_STALL, INCIDENT_GC, INCIDENT_GIL_WAIT,
						     INCIDENT_CPU, INCIDENT_CRASH };

static enum thread_state unpack_state(struct unpacker *unpacker, uint32_t number)
{
	return state_from_file(choice(unpacker, number, PVP__STATE__AWAITING + 1));
}

static uint64_t optional_amount(struct unpacker *unpacker, const uint64_t *column, size_t row)
{
	return column ? amount(unpacker, column[row]) : 0;
}

static void unpack_samples(struct unpacker *unpacker, const Pvp__Samples *samples, bool of_tasks)
{
	size_t count = samples ? samples->n_thread : 0;

	if (!samples ||
	    !require_columns(
		    unpacker,
		    samples->n_node == count && samples->n_state == count &&
			    samples->n_gc_generation == count && samples->n_time == count &&
			    samples->n_sample_count == count && fits(samples->n_calls, count) &&
			    fits(samples->n_resumes, count) && fits(samples->n_task_time, count) &&
			    fits(samples->n_longest_step, count)))
		return;
	for (size_t i = 0; i < count && !unpacker->fault; i++) {
		struct sample sample = {
			.key.thread = resolve(unpacker, &unpacker->threads, samples->thread[i]),
			.key.node = resolve(unpacker, &unpacker->nodes, samples->node[i]),
			.key.state = unpack_state(unpacker, samples->state[i]),
			.key.gc_generation =
				choice(unpacker, samples->gc_generation[i], GC_GENERATION_SLOTS),
			.time_ns = amount(unpacker, samples->time[i]),
			.sample_cnt = amount(unpacker, samples->sample_count[i]),
			.call_cnt = optional_amount(unpacker, samples->calls, i),
			.resume_cnt = optional_amount(unpacker, samples->resumes, i),
			.spawned_ns = optional_amount(unpacker, samples->task_time, i),
			.longest_step_ns = optional_amount(unpacker, samples->longest_step, i),
		};

		unpacker_add_sample(unpacker, &sample, of_tasks);
	}
}

static void unpack_timeline(struct unpacker *unpacker, const Pvp__Timeline *timeline)
{
	size_t count = timeline ? timeline->n_thread : 0;

	if (!timeline ||
	    !require_columns(unpacker, timeline->n_node == count && timeline->n_state == count &&
					       timeline->n_start_ns == count &&
					       timeline->n_duration_ns == count &&
					       fits(timeline->n_task_node, count)))
		return;
	for (size_t i = 0; i < count && !unpacker->fault; i++) {
		struct segment segment = {
			.thread = resolve(unpacker, &unpacker->threads, timeline->thread[i]),
			.node = resolve(unpacker, &unpacker->nodes, timeline->node[i]),
			.state = unpack_state(unpacker, timeline->state[i]),
			.start_ns = timeline->start_ns[i],
			.duration_ns = amount(unpacker, timeline->duration_ns[i]),
			.task_node = timeline->n_task_node ? resolve(unpacker, &unpacker->nodes,
								     timeline->task_node[i])
							   : ROOT_NODE,
		};

		unpacker_add_segment(unpacker, &segment);
	}
}

static struct conduct unpack_conduct(struct unpacker *unpacker, const Pvp__Conduct *source)
{
	if (!require(unpacker, source && source->n_state_ns == PVP__STATE__OTHER + 1,
		     "an incident lacks its states") ||
	    !source)
		return (struct conduct){ 0 };

	struct conduct conduct = {
		.tid = source->tid,
		.thread_name = string(unpacker, source->thread_name),
		.cause = unpack_state(unpacker, source->cause),
		.node = resolve(unpacker, &unpacker->nodes, source->node),
		.node_ns = amount(unpacker, source->node_ns),
	};

	for (uint32_t state = 0; state < source->n_state_ns; state++)
		conduct.state_ns[state_from_file(state)] =
			amount(unpacker, source->state_ns[state]);
	return conduct;
}

static void unpack_incident(struct unpacker *unpacker, const Pvp__Incident *source)
{
	struct incident incident = {
		.kind = incident_kinds[choice(unpacker, source->kind, ARRAY_LEN(incident_kinds))],
		.rule = string(unpacker, source->rule),
		.start_unix_ns = source->start_unix_ns,
		.duration_ns = amount(unpacker, source->duration_ns),
		.began_earlier = source->began_earlier,
		.is_ongoing = source->ongoing,
		.is_estimate = source->estimated,
		.thread = resolve(unpacker, &unpacker->threads, source->thread),
		.culprit = unpack_conduct(unpacker, source->culprit),
		.task = string(unpacker, source->task),
		.holder_cnt = source->holder_count,
		.has_holder = source->holder,
		.cpu_ns = amount(unpacker, source->cpu_ns),
		.signal = source->signal,
		.is_out_of_memory = source->out_of_memory,
	};

	if (source->holder)
		incident.holder = unpack_conduct(unpacker, source->holder);
	unpacker_add_incident(unpacker, &incident);
}

void capture_unpack_v5(struct unpacker *unpacker)
{
	const Pvp__Capture *message = unpacker->message;

	unpack_samples(unpacker, message->samples, false);
	unpack_samples(unpacker, message->task_samples, true);
	unpack_timeline(unpacker, message->timeline);
	for (size_t i = 0; i < message->n_incidents && !unpacker->fault; i++)
		unpack_incident(unpacker, message->incidents[i]);
}
