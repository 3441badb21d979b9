#include "injection/marked_processes.h"

#include "injection/injector.h"
#include "kernel/tracing.h"
#include "processes/process_tree.h"
#include "trace/hook_protocol.h"

/* A process that has the hook on its way gets this long before it is named. */
#define ENTRY_PATIENCE_NS (2 * NS_PER_S)

/* How far the hook has got with a process's present image. */
struct marked_process {
	uint64_t image_id;
	bool is_newcomer;
	bool is_marked;
	bool is_noted;
	uint64_t needed_since_ns;
	struct injection injection;
	char *refusal;
};

struct marked_processes {
	struct recording_env *env;
	struct process_table *table;
	struct injector *injector;
	struct side_table *processes;
	bool marks_requests;
	bool samples_memory;
	bool has_begun;
	bool has_gaps;
};

static void release_process(void *process)
{
	free(((struct marked_process *)process)->refusal);
}

struct marked_processes *marked_processes_new(struct process_table *table, unsigned hook_options,
					      struct failure *failure)
{
	struct injector *injector = injector_new(table, 0, hook_options, failure);

	if (!injector)
		return NULL;

	struct marked_processes all = { table->env,
					table,
					injector,
					side_table_new(sizeof(struct marked_process),
						       release_process),
					hook_options & HOOK_MARKS_REQUESTS,
					hook_options & HOOK_SAMPLES_MEMORY };

	return alloc_copy(&all, sizeof(all));
}

void marked_processes_free(struct marked_processes *all)
{
	if (!all)
		return;
	for_each_live_process(process, all->table) {
		struct marked_process *marked = side_table_get(all->processes, process->id);

		injection_withdraw(all->injector, process, &marked->injection);
	}
	injector_free(all->injector);
	side_table_free(all->processes);
	free(all);
}

bool marked_processes_attach_hook(struct marked_processes *all, const struct hook_folder *folder,
				  struct failure *failure)
{
	return injector_attach_folder(all->injector, folder, failure);
}

void marked_processes_begin(struct marked_processes *all)
{
	if (all)
		all->has_begun = true;
}

static void note_missing_hook(const struct marked_processes *all,
			      const struct followed_process *process, struct marked_process *marked)
{
	struct failure reason;

	marked->is_noted = true;
	if (marked->refusal)
		failure_set(&reason, "%s", marked->refusal);
	else if (remote_script_route(process->interpreter, &reason) != ROUTE_NONE)
		failure_set(
			&reason,
			"process %d has not taken the hook. Its main thread must run Python code, "
			"and no audit hook may refuse. If that thread only waits, add the line "
			"'import pitviper' to the application.",
			process->pid);
	notes_add(all->env->notes, "%s are not counted: %s",
		  !all->samples_memory	? "Requests"
		  : all->marks_requests ? "Requests and allocations"
					: "Allocations",
		  reason.text);
}

/* Returns whether the process waits for a signal from BPF. */
static bool pursue(struct marked_processes *all, struct followed_process *process,
		   struct marked_process *marked, bool is_last)
{
	bool is_needed = all->samples_memory || read_once(process->slot->serving) != SERVES_NOTHING;
	uint64_t now_ns = all->env->last_look_ns;
	enum injection_state state = INJECTION_GOES_ON;
	struct failure failure;

	if (!marked->refusal && read_once(process->slot->declined_image_id) == marked->image_id) {
		injection_withdraw(all->injector, process, &marked->injection);
		marked->refusal = alloc_format("process %d has another tool on Python's "
					       "allocators, such as tracemalloc or memray, "
					       "whose end would end the sampling unseen. Turn that "
					       "off, or use 'pitviper heap'.",
					       process->pid);
	}
	/* Most processes of a host or a cgroup serve no requests, and are left as they are. */
	if (!marked->refusal && (is_needed || !all->env->scope))
		state = injection_pursue(all->injector, process, &marked->injection,
					 marked->is_newcomer, &failure);
	if (state == INJECTION_REFUSED && !family_member_is_gone(process->interpreter))
		marked->refusal = alloc_string(failure.text);
	if (is_needed && !marked->needed_since_ns)
		marked->needed_since_ns = now_ns;
	if (is_needed && !marked->is_noted &&
	    (marked->refusal || is_last || now_ns > marked->needed_since_ns + ENTRY_PATIENCE_NS))
		note_missing_hook(all, process, marked);
	all->has_gaps |= marked->is_noted;
	return state == INJECTION_AWAITS_SIGNAL;
}

static bool look_at_process(struct marked_processes *all, struct followed_process *process,
			    bool is_last)
{
	struct marked_process *marked = side_table_get(all->processes, process->id);
	const struct process_slot *slot = process->slot;
	uint64_t image_id = read_once(slot->image_id);

	if (marked->image_id != image_id) {
		release_process(marked);
		*marked = (struct marked_process){ image_id, .is_newcomer = all->has_begun };
	}
	marked->is_marked = (!all->marks_requests || read_once(slot->marks.image_id) == image_id) &&
			    (!all->samples_memory || read_once(slot->sampled_image_id) == image_id);
	if (marked->is_marked || process->has_left_scope)
		injection_withdraw(all->injector, process, &marked->injection);
	else if (process_interpreter(process) && !process->ending)
		return pursue(all, process, marked, is_last);
	return false;
}

void marked_processes_look(struct marked_processes *all, bool is_last)
{
	bool awaits_signal = false;

	if (!all)
		return;
	for_each_live_process(process, all->table)
		awaits_signal |= look_at_process(all, process, is_last);
	if (!awaits_signal)
		probe_watch_call_exits(all->env->probe, false, NULL);
}

void marked_processes_export(const struct marked_processes *all, struct profile *profile)
{
	if (all && all->has_gaps && all->marks_requests)
		profile_add_remark(profile, &profile->estimated, "requests");
}

void marked_processes_end_window(struct marked_processes *all)
{
	if (!all)
		return;
	side_table_prune(all->processes, &all->table->process_ids);
	all->has_gaps = false;
}

struct marking_progress marked_processes_progress(const struct marked_processes *all)
{
	struct marking_progress progress = { 0 };

	if (!all)
		return progress;
	for_each_live_process(process, all->table) {
		const struct marked_process *marked = side_table_get(all->processes, process->id);

		progress.marked_process_cnt += marked->is_marked;
		progress.invited_process_cnt += marked->injection.is_open;
		progress.refusal = progress.refusal ?: marked->refusal;
	}
	return progress;
}
