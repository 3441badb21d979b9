/*
 * Finds the Python processes of a scope. BPF offers each process at its exec, when a sample finds
 * that it has mapped more code or changed cgroups, and when a scan finds the same of an idle one.
 */
#include "recorder/internal.h"

#include "util/duration.h"

#include <errno.h>
#include <unistd.h>

/* For the dynamic linker to map libpython. */
#define EXEC_SETTLING_NS (4 * NS_PER_MS)
/* Scans come once a tick, or less often where they would take more than this part of a core. */
#define SCAN_SHARE_PPM 300
/* In a long recording, brief processes may take this part of a core, beyond a burst. */
#define EXAMINING_SHARE_PPM 1000
#define EXAMINING_BURST_NS (20 * NS_PER_MS)
#define LASTING_NS (10 * NS_PER_S)
#define ROOM_RETRY_NS (2 * NS_PER_S)
#define CANDIDATES_MAX 65536
#define MEMBER_CGROUPS_MAX 4096

void discovery_offer(struct recorder *recorder, const struct candidate_record *record)
{
	struct table *candidates = &recorder->discovery.candidates;
	pid_t pid = (pid_t)record->pid;

	if (pid == getpid() || candidates->count >= CANDIDATES_MAX)
		return;

	struct candidate *candidate = table_upsert(candidates, &pid);

	candidate->cgroups_id = record->cgroups_id;
	candidate->offered_ns = candidate->offered_ns ?: record->seen_ns ?: monotonic_ns();
	candidate->is_busy |= record->is_busy;
}

bool discovery_may_examine(const struct recorder *recorder, uint64_t seen_ns, bool is_busy)
{
	return !recorder->options.runs_for_long || is_busy ||
	       recorder->discovery.debt_ns < EXAMINING_BURST_NS ||
	       recorder->last_look_ns >= seen_ns + LASTING_NS;
}

/* In a cgroup or a container. With --all, a process's time is counted before it is followed. */
static bool loses_time_until_followed(const struct recorder *recorder)
{
	return recorder->options.runs_for_long && recorder->options.scope &&
	       !recorder->options.scope->is_all;
}

bool discovery_is_hurried(const struct recorder *recorder)
{
	return loses_time_until_followed(recorder) &&
	       recorder->discovery.debt_ns < EXAMINING_BURST_NS / 2;
}

void discovery_charge(struct recorder *recorder, uint64_t start_cpu_ns)
{
	struct discovery *discovery = &recorder->discovery;

	/* A storm of lasting processes, or the first scan, must not shut brief ones out for long.
	 */
	discovery->debt_ns = min_u64(discovery->debt_ns + thread_cpu_ns() - start_cpu_ns,
				     EXAMINING_BURST_NS + EXAMINING_BURST_NS / 8);
}

static void repay(struct discovery *discovery, uint64_t now_ns)
{
	discovery->debt_ns =
		excess_u64(discovery->debt_ns,
			   (now_ns - discovery->repaid_at_ns) / 1000 * EXAMINING_SHARE_PPM / 1000);
	discovery->repaid_at_ns = now_ns;
}

static struct candidate *keep_waiting(struct recorder *recorder, const struct candidate *candidate)
{
	struct candidate *kept = table_upsert(&recorder->discovery.candidates, &candidate->key);

	*kept = *candidate;
	return kept;
}

static void wait_for_room(struct recorder *recorder, const struct candidate *candidate)
{
	keep_waiting(recorder, candidate)->offered_ns = monotonic_ns() + ROOM_RETRY_NS;
	health_note_unread(recorder, candidate->key,
			   "there is no room to follow it. Raise --max-threads.");
}

static void follow_python(struct recorder *recorder, const struct candidate *candidate,
			  struct interpreter *interpreter)
{
	pid_t pid = candidate->key;
	struct followed_process *process;
	struct pid_list children = { 0 };
	struct failure failure;

	if (!targets_adopt(recorder, pid, interpreter, false, &process, &failure)) {
		health_note_unread(recorder, pid, failure.text);
		return;
	}
	if (!process || !read_once(process->slot->live_thread_cnt)) {
		if (proc_start_ticks(pid) &&
		    recorder->shared.control->adopt_found_no_room)
			wait_for_room(recorder, candidate);
		return;
	}
	process->cgroups_id = candidate->cgroups_id;
	/* Those that it forked before this had no exec to show them. */
	proc_append_children(pid, &children);
	vec_for_each(child, &children.pids)
		discovery_offer(recorder, &(struct candidate_record){ .pid = *child });
	free(children.pids.items);
}

static void examine_candidate(struct recorder *recorder, const struct candidate *candidate)
{
	uint64_t start_cpu_ns = thread_cpu_ns();
	struct interpreter *interpreter;
	struct failure reason;
	enum interpreter_search result =
		interpreter_find(candidate->key, &recorder->binaries, &interpreter, &reason);

	if (interpreter)
		follow_python(recorder, candidate, interpreter);
	else if (result == INTERPRETER_REFUSED || result == INTERPRETER_FORBIDDEN)
		health_note_unread(recorder, candidate->key, reason.text);
	recorder->discovery.missed_cnt +=
		result == INTERPRETER_GONE &&
		(candidate->was_put_off || loses_time_until_followed(recorder));
	discovery_charge(recorder, start_cpu_ns);
}

static bool is_gone(pid_t pid)
{
	return getpgid(pid) < 0 && errno == ESRCH;
}

/* One that is gone can't be asked, so it is judged by others that had the same cgroups. */
static bool is_in_scope(struct recorder *recorder, const struct candidate *candidate)
{
	struct table *members = &recorder->discovery.member_cgroups;
	uint64_t start_cpu_ns = thread_cpu_ns();
	bool is_in = scope_has(recorder->options.scope, candidate->key);

	if (!loses_time_until_followed(recorder))
		return is_in;
	if (members->count >= MEMBER_CGROUPS_MAX)
		table_clear(members);
	if (is_in && candidate->cgroups_id)
		table_intern(members, &candidate->cgroups_id);
	recorder->discovery.missed_cnt +=
		!is_in && table_find(members, &candidate->cgroups_id) && is_gone(candidate->key);
	discovery_charge(recorder, start_cpu_ns);
	return is_in;
}

/* Returns whether it has been dealt with. */
static bool take_candidate(struct recorder *recorder, struct candidate *candidate,
			   bool is_first_scan)
{
	uint64_t settled_ns = candidate->offered_ns + EXEC_SETTLING_NS;
	bool may_examine = is_first_scan || discovery_may_examine(recorder, candidate->offered_ns,
								  candidate->is_busy);

	if (!is_first_scan && recorder->last_look_ns < settled_ns) {
		recorder_look_again_at(recorder, settled_ns);
		return false;
	}
	if (candidate->was_put_off && !may_examine)
		return false;
	/* Most that had to wait are gone, and to learn that from /proc would use up the budget. */
	if (candidate->was_put_off && is_gone(candidate->key)) {
		recorder->discovery.missed_cnt++;
		return true;
	}

	struct followed_process *process = processes_find(recorder, candidate->key);

	if (process && !process->was_put_off && process->cgroups_id != candidate->cgroups_id) {
		process_read_labels(recorder, process);
		process->cgroups_id = candidate->cgroups_id;
	}
	if (process || !is_in_scope(recorder, candidate))
		return true;
	if (!candidate->was_put_off)
		programs_learn_cgroups(recorder, candidate->key, candidate->cgroups_id);
	if (may_examine)
		examine_candidate(recorder, candidate);
	candidate->was_put_off = !may_examine;
	return may_examine;
}

static void examine_candidates(struct recorder *recorder, bool is_first_scan)
{
	struct table waiting = recorder->discovery.candidates;

	/* Examining one may offer more. */
	recorder->discovery.candidates = TABLE_OF(struct candidate);
	table_for_each(struct candidate, candidate, &waiting) {
		if (!take_candidate(recorder, candidate, is_first_scan))
			keep_waiting(recorder, candidate);
	}
	table_clear(&waiting);
}

static bool scan(struct recorder *recorder, struct failure *failure)
{
	uint64_t start_cpu_ns = thread_cpu_ns();
	bool has_scanned = probe_scan(recorder->probe, failure);

	recorder->discovery.next_scan_ns =
		monotonic_ns() +
		max_u64(TICK_NS, (thread_cpu_ns() - start_cpu_ns) * 1000000 / SCAN_SHARE_PPM);
	probe_read_records(recorder->probe);
	return has_scanned;
}

void discovery_look(struct recorder *recorder)
{
	struct discovery *discovery = &recorder->discovery;
	struct failure failure;

	repay(discovery, recorder->last_look_ns);
	if (!discovery->next_scan_ns)
		return;
	if (recorder->last_look_ns >= discovery->next_scan_ns && !scan(recorder, &failure))
		recorder_note(recorder, "Idle processes may be missed: %s", failure.text);
	examine_candidates(recorder, false);
	recorder_look_again_at(recorder, discovery->next_scan_ns);
}

void discovery_count_gone(struct recorder *recorder)
{
	struct table waiting = recorder->discovery.candidates;

	recorder->discovery.candidates = TABLE_OF(struct candidate);
	table_for_each(struct candidate, candidate, &waiting) {
		if (candidate->was_put_off && is_gone(candidate->key))
			recorder->discovery.missed_cnt++;
		else
			keep_waiting(recorder, candidate);
	}
	table_clear(&waiting);
}

bool recorder_watch_scope(struct recorder *recorder, struct failure *failure)
{
	recorder->shared.control->counts_programs = recorder->options.scope->is_all;
	recorder_start_window(recorder);
	if (!scan(recorder, failure))
		return false;
	examine_candidates(recorder, true);
	/* The first scan has every process to offer, and says little of what later ones cost. */
	recorder->discovery.next_scan_ns = monotonic_ns() + TICK_NS;
	recorder->discovery.debt_ns = 0;
	recorder_look(recorder);
	return true;
}
