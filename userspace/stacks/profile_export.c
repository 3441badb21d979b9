#include "stacks/profile_export.h"

#include "processes/processes.h"
#include "profile/losses.h"
#include "stacks/internal.h"
#include "target/hook_folder.h"

struct profile *export_new_profile(const struct stack_store *store)
{
	struct profile *profile = profile_new();

	profile->sample_hz = store->env->sample_hz;
	profile->frame_sources =
		store->has_native_frames * FRAMES_NATIVE | store->has_kernel_frames * FRAMES_KERNEL;
	profile->window_cnt = 1;
	return profile;
}

struct catalog_export *export_new(const struct stack_store *store, struct profile *profile)
{
	return catalog_export_new(&store->catalog, process_import_roots(store->table, NULL),
				  profile);
}

static uint32_t export_process(const struct followed_process *source, struct profile *profile)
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
	return index;
}

uint32_t export_thread(const struct followed_thread *source, struct profile *profile)
{
	struct thread_key key = { source->slot->start_time_ns,
				  export_process(source->process, profile), source->slot->tid };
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
	struct exported_stack stack = { .wait_purpose =
						is_python ? PURPOSE_UNKNOWN : PURPOSE_NO_PYTHON };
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

static bool export_python_stack(const struct stack_store *store, struct catalog_export *export,
				struct profile *profile, uint64_t stack_id,
				struct exported_stack *out, const struct task_stack **out_tasks)
{
	const struct labelled_stack *labelled = table_find(&store->labelled_stacks, &stack_id);

	if (labelled)
		stack_id = labelled->stack_id;
	*out_tasks = table_find(&store->task_stacks, &stack_id);
	if (*out_tasks)
		stack_id = task_stack_thread_stack_id(*out_tasks);
	/* A suspended task is on no thread's stack. */
	if (*out_tasks && !stack_id)
		*out = (struct exported_stack){ ROOT_NODE };
	else if (!catalog_export_stack(export, stack_id, out))
		return false;
	if (labelled)
		labelled_stack_export(labelled, &store->catalog, export, profile, out);
	return true;
}

static bool export_known_stack(const struct stack_store *store, struct catalog_export *export,
			       struct profile *profile, uint64_t stack_id,
			       struct exported_stack *out, const struct task_stack **out_tasks)
{
	const struct native_stack *native = native_find(store, stack_id);

	if (export_python_stack(store, export, profile,
				native ? native->stack_id : stacks_resolve(store, stack_id), out,
				out_tasks)) {
		if (native)
			out->node = native_stack_export(&store->native->stacks, native, profile,
							out->node);
		if (native && native->has_gap)
			out->loss = out->loss ?: LOST_NATIVE;
		return true;
	}
	if (!store->native || !export_python_stack(store, export, profile,
						   stack_id ^ NATIVE_LOST_MARK, out, out_tasks))
		return false;

	struct function gap = { { FRAME_NATIVE, profile_intern(profile, FRAME_NAME_NATIVE_GAP) } };

	out->node = profile_add_node(profile, out->node, profile_add_frame(profile, &gap, 0));
	out->loss = LOST_RING_FULL;
	return true;
}

bool export_stack(const struct stack_store *store, struct catalog_export *export,
		  struct profile *profile, const struct followed_process *process,
		  const struct counter_key *key, struct exported_stack *out,
		  const struct task_stack **out_tasks)
{
	const struct task_stack *tasks;

	catalog_export_use_roots(export, process_import_roots(store->table, process));

	bool is_known = export_known_stack(store, export, profile, key->stack_id, out, &tasks);

	*out_tasks = is_known ? tasks : NULL;
	if (!*process->python && store->env->shared.settings.takes_all) {
		*out = (struct exported_stack){ programs_add_node(profile, process->comm),
						.wait_purpose = PURPOSE_NO_PYTHON };
		return false;
	}
	if (!is_known)
		*out = stand_in(profile, key, process);
	return is_known;
}

uint32_t export_wake_up(const struct stack_store *store, struct profile *profile,
			enum time_kind kind, uint32_t node)
{
	/* A trace has such time in the function that waited. */
	return kind == TIME_WAKING && !store->env->is_trace
		       ? profile_add_named_node(profile, node, FRAME_NAME_WAKE_UP)
		       : node;
}

enum thread_state export_state(const struct exported_stack *stack, enum time_kind kind)
{
	return kind == TIME_WAKING && stack->is_in_gc ? STATE_GC
						      : state_of(kind, stack->wait_purpose);
}

uint32_t export_gc_generation(const struct exported_stack *stack, const struct counter_key *key)
{
	return key->kind == TIME_WAKING ? stack->gc_generation : key->gc_generation;
}

void export_hide_marks(struct profile *profile)
{
	profile_drop_file(profile, "/" HOOK_MARKS_NAME);
}

void export_notes(const struct stack_store *store, struct profile *profile)
{
	if (store->env->shared.control->polls_waits) {
		profile_add_remark(profile, &profile->estimated, "waits");
		profile_add_remark(
			profile, &profile->notes,
			"This kernel has no hook for the end of a wait, so blocked threads were "
			"read at the sampling rate. That costs more, and the briefest waits are "
			"under <unknown>. It takes Linux 6.15, or kprobes.");
	}
	notes_export(store->env->notes, profile);
}

void export_mark_estimated(struct profile *profile, enum thread_state a, enum thread_state b)
{
	profile_add_remark(profile, &profile->estimated, state_names[a].key);
	profile_add_remark(profile, &profile->estimated, state_names[b].key);
}
