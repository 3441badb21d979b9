/* Gets the hook into each process, and names those that serve requests without it. */
#include "requests/internal.h"

#include "kernel/tracing.h"
#include "processes/process_tree.h"

/* A process that has the hook on its way gets this long before it is named. */
#define ENTRY_PATIENCE_NS (2 * NS_PER_S)

void marked_process_release(void *process)
{
	free(((struct marked_process *)process)->refusal);
}

static void note_missing_hook(struct requests *requests, const struct followed_process *process,
			      struct marked_process *marked)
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
	notes_add(requests->env->notes, "Requests are not counted: %s", reason.text);
}

/* Returns whether the process waits for a signal from BPF. */
static bool pursue(struct requests *requests, struct followed_process *process,
		   struct marked_process *marked)
{
	bool serves = read_once(process->slot->serving) != SERVES_NOTHING;
	uint64_t now_ns = requests->env->last_look_ns;
	enum injection_state state = INJECTION_GOES_ON;
	struct failure failure;

	/* Most processes of a host or a cgroup have no use for it, and are left as they are. */
	if (!marked->refusal && (serves || !requests->env->scope))
		state = injection_pursue(requests->injector, process, &marked->injection,
					 marked->is_newcomer, &failure);
	if (state == INJECTION_REFUSED && !family_member_is_gone(process->interpreter))
		marked->refusal = alloc_string(failure.text);
	if (serves && !marked->serving_since_ns)
		marked->serving_since_ns = now_ns;
	if (serves && !marked->is_noted &&
	    (marked->refusal || requests->is_last_window ||
	     now_ns > marked->serving_since_ns + ENTRY_PATIENCE_NS))
		note_missing_hook(requests, process, marked);
	requests->has_gaps |= marked->is_noted;
	return state == INJECTION_AWAITS_SIGNAL;
}

static bool look_at_process(struct requests *requests, struct followed_process *process)
{
	struct marked_process *marked = side_table_get(requests->processes, process->id);
	uint64_t image_id = read_once(process->slot->image_id);

	if (marked->image_id != image_id) {
		marked_process_release(marked);
		*marked = (struct marked_process){ image_id, .is_newcomer = requests->has_begun };
	}
	marked->service =
		string_pool_intern(&requests->names, process->labels.values[FOUND_SERVICE] ?: "");
	marked->is_marked = read_once(process->slot->marks.image_id) == image_id;
	if (marked->is_marked || process->has_left_scope)
		injection_withdraw(requests->injector, process, &marked->injection);
	else if (process_interpreter(process) && !process->ending)
		return pursue(requests, process, marked);
	return false;
}

void marked_processes_look(struct requests *requests)
{
	bool awaits_signal = false;

	for_each_live_process(process, requests->table)
		awaits_signal |= look_at_process(requests, process);
	if (!awaits_signal)
		probe_watch_call_exits(requests->env->probe, false, NULL);
}

void marked_processes_withdraw(struct requests *requests)
{
	for_each_live_process(process, requests->table) {
		struct marked_process *marked = side_table_get(requests->processes, process->id);

		injection_withdraw(requests->injector, process, &marked->injection);
	}
}

struct marking_progress requests_progress(const struct requests *requests)
{
	struct marking_progress progress = { 0 };

	if (!requests)
		return progress;
	for_each_live_process(process, requests->table) {
		const struct marked_process *marked =
			side_table_get(requests->processes, process->id);

		progress.marked_process_cnt += marked->is_marked;
		progress.invited_process_cnt += marked->injection.is_open;
		progress.refusal = progress.refusal ?: marked->refusal;
	}
	return progress;
}
