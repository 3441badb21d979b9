#include "recorder/export.h"

#include "profile/losses.h"
#include "recorder/native.h"

static uint32_t export_process(const struct recorder *recorder,
			       const struct followed_process *source, struct profile *profile)
{
	uint32_t known_cnt = profile->processes.count;
	uint32_t index = table_intern(&profile->processes,
				      &(struct process_key){ source->start_time_ns, source->pid });
	struct process *process = table_at(&profile->processes, index);

	if (index < known_cnt && process->python)
		return index;
	process->command = profile_intern(profile, source->command ? source->command : "");
	process->python = profile_intern(profile, source->python);
	process->gc_source = source->gc_source;
	labels_add_to_profile(&source->labels, profile, index);
	if (recorder->tracer && !source->has_sampled_times)
		process->gc_source = source->was_traced ? GC_SOURCE_PROBES : GC_SOURCE_NONE;
	return index;
}

uint32_t export_thread(const struct recorder *recorder, const struct followed_thread *source,
		       struct profile *profile)
{
	struct thread_key key = { source->slot->start_time_ns,
				  export_process(recorder, source->process, profile),
				  source->slot->tid };
	uint32_t index = table_intern(&profile->threads, &key);
	char *name = thread_name(source);
	uint32_t interned = profile_intern(profile, name);

	((struct thread *)table_at(&profile->threads, index))->name = interned;
	free(name);
	return index;
}

static struct exported_stack stand_in(struct profile *profile, const struct counter_key *key,
				      const struct followed_process *process)
{
	bool is_python = *process->python || !process->known_not_python;
	struct exported_stack stack = { .poll_purpose =
						is_python ? POLL_PURPOSE_UNKNOWN : POLL_FOR_IO };
	const char *name = key->kind == TIME_STOLEN ? FRAME_NAME_STOLEN
			   : is_python		    ? FRAME_NAME_UNKNOWN
						    : FRAME_NAME_NO_PYTHON;

	stack.node = profile_add_named_node(profile, ROOT_NODE, name);
	if (key->kind == TIME_GC_PROBED || key->kind == TIME_GC_INFERRED)
		stack.node = profile_add_named_node(profile, stack.node, FRAME_NAME_GC);
	/* The kernel has counted what found its counters full. */
	if (is_python && key->stack_id != UNCOUNTED_STACK_ID)
		stack.loss = key->stack_id ? LOST_RING_FULL : LOST_WAIT_STACK;
	return stack;
}

static bool export_python_stack(const struct recorder *recorder, struct catalog_export *export,
				uint64_t stack_id, struct exported_stack *out,
				const struct task_stack **out_tasks)
{
	*out_tasks = table_find(&recorder->task_stacks, &stack_id);
	return catalog_export_stack(
		export, *out_tasks ? task_stack_thread_stack_id(*out_tasks) : stack_id, out);
}

static bool export_known_stack(const struct recorder *recorder, struct catalog_export *export,
			       struct profile *profile, uint64_t stack_id,
			       struct exported_stack *out, const struct task_stack **out_tasks)
{
	const struct native_stack *native = native_find(recorder, stack_id);

	if (export_python_stack(recorder, export,
				native ? native->stack_id : native_resolve(recorder, stack_id), out,
				out_tasks)) {
		if (native)
			out->node = native_stack_export(&recorder->native->stacks, native, profile,
							out->node);
		if (native && native->has_gap)
			out->loss = out->loss ?: LOST_NATIVE;
		return true;
	}
	if (!recorder->native ||
	    !export_python_stack(recorder, export, stack_id ^ NATIVE_LOST_MARK, out, out_tasks))
		return false;

	struct function gap = { { FRAME_NATIVE, profile_intern(profile, FRAME_NAME_NATIVE_GAP) } };

	out->node = profile_add_node(profile, out->node, profile_add_frame(profile, &gap, 0));
	out->loss = LOST_RING_FULL;
	return true;
}

bool export_stack(const struct recorder *recorder, struct catalog_export *export,
		  struct profile *profile, const struct followed_process *process,
		  const struct counter_key *key, struct exported_stack *out,
		  const struct task_stack **out_tasks)
{
	const struct task_stack *tasks;
	bool is_known = export_known_stack(recorder, export, profile, key->stack_id, out, &tasks);

	*out_tasks = is_known ? tasks : NULL;
	if (!*process->python && recorder->shared.control->counts_programs) {
		*out = (struct exported_stack){ programs_add_node(profile, process->comm),
						.poll_purpose = POLL_FOR_IO };
		return false;
	}
	if (!is_known)
		*out = stand_in(profile, key, process);
	return is_known;
}

uint32_t export_wake_up(const struct recorder *recorder, struct profile *profile,
			enum time_kind kind, uint32_t node)
{
	/* A trace has such time in the function that waited. */
	return kind == TIME_WAKING && !recorder->tracer
		       ? profile_add_named_node(profile, node, FRAME_NAME_WAKE_UP)
		       : node;
}

void export_notes(const struct recorder *recorder, struct profile *profile)
{
	if (recorder->shared.control->polls_waits) {
		profile_add_remark(profile, &profile->estimated, "waits");
		profile_add_remark(
			profile, &profile->notes,
			"This kernel has no hook for the end of a wait, so blocked threads were "
			"read at the sampling rate. That costs more, and the briefest waits are "
			"under <unknown>. It takes Linux 6.15, or kprobes.");
	}
	for (uint32_t i = 1; i < recorder->notes.entries.count; i++)
		profile_add_remark(profile, &profile->notes, string_pool_at(&recorder->notes, i));
	for (uint32_t i = 1; i < recorder->window_notes.entries.count; i++)
		profile_add_remark(profile, &profile->notes,
				   string_pool_at(&recorder->window_notes, i));
}

void export_mark_estimated(struct profile *profile, enum thread_state a, enum thread_state b)
{
	profile_add_remark(profile, &profile->estimated, state_names[a].key);
	profile_add_remark(profile, &profile->estimated, state_names[b].key);
}
