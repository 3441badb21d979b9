/*
 * Follows the hook in each process: its phase, and the shared blocks that it has handed over. A
 * link holds one image's blocks. It outlasts the image until BPF has freed that image's streams,
 * because a killed thread's last events are still in those blocks.
 */
#include "tracing/internal.h"

#include "cpython/objects.h"

static void take_new_links(struct tracer *tracer)
{
	struct hook_link link = { 0 };

	while (tracer->server && (link.memory = hook_server_take_memory(tracer->server)))
		vec_push(&tracer->links, alloc_copy(&link, sizeof(link)));
}

struct hook_link *hook_link_of(struct tracer *tracer, uint64_t image_id)
{
	take_new_links(tracer);
	vec_for_each(link, &tracer->links) {
		if ((*link)->memory->image_id == image_id)
			return *link;
	}
	return NULL;
}

struct event_buffer *hook_link_buffer(const struct hook_link *link, uint64_t addr)
{
	for (uint32_t segment = 0; link && segment < SEGMENTS_MAX; segment++) {
		struct block *block = __atomic_load_n(
			&link->memory->blocks.of[BLOCK_BUFFERS][segment], __ATOMIC_ACQUIRE);
		uint64_t off = addr - link->memory->buffer_block_addrs[segment] - sizeof(*block);

		if (block && off % sizeof(struct event_buffer) == 0 &&
		    off <= block_size(BLOCK_BUFFERS, segment) - sizeof(*block) -
				    sizeof(struct event_buffer))
			return (struct event_buffer *)(block->items + off);
	}
	return NULL;
}

static const char *obstacle_of(enum hook_phase phase)
{
	switch (phase) {
	case HOOK_PROFILER_IN_USE:
		return "already has a profile function, as cProfile and yappi set, and before "
		       "CPython 3.12 there is room for only one. Stop that";
	case HOOK_NO_TOOL_ID:
		return "has given the sys.monitoring tool ids 3 and 4 to other tools. Stop one";
	case HOOK_AUDIT_REFUSES:
		return "has an audit hook that forbids profiling. Have it allow sys.setprofile and "
		       "sys.monitoring";
	case HOOK_STILL_LEAVING:
		return "has a thread that is still inside the hook of the last trace. Try again";
	case HOOK_NO_MEMORY:
		return "could not get memory for the hook. Check vm.overcommit_memory, "
		       "vm.max_map_count and its limit on locked memory";
	default:
		return NULL;
	}
}

void hook_links_follow_phase(struct tracer *tracer, struct followed_process *process)
{
	struct traced_process *traced = traced_of(tracer, process);
	struct traced_image *image = &traced->image;
	enum hook_phase phase = read_once(process->slot->trace.hook.phase);
	struct failure reason;

	if (phase == image->seen_phase || phase == HOOK_ABSENT ||
	    read_once(process->slot->image_id) != image->image_id)
		return;
	image->seen_phase = phase;
	if (phase == HOOK_RUNNING) {
		image->is_fed = traced->coverage.was_traced = true;
		if (image->injection.route != ROUTE_NONE)
			gaps_check_entry(tracer, process);
	} else if (obstacle_of(phase)) {
		failure_set(&reason, "process %d %s, or use 'pitviper record'.", process->pid,
			    obstacle_of(phase));
		tracer_refuse(tracer, process, &reason);
	}
	image->is_refused |= phase >= HOOK_LEFT;
	withdraw_injection(tracer, process);
}

void hook_links_read(struct tracer *tracer)
{
	take_new_links(tracer);
	vec_for_each(link, &tracer->links) {
		if (tracer->tasks)
			task_tallies_read_caveats(tracer, *link);
	}
}

static bool lacks_hook(const struct followed_thread *thread, const struct interpreter *interpreter)
{
	int32_t function_off = interpreter->binary.layout->objects.thread_profile_function;
	const struct py_thread *python = &thread->slot->python;

	if (python->interp_addr && python->interp_addr != interpreter_main_addr(interpreter))
		return true;
	/* A thread that was seen to run Python code, and now has no state, got one only for a call.
	 */
	return function_off != PY_ABSENT &&
	       !py_read_word(interpreter, python->state_addr, function_off);
}

void hook_links_check_threads(struct tracer *tracer)
{
	for_each_live_thread(thread, tracer->table) {
		if (traced_thread(tracer, thread->id)->is_checked_for_hook ||
		    !read_once(thread->slot->ran_python))
			continue;

		const struct interpreter *interpreter = process_interpreter(thread->process);
		const struct hook_status *hook =
			interpreter ? &thread->process->slot->trace.hook : NULL;

		if (!hook || !read_once(hook->is_armed) || read_once(hook->phase) != HOOK_RUNNING)
			continue;
		traced_thread(tracer, thread->id)->is_checked_for_hook = true;
		/* Read last: a thread loses its state only after its first event. */
		if (lacks_hook(thread, interpreter) && read_once(hook->is_armed) &&
		    !read_once(thread->slot->clock.traced_from_ns))
			tracer_note_gap(tracer, GAP_UNHOOKED_THREAD, thread->process);
	}
}

void hook_links_check_unmapping(struct tracer *tracer)
{
	vec_for_each(link, &tracer->links)
		hook_server_check_unmapping(tracer->server, (*link)->memory, false);
}

/* From BPF's own slots, which know of an image before its hook can ask. Processes come first. */
static struct table find_needed_images(const struct tracer *tracer)
{
	struct table ids = SET_OF(uint64_t);

	for (uint32_t i = 0; i < probe_process_slot_cnt(tracer->env->probe); i++)
		table_intern(&ids,
			     &(uint64_t){ read_once(tracer->env->shared.processes[i].image_id) });
	for (uint32_t i = 0; i < probe_stream_slot_cnt(tracer->env->probe); i++)
		table_intern(&ids,
			     &(uint64_t){ read_once(tracer->env->shared.streams[i].image_id) });
	return ids;
}

void hook_links_release(struct tracer *tracer, bool all)
{
	size_t kept_cnt = 0;

	take_new_links(tracer);

	struct table needed_ids =
		all || !tracer->links.count ? SET_OF(uint64_t) : find_needed_images(tracer);

	vec_for_each(at, &tracer->links) {
		struct hook_link *link = *at;

		if (table_find(&needed_ids, &link->memory->image_id)) {
			tracer->links.items[kept_cnt++] = link;
			continue;
		}
		if (all)
			hook_server_check_unmapping(tracer->server, link->memory, true);
		hook_server_forget(tracer->server, link->memory);
		free(link->places.items);
		free(link);
	}
	tracer->links.count = kept_cnt;
	table_clear(&needed_ids);
}
