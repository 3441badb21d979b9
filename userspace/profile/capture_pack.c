#include "profile/capture_message.h"

#include "profile/capture_pack_rows.h"

/* The profile's own, then those that only the file has. */
static void pack_strings(struct blocks *blocks, const struct profile *profile,
			 const struct string_pool *more, Pvp__Capture *out)
{
	uint32_t own_cnt = profile->strings.entries.count;

	make_list(blocks, out, strings, own_cnt + more->entries.count - 1);
	for (uint32_t i = 0; i < out->n_strings; i++)
		out->strings[i] = bytes_of(i < own_cnt ? profile_string(profile, i)
						       : string_pool_at(more, i - own_cnt + 1));
}

static void pack_stacks(struct blocks *blocks, const struct profile *profile, Pvp__Capture *out)
{
	make_list(blocks, out, functions, profile->functions.count);
	for (uint32_t i = 0; i < profile->functions.count; i++) {
		const struct function *function = profile_function(profile, i);
		Pvp__Function message = PVP__FUNCTION__INIT;

		message.kind = (Pvp__FrameKind)function->key.kind;
		message.name = function->key.name;
		message.file = function->key.file;
		message.short_file = function->short_file;
		message.first_line = function->key.first_line;
		message.mapping = function->key.mapping;
		message.hides_traceback = function->hides_traceback;
		out->functions[i] = keep(blocks, &message, sizeof(message));
	}
	make_list(blocks, out->frames, function, profile->frames.count);
	make_list(blocks, out->frames, line, profile->frames.count);
	for (uint32_t i = 0; i < profile->frames.count; i++) {
		out->frames->function[i] = profile_frame(profile, i)->key.function;
		out->frames->line[i] = profile_frame(profile, i)->key.line;
	}
	make_list(blocks, out->nodes, parent, profile->nodes.count - 1);
	make_list(blocks, out->nodes, frame, profile->nodes.count - 1);
	for (uint32_t i = 1; i < profile->nodes.count; i++) {
		out->nodes->parent[i - 1] = profile_node(profile, i)->key.parent;
		out->nodes->frame[i - 1] = profile_node(profile, i)->key.frame;
	}
}

static void pack_mappings(struct blocks *blocks, const struct profile *profile, Pvp__Capture *out)
{
	make_list(blocks, out, mappings, profile->mappings.count);
	for (uint32_t i = 0; i < profile->mappings.count; i++) {
		const struct mapping *mapping = table_at(&profile->mappings, i);
		Pvp__Mapping message = PVP__MAPPING__INIT;

		message.path = mapping->key.path;
		message.build_id = mapping->key.build_id;
		message.start_address = mapping->start_addr;
		message.end_address = mapping->end_addr;
		message.file_offset = mapping->file_off;
		message.is_interpreter = mapping->is_interpreter;
		out->mappings[i] = keep(blocks, &message, sizeof(message));
	}
	make_list(blocks, out->frames, address, profile->frames.count);
	for (uint32_t i = 0; i < profile->frames.count; i++)
		out->frames->address[i] =
			profile_function(profile, profile_frame(profile, i)->key.function)->addr;
}

static Pvp__Thread *pack_thread(struct blocks *blocks, const struct thread *thread)
{
	Pvp__Thread message = PVP__THREAD__INIT;

	message.process = thread->key.process;
	message.tid = thread->key.tid;
	message.start_boot_ns = thread->key.start_boot_ns;
	message.name = thread->name;
	message.switches = thread->switch_cnt;
	message.last_node = thread->last_node;
	make_list(blocks, &message, gc_pauses, GC_GENERATION_SLOTS);
	message.n_gc_pauses = 0;
	for (uint32_t generation = 0; generation < GC_GENERATION_SLOTS; generation++) {
		Pvp__GcPauses pauses = PVP__GC_PAUSES__INIT;

		pauses.generation = generation;
		pauses.count = thread->gc_pauses[generation].count;
		pauses.total_ns = thread->gc_pauses[generation].total_ns;
		pauses.longest_ns = thread->gc_pauses[generation].longest_ns;
		if (pauses.count)
			message.gc_pauses[message.n_gc_pauses++] =
				keep(blocks, &pauses, sizeof(pauses));
	}
	return keep(blocks, &message, sizeof(message));
}

static void pack_labels(struct blocks *blocks, const struct profile *profile,
			Pvp__Process **processes)
{
	table_for_each(const struct label, label, &profile->labels)
		processes[label->key.process]->n_labels++;
	for (uint32_t i = 0; i < profile->processes.count; i++) {
		make_list(blocks, processes[i], labels, processes[i]->n_labels);
		processes[i]->n_labels = 0;
	}
	table_for_each(const struct label, label, &profile->labels) {
		Pvp__Process *process = processes[label->key.process];
		Pvp__Label message = PVP__LABEL__INIT;

		message.key = label->key.name;
		message.value = label->value;
		process->labels[process->n_labels++] = keep(blocks, &message, sizeof(message));
	}
}

static void pack_threads(struct blocks *blocks, const struct profile *profile, Pvp__Capture *out)
{
	make_list(blocks, out, processes, profile->processes.count);
	for (uint32_t i = 0; i < profile->processes.count; i++) {
		const struct process *process = profile_process(profile, i);
		Pvp__Process message = PVP__PROCESS__INIT;

		message.pid = process->key.pid;
		message.start_boot_ns = process->key.start_boot_ns;
		message.command = process->command;
		message.python = process->python;
		message.gc_source = (Pvp__GcSource)process->gc_source;
		out->processes[i] = keep(blocks, &message, sizeof(message));
	}
	pack_labels(blocks, profile, out->processes);
	make_list(blocks, out, threads, profile->threads.count);
	for (uint32_t i = 0; i < profile->threads.count; i++)
		out->threads[i] = pack_thread(blocks, profile_thread(profile, i));
}

static void pack_trace(struct blocks *blocks, const struct profile *profile, Pvp__Capture *out)
{
	Pvp__Tracing tracing = PVP__TRACING__INIT;

	tracing.feed = profile->tracing.feed;
	tracing.call_cost_ns = profile->tracing.call_cost_ns;
	tracing.memory_bytes = profile->tracing.memory_bytes;
	out->tracing = keep(blocks, &tracing, sizeof(tracing));
}

static void pack_remarks(struct blocks *blocks, const struct profile *profile, Pvp__Capture *out)
{
	make_list(blocks, out, losses, profile->losses.count);
	for (uint32_t i = 0; i < profile->losses.count; i++) {
		const struct loss *loss = table_at(&profile->losses, i);
		Pvp__Loss message = PVP__LOSS__INIT;

		message.cause = loss->key;
		message.count = loss->count;
		out->losses[i] = keep(blocks, &message, sizeof(message));
	}
	/* A remark is nothing but its string's index. */
	out->n_estimated = profile->estimated.count;
	out->estimated = profile->estimated.entries;
	out->n_notes = profile->notes.count;
	out->notes = profile->notes.entries;
}

uint8_t *capture_message_pack(const struct profile *profile, size_t *out_sz)
{
	struct blocks blocks = { 0 };
	Pvp__Capture message = PVP__CAPTURE__INIT;
	Pvp__Frames frames = PVP__FRAMES__INIT;
	Pvp__Nodes nodes = PVP__NODES__INIT;
	struct string_pool more_strings;

	message.kind = (Pvp__Kind)profile->kind;
	message.start_unix_ns = profile->start_unix_ns;
	message.duration_ns = profile->duration_ns;
	message.sample_hz = profile->sample_hz;
	message.frame_sources = profile->frame_sources;
	message.ends_command = profile->ends_command;
	message.window_count = profile->window_cnt;
	message.command_line = profile->command_line;
	message.frames = &frames;
	message.nodes = &nodes;
	message.has_requests = profile->has_requests;
	message.has_allocations = profile->has_allocations;
	message.has_tasks = profile->has_tasks;
	string_pool_init(&more_strings);
	message.writer = add_file_string(profile, &more_strings, "pitviper " PITVIPER_VERSION);
	capture_pack_rows(&blocks, profile, &more_strings, &message);
	pack_strings(&blocks, profile, &more_strings, &message);
	pack_stacks(&blocks, profile, &message);
	if (profile->mappings.count)
		pack_mappings(&blocks, profile, &message);
	pack_threads(&blocks, profile, &message);
	pack_remarks(&blocks, profile, &message);
	if (profile->kind == PROFILE_TRACED)
		pack_trace(&blocks, profile, &message);

	uint8_t *body = alloc_resize(NULL, pvp__capture__get_packed_size(&message), 1);

	*out_sz = pvp__capture__pack(&message, body);
	vec_for_each(block, &blocks.all)
		free(*block);
	free(blocks.all.items);
	string_pool_free(&more_strings);
	return body;
}
