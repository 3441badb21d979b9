/* Nothing in a file is trusted: every index is checked, and mapped to the model's own. */
#include "profile/capture_message.h"

#include "capture.pb-c.h"
#include "profile/command_line.h"
#include "util/alloc.h"
#include "util/text.h"

#define UNKNOWN_VALUE "it has a value that its format version doesn't know"
#define MISSING_PART "it refers to something that it doesn't contain"

#define SIGNAL_CNT 128
/* Reports spell out the two stacks of each incident. This is twice the most Python frames. */
#define INCIDENTS_MAX_FRAMES (PROFILE_MAX_INCIDENTS * 2UL * 2048)

/* The model's index for each of the file's. */
struct index_map {
	VEC(uint32_t) indexes;
};

struct unpacker {
	const Pvp__Capture *message;
	struct profile *profile;
	const char *fault;
	uint64_t sum;
	uint64_t incident_frame_cnt;
	/*
	 * The model's index for each of the file's strings, or 0 until it is used. An old capture
	 * has whole command lines, some of which nothing refers to, and a new one must not inherit
	 * them.
	 */
	uint32_t *strings;
	uint32_t *commands;	   /* likewise, as masked command lines */
	struct index_map mappings; /* plus one, on both sides */
	struct index_map frames;
	struct index_map nodes;
	struct index_map processes;
	struct index_map threads;
};

static bool require(struct unpacker *unpacker, bool holds, const char *fault)
{
	if (!holds && !unpacker->fault)
		unpacker->fault = fault;
	return !unpacker->fault;
}

static uint32_t resolve(struct unpacker *unpacker, const struct index_map *map, uint32_t index)
{
	if (index < map->indexes.count)
		return map->indexes.items[index];
	require(unpacker, false, MISSING_PART);
	return 0;
}

static uint32_t intern_once(struct unpacker *unpacker, uint32_t *known, uint32_t index,
			    char *(*convert)(const void *bytes, size_t size))
{
	if (!require(unpacker, index < unpacker->message->n_strings, MISSING_PART))
		return 0;

	const ProtobufCBinaryData *bytes = &unpacker->message->strings[index];

	if (!known[index] && bytes->len) {
		char *text = convert(bytes->data, bytes->len);

		known[index] = profile_intern(unpacker->profile, text);
		free(text);
	}
	return known[index];
}

static uint32_t string(struct unpacker *unpacker, uint32_t index)
{
	return intern_once(unpacker, unpacker->strings, index, text_from_bytes);
}

static uint32_t command(struct unpacker *unpacker, uint32_t index)
{
	return intern_once(unpacker, unpacker->commands, index, command_line_mask);
}

static uint64_t amount(struct unpacker *unpacker, uint64_t value)
{
	if (!require(unpacker, value <= PROFILE_MAX_SUM - unpacker->sum,
		     "its figures are impossibly large"))
		return 0;
	unpacker->sum += value;
	return value;
}

static uint32_t choice(struct unpacker *unpacker, uint32_t value, uint32_t choice_cnt)
{
	return require(unpacker, value < choice_cnt, UNKNOWN_VALUE) ? value : 0;
}

static bool require_columns(struct unpacker *unpacker, bool equal)
{
	return require(unpacker, equal, "the columns of a list differ in length");
}

static bool fits(size_t optional_cnt, size_t count)
{
	return !optional_cnt || optional_cnt == count;
}

static void unpack_mappings(struct unpacker *unpacker)
{
	vec_push(&unpacker->mappings.indexes, 0);
	for (size_t i = 0; i < unpacker->message->n_mappings; i++) {
		const Pvp__Mapping *source = unpacker->message->mappings[i];
		struct mapping mapping = {
			{ string(unpacker, source->path), string(unpacker, source->build_id) },
			source->start_address,
			source->end_address,
			source->file_offset,
			source->is_interpreter,
		};

		vec_push(&unpacker->mappings.indexes,
			 profile_add_mapping(unpacker->profile, &mapping));
	}
}

static void unpack_frames(struct unpacker *unpacker, const Pvp__Frames *frames)
{
	if (!frames ||
	    !require_columns(unpacker, frames->n_line == frames->n_function &&
					       fits(frames->n_address, frames->n_function)))
		return;
	for (size_t i = 0; i < frames->n_function; i++) {
		if (!require(unpacker, frames->function[i] < unpacker->message->n_functions,
			     "a frame has no function"))
			return;

		const Pvp__Function *source = unpacker->message->functions[frames->function[i]];
		struct function function = {
			.key.kind = choice(unpacker, source->kind, FRAME_REGION + 1),
			.key.name = string(unpacker, source->name),
			.key.file = string(unpacker, source->file),
			.key.first_line = source->first_line,
			.key.mapping = resolve(unpacker, &unpacker->mappings, source->mapping),
			.addr = frames->n_address ? frames->address[i] : 0,
			.short_file = string(unpacker, source->short_file),
			.hides_traceback = source->hides_traceback,
		};

		vec_push(&unpacker->frames.indexes,
			 profile_add_frame(unpacker->profile, &function, frames->line[i]));
	}
}

static void unpack_nodes(struct unpacker *unpacker, const Pvp__Nodes *nodes)
{
	vec_push(&unpacker->nodes.indexes, ROOT_NODE);
	if (!nodes || !require_columns(unpacker, nodes->n_frame == nodes->n_parent))
		return;
	for (size_t i = 0; i < nodes->n_parent; i++) {
		uint32_t parent = resolve(unpacker, &unpacker->nodes, nodes->parent[i]);
		uint32_t frame = resolve(unpacker, &unpacker->frames, nodes->frame[i]);

		vec_push(&unpacker->nodes.indexes,
			 profile_add_node(unpacker->profile, parent, frame));
	}
}

static void unpack_process(struct unpacker *unpacker, const Pvp__Process *source)
{
	struct process_key key = { source->start_boot_ns, source->pid };
	uint32_t index = table_intern(&unpacker->profile->processes, &key);
	struct process *process = table_at(&unpacker->profile->processes, index);

	process->command = command(unpacker, source->command);
	process->python = string(unpacker, source->python);
	process->gc_source = choice(unpacker, source->gc_source, GC_SOURCE_CNT);
	for (size_t i = 0; i < source->n_labels; i++) {
		struct label_key label_key = { index, string(unpacker, source->labels[i]->key) };
		struct label *label = table_upsert(&unpacker->profile->labels, &label_key);

		label->value = string(unpacker, source->labels[i]->value);
	}
	vec_push(&unpacker->processes.indexes, index);
}

static void unpack_thread(struct unpacker *unpacker, const Pvp__Thread *source)
{
	struct thread_key key = { source->start_boot_ns,
				  resolve(unpacker, &unpacker->processes, source->process),
				  source->tid };
	uint32_t index = table_intern(&unpacker->profile->threads, &key);
	struct thread *thread = table_at(&unpacker->profile->threads, index);

	thread->name = string(unpacker, source->name);
	thread->last_node = resolve(unpacker, &unpacker->nodes, source->last_node);
	thread->switch_cnt += amount(unpacker, source->switches);
	for (size_t i = 0; i < source->n_gc_pauses; i++) {
		const Pvp__GcPauses *pauses = source->gc_pauses[i];

		gc_pauses_add(&thread->gc_pauses[choice(unpacker, pauses->generation,
							GC_GENERATION_SLOTS)],
			      &(struct gc_pauses){ amount(unpacker, pauses->count),
						   amount(unpacker, pauses->total_ns),
						   amount(unpacker, pauses->longest_ns) });
	}
	vec_push(&unpacker->threads.indexes, index);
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
	for (size_t i = 0; i < count; i++) {
		struct sample sample = {
			.key.thread = resolve(unpacker, &unpacker->threads, samples->thread[i]),
			.key.node = resolve(unpacker, &unpacker->nodes, samples->node[i]),
			.key.state = choice(unpacker, samples->state[i],
					    of_tasks ? SAMPLE_STATE_CNT : STATE_CNT),
			.key.gc_generation =
				choice(unpacker, samples->gc_generation[i], GC_GENERATION_SLOTS),
			.time_ns = amount(unpacker, samples->time[i]),
			.sample_cnt = amount(unpacker, samples->sample_count[i]),
			.call_cnt = optional_amount(unpacker, samples->calls, i),
			.resume_cnt = optional_amount(unpacker, samples->resumes, i),
		};

		if (!require(unpacker, sample.key.node != ROOT_NODE, "a sample has no stack"))
			return;
		if (!of_tasks) {
			profile_add_sample(unpacker->profile, &sample);
			continue;
		}
		sample.spawned_ns = optional_amount(unpacker, samples->task_time, i);
		sample.longest_step_ns = optional_amount(unpacker, samples->longest_step, i);
		profile_add_task_sample(unpacker->profile, &sample);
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
	for (size_t i = 0; i < count; i++) {
		struct segment segment = {
			.thread = resolve(unpacker, &unpacker->threads, timeline->thread[i]),
			.node = resolve(unpacker, &unpacker->nodes, timeline->node[i]),
			.state = choice(unpacker, timeline->state[i], STATE_CNT),
			.start_ns = timeline->start_ns[i],
			.duration_ns = amount(unpacker, timeline->duration_ns[i]),
			.task_node = timeline->n_task_node ? resolve(unpacker, &unpacker->nodes,
								     timeline->task_node[i])
							   : ROOT_NODE,
		};

		if (!require(unpacker,
			     segment.node != ROOT_NODE && segment.start_ns <= PROFILE_MAX_SUM &&
				     (!i || segment.start_ns >= timeline->start_ns[i - 1]),
			     "its timeline is out of order, or lacks a stack"))
			return;
		vec_push(&unpacker->profile->timeline, segment);
	}
}

static struct conduct unpack_conduct(struct unpacker *unpacker, const Pvp__Conduct *source)
{
	if (!require(unpacker, source && source->n_state_ns == STATE_CNT,
		     "an incident lacks its states") ||
	    !source)
		return (struct conduct){ 0 };

	struct conduct conduct = {
		.tid = source->tid,
		.thread_name = string(unpacker, source->thread_name),
		.cause = choice(unpacker, source->cause, STATE_CNT),
		.node = resolve(unpacker, &unpacker->nodes, source->node),
		.node_ns = amount(unpacker, source->node_ns),
	};

	for (int state = 0; state < STATE_CNT; state++)
		conduct.state_ns[state] = amount(unpacker, source->state_ns[state]);
	for (uint32_t node = conduct.node; node != ROOT_NODE && !unpacker->fault;
	     node = profile_node(unpacker->profile, node)->key.parent)
		require(unpacker, ++unpacker->incident_frame_cnt <= INCIDENTS_MAX_FRAMES,
			"its incidents' stacks are impossibly deep");
	require(unpacker, conduct.node_ns <= conduct.state_ns[conduct.cause],
		"an incident's stack has more time than its cause");
	return conduct;
}

static void unpack_incident(struct unpacker *unpacker, const Pvp__Incident *source)
{
	struct incident incident = {
		.kind = choice(unpacker, source->kind, INCIDENT_KIND_CNT),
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
		.signal = choice(unpacker, source->signal, SIGNAL_CNT),
		.is_out_of_memory = source->out_of_memory,
	};

	if (source->holder)
		incident.holder = unpack_conduct(unpacker, source->holder);
	if (require(unpacker, incident.start_unix_ns <= INT64_MAX - incident.duration_ns,
		    "an incident's time is impossible"))
		profile_add_incident(unpacker->profile, &incident);
}

static void unpack_tracing(struct unpacker *unpacker, const Pvp__Tracing *tracing)
{
	if (tracing)
		unpacker->profile->tracing = (struct tracing){
			.feed = string(unpacker, tracing->feed),
			.call_cost_ns = amount(unpacker, tracing->call_cost_ns),
			.memory_bytes = amount(unpacker, tracing->memory_bytes),
		};
}

static void unpack_remarks(struct unpacker *unpacker, const uint32_t *strings, size_t count,
			   struct table *remarks)
{
	for (size_t i = 0; i < count; i++)
		table_intern(remarks, &(uint32_t){ string(unpacker, strings[i]) });
}

static void unpack_all(struct unpacker *unpacker)
{
	const Pvp__Capture *message = unpacker->message;
	struct profile *profile = unpacker->profile;

	profile->kind = choice(unpacker, message->kind, PROFILE_IMPORTED);
	choice(unpacker, message->unit, PVP__UNIT__NANOSECONDS + 1);
	require(unpacker, message->start_unix_ns <= INT64_MAX, "its start time is impossible");
	profile->start_unix_ns = message->start_unix_ns;
	profile->duration_ns = amount(unpacker, message->duration_ns);
	profile->sample_hz = message->sample_hz;
	profile->frame_sources = message->frame_sources;
	profile->window_cnt = message->window_count;
	profile->command_line = command(unpacker, message->command_line);
	unpack_mappings(unpacker);
	unpack_frames(unpacker, message->frames);
	unpack_nodes(unpacker, message->nodes);
	for (size_t i = 0; i < message->n_processes; i++)
		unpack_process(unpacker, message->processes[i]);
	for (size_t i = 0; i < message->n_threads; i++)
		unpack_thread(unpacker, message->threads[i]);
	unpack_samples(unpacker, message->samples, false);
	unpack_samples(unpacker, message->task_samples, true);
	profile->has_tasks = message->task_samples;
	unpack_timeline(unpacker, message->timeline);
	require(unpacker, message->n_incidents <= PROFILE_MAX_INCIDENTS,
		"it has too many incidents");
	for (size_t i = 0; i < message->n_incidents && !unpacker->fault; i++)
		unpack_incident(unpacker, message->incidents[i]);
	unpack_tracing(unpacker, message->tracing);
	for (size_t i = 0; i < message->n_losses; i++)
		profile_add_loss(
			profile,
			profile_string(profile, string(unpacker, message->losses[i]->cause)),
			amount(unpacker, message->losses[i]->count));
	unpack_remarks(unpacker, message->estimated, message->n_estimated, &profile->estimated);
	unpack_remarks(unpacker, message->notes, message->n_notes, &profile->notes);
}

struct profile *capture_message_unpack(const uint8_t *body, size_t size, const char **out_fault)
{
	Pvp__Capture *message = pvp__capture__unpack(NULL, size, body);

	if (!message) {
		*out_fault = CAPTURE_FAULT_MALFORMED;
		return NULL;
	}

	struct unpacker unpacker = {
		.message = message,
		.profile = profile_new(),
		.strings = alloc_zeroed(message->n_strings, sizeof(uint32_t)),
		.commands = alloc_zeroed(message->n_strings, sizeof(uint32_t)),
	};

	unpack_all(&unpacker);
	unpacker.profile->figure_sum = unpacker.sum;
	free(unpacker.strings);
	free(unpacker.commands);
	free(unpacker.mappings.indexes.items);
	free(unpacker.frames.indexes.items);
	free(unpacker.nodes.indexes.items);
	free(unpacker.processes.indexes.items);
	free(unpacker.threads.indexes.items);
	pvp__capture__free_unpacked(message, NULL);
	*out_fault = unpacker.fault;
	if (!unpacker.fault)
		return unpacker.profile;
	profile_free(unpacker.profile);
	return NULL;
}
