/* Nothing in a file is trusted: every index is checked, and mapped to the model's own. */
#include "profile/capture_message.h"

#include "profile/capture_unpack_rows.h"
#include "profile/capture_unpack_v5.h"
#include "profile/command_line.h"

static uint32_t command(struct unpacker *unpacker, uint32_t index)
{
	return intern_once(unpacker, unpacker->commands, index, command_line_mask);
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
	profile->ends_command = message->ends_command;
	profile->window_cnt = message->window_count;
	profile->command_line = command(unpacker, message->command_line);
	unpack_mappings(unpacker);
	unpack_frames(unpacker, message->frames);
	unpack_nodes(unpacker, message->nodes);
	for (size_t i = 0; i < message->n_processes; i++)
		unpack_process(unpacker, message->processes[i]);
	for (size_t i = 0; i < message->n_threads; i++)
		unpack_thread(unpacker, message->threads[i]);
	profile->has_requests = message->has_requests;
	profile->has_allocations = message->has_allocations;
	profile->has_tasks = message->has_tasks || message->task_samples;
	capture_unpack_v5(unpacker);
	capture_unpack_rows(unpacker);
	unpack_tracing(unpacker, message->tracing);
	for (size_t i = 0; i < message->n_losses; i++)
		profile_add_loss(
			profile,
			profile_string(profile, string(unpacker, message->losses[i]->cause)),
			amount(unpacker, message->losses[i]->count));
	unpack_remarks(unpacker, message->estimated, message->n_estimated, &profile->estimated);
	unpack_remarks(unpacker, message->notes, message->n_notes, &profile->notes);
}

struct profile *capture_message_unpack(const uint8_t *body, size_t size, struct capture_sums *sums,
				       const char **out_fault)
{
	Pvp__Capture *message = pvp__capture__unpack(NULL, size, body);

	if (!message) {
		*out_fault = CAPTURE_FAULT_MALFORMED;
		return NULL;
	}

	struct unpacker unpacker = {
		.message = message,
		.sums = sums,
		.profile = profile_new(),
		.strings = alloc_zeroed(message->n_strings, sizeof(uint32_t)),
		.commands = alloc_zeroed(message->n_strings, sizeof(uint32_t)),
	};

	unpack_all(&unpacker);
	unpacker.profile->figure_sum = sums->figure_sum;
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
