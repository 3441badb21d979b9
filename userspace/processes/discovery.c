/*
 * Finds the Python processes of a scope that BPF has not adopted by itself. BPF offers a process at
 * the exec of a program that may be Python, when a sample finds that it has mapped more code or
 * changed cgroups, and when a scan finds the same of an idle one.
 */
#include "processes/internal.h"

#include <unistd.h>

/* Scans come once a tick, or less often where they would take more than this part of a core. */
#define SCAN_SHARE_PPM 300
#define ROOM_RETRY_NS (2 * NS_PER_S)
#define CANDIDATES_MAX 65536

void discovery_offer(struct process_tracker *tracker, const struct candidate_record *record)
{
	struct table *candidates = &tracker->discovery.candidates;
	pid_t pid = (pid_t)record->pid;

	if (pid == getpid() || candidates->count >= CANDIDATES_MAX)
		return;

	struct candidate *candidate = table_upsert(candidates, &pid);

	candidate->cgroups_id = record->cgroups_id;
	if (candidate->executable_id != record->executable_id || !candidate->offered_ns)
		candidate->offered_ns = record->seen_ns ?: monotonic_ns();
	candidate->executable_id = record->executable_id;
	candidate->needs_learning |= record->needs_learning;
	candidate->is_busy |= record->is_busy;
}

static struct candidate *keep_waiting(struct process_tracker *tracker,
				      const struct candidate *candidate)
{
	struct candidate *kept = table_upsert(&tracker->discovery.candidates, &candidate->key);

	*kept = *candidate;
	return kept;
}

static void wait_for_room(struct process_tracker *tracker, const struct candidate *candidate)
{
	struct candidate *kept = keep_waiting(tracker, candidate);

	kept->offered_ns = monotonic_ns() + ROOM_RETRY_NS;
	kept->needs_learning = false;
	health_note_unread(tracker, candidate->key,
			   "there is no room to follow it. Raise --max-threads.");
}

static void note_followed(struct process_tracker *tracker, const struct candidate *candidate,
			  struct followed_process *process)
{
	pid_t pid = candidate->key;
	struct pid_list children = { 0 };

	if (!process || !read_once(process->slot->live_thread_cnt)) {
		if (proc_start_ticks(pid) && tracker->env->shared.control->adopt_found_no_room)
			wait_for_room(tracker, candidate);
		return;
	}
	/* Those that it forked before this had no exec to show them. */
	proc_append_children(pid, &children);
	vec_for_each(child, &children.pids)
		discovery_offer(tracker, &(struct candidate_record){ .pid = *child });
	free(children.pids.items);
}

void discovery_report_adoption(struct process_tracker *tracker, struct followed_process *process,
			       const struct failure *failure)
{
	const struct discovery *discovery = &tracker->discovery;
	const struct candidate *candidate = table_at(&discovery->round, discovery->taken_cnt - 1);

	if (failure)
		health_note_unread(tracker, candidate->key, failure->text);
	else
		note_followed(tracker, candidate, process);
	budget_charge(tracker, discovery->examination_start_cpu_ns);
}

static void count_missed(struct process_tracker *tracker, const struct candidate *candidate)
{
	tracker->discovery.missed_cnt +=
		executables_may_be_python(tracker, candidate->executable_id);
}

static struct interpreter *examine_candidate(struct process_tracker *tracker,
					     const struct candidate *candidate)
{
	uint64_t start_cpu_ns = thread_cpu_ns();
	struct interpreter *interpreter;
	struct failure reason;
	enum interpreter_search result =
		interpreter_find(candidate->key, &tracker->env->binaries, &interpreter, &reason);

	tracker->discovery.examination_start_cpu_ns = start_cpu_ns;
	if (interpreter) {
		executables_note_interpreter(tracker, candidate->executable_id, interpreter);
		return interpreter;
	}
	executables_note_result(tracker, candidate->executable_id, result);
	if (result == INTERPRETER_REFUSED || result == INTERPRETER_FORBIDDEN)
		health_note_unread(tracker, candidate->key, reason.text);
	if (result == INTERPRETER_GONE && candidate->was_put_off)
		count_missed(tracker, candidate);
	budget_charge(tracker, start_cpu_ns);
	return NULL;
}

static bool is_in_scope(struct process_tracker *tracker, const struct candidate *candidate)
{
	const struct known_cgroups *known =
		candidate->cgroups_id
			? known_cgroups_find(tracker, candidate->cgroups_id, candidate->key)
			: NULL;

	return known ? known->is_inside : scope_has(tracker->env->scope, candidate->key);
}

/* Returns whether it has been dealt with. */
static bool take_candidate(struct process_tracker *tracker, struct candidate *candidate,
			   struct interpreter **out_python)
{
	bool is_first_scan = tracker->discovery.is_first_scan;
	uint64_t settled_ns = candidate->offered_ns + EXEC_SETTLING_NS;
	bool may_examine = is_first_scan || candidate->needs_learning ||
			   budget_allows(tracker, candidate->offered_ns, candidate->is_busy);

	if (!is_first_scan && tracker->env->last_look_ns < settled_ns) {
		if (candidate->needs_learning)
			env_hurry_at(tracker->env, settled_ns);
		env_look_again_at(tracker->env, settled_ns);
		return false;
	}
	if (candidate->was_put_off && !may_examine)
		return false;
	/* Most that had to wait are gone, and to learn that from /proc would use up the budget. */
	if (candidate->was_put_off && proc_is_gone(candidate->key)) {
		count_missed(tracker, candidate);
		return true;
	}
	if (process_by_pid(tracker->table, candidate->key) || !is_in_scope(tracker, candidate))
		return true;
	/* It may have moved out while it waited. */
	if (may_examine &&
	    (!candidate->was_put_off || scope_has(tracker->env->scope, candidate->key)))
		*out_python = examine_candidate(tracker, candidate);
	candidate->was_put_off = !may_examine;
	return may_examine;
}

/* Examining one may offer more, which wait for the next round. */
static void begin_round(struct discovery *discovery, bool is_first_scan)
{
	discovery->round = discovery->candidates;
	discovery->candidates = TABLE_OF(struct candidate);
	discovery->taken_cnt = 0;
	discovery->is_first_scan = is_first_scan;
}

struct interpreter *discovery_next_python(struct process_tracker *tracker)
{
	struct discovery *discovery = &tracker->discovery;

	while (discovery->taken_cnt < discovery->round.count) {
		struct candidate *candidate = table_at(&discovery->round, discovery->taken_cnt++);
		struct interpreter *python = NULL;

		if (!take_candidate(tracker, candidate, &python))
			keep_waiting(tracker, candidate);
		if (python)
			return python;
	}
	table_clear(&discovery->round);
	/* The first scan has every process to offer, and says little of what later ones cost. */
	if (discovery->is_first_scan) {
		discovery->next_scan_ns = monotonic_ns() + TICK_NS;
		discovery->is_first_scan = false;
		tracker->debt_ns = 0;
	}
	return NULL;
}

static bool scan(struct process_tracker *tracker, struct failure *failure)
{
	uint64_t start_cpu_ns = thread_cpu_ns();
	bool has_scanned = probe_scan(tracker->env->probe, failure);

	tracker->discovery.next_scan_ns =
		monotonic_ns() +
		max_u64(TICK_NS, (thread_cpu_ns() - start_cpu_ns) * 1000000 / SCAN_SHARE_PPM);
	probe_read_records(tracker->env->probe);
	return has_scanned;
}

void discovery_look(struct process_tracker *tracker)
{
	struct discovery *discovery = &tracker->discovery;
	struct failure failure;

	budget_repay(tracker);
	if (!discovery->next_scan_ns)
		return;
	if (tracker->env->last_look_ns >= discovery->next_scan_ns && !scan(tracker, &failure))
		notes_add(tracker->env->notes, "Idle processes may be missed: %s", failure.text);
	begin_round(discovery, false);
	env_look_again_at(tracker->env, discovery->next_scan_ns);
}

uint64_t discovery_take_missed_cnt(struct process_tracker *tracker)
{
	struct table waiting = tracker->discovery.candidates;

	tracker->discovery.candidates = TABLE_OF(struct candidate);
	table_for_each(struct candidate, candidate, &waiting) {
		if (candidate->was_put_off && proc_is_gone(candidate->key))
			count_missed(tracker, candidate);
		else
			keep_waiting(tracker, candidate);
	}
	table_clear(&waiting);

	uint64_t missed_cnt = tracker->discovery.missed_cnt;

	tracker->discovery.missed_cnt = 0;
	return missed_cnt;
}

bool discovery_start(struct process_tracker *tracker, struct failure *failure)
{
	env_start(tracker->env);
	if (!scan(tracker, failure))
		return false;
	begin_round(&tracker->discovery, true);
	return true;
}
