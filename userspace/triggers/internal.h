/* Shared by the files of this folder only. */
#pragma once

#include "cpython/trace_id.h"
#include "processes/processes.h"
#include "profile/census.h"
#include "requests/requests.h"
#include "triggers/triggers.h"

/* Of each rule, so that a storm of stalls leaves room for a crash. */
#define HELD_MAX 16

#define CPU_STEP_CNT 10

/* Of a crash or a rise in memory, the verdict tells of this much before it. */
#define LAST_MOMENTS_NS NS_PER_S

/* In place of the time of the next check: the recorder must look around first. */
#define NEEDS_LOOK 0

/* How far the triggers have got with a thread's latest episode of one kind. */
struct judged_episode {
	uint64_t start_ns;
	uint32_t settled_triggers; /* a bit for each that has fired, or never will */
};

/* One step of a task, as far as it was seen. */
struct seen_step {
	uint64_t version; /* of its thread's context, which every step raises */
	uint64_t since_ns;
	uint64_t until_ns;
};

struct watched_thread {
	struct judged_episode episodes[EPISODE_KIND_CNT];
	uint64_t loopless_start_ns; /* of a stall that is none, as no loop ran during some of it */
	struct seen_step step;
	bool has_judged_first_epoll;
};

struct cpu_reading {
	uint64_t at_ns;
	uint64_t cpu_ns;
};

struct cpu_watch {
	struct cpu_reading readings[CPU_STEP_CNT + 1];
	uint64_t reading_cnt;
	bool is_above; /* it fires again only after it has been below */
};

/* Times are on monotonic_ns(). */
struct firing {
	const struct trigger *trigger;
	struct followed_process *process;
	struct followed_thread *thread; /* NULL where it is for the verdict to choose one */
	uint64_t start_ns;
	uint64_t end_ns; /* 0 while the episode goes on */
	uint64_t fired_ns;
	uint64_t seen_open_ns;
	uint64_t cpu_ns; /* as a cpu rule measured it */
	bool began_earlier;
	bool is_estimate;
	bool goes_on; /* past end_ns */
	/* What the recorder saw of the thread as it fired. */
	struct stretch look;
	uint64_t task_stack_id;
	struct trace_id trace_id;
	struct seen_step step;
	struct request *request; /* retained, or NULL */
	struct census *census;	 /* its own, or NULL */
	uint32_t signal;
	bool is_oom_victim;
	/* It is followed to its end, and makes an incident only if it gets this bad by then. */
	bool is_suppressed;
	uint64_t needed_severity;
	bool was_saved; /* while it went on, so it is followed as a suppressed one, for its length
			 */
};

typedef VEC(struct firing *) firing_list;

struct cooldown {
	size_t trigger;
	uint32_t signal; /* a pool that ends its workers must not hide a fault */
	uint64_t service_hash;
	uint64_t until_ns;
	uint64_t severity; /* of the worst incident since it began */
};

struct ended_episode {
	struct episode_record record;
	uint64_t taken_ns;
};

struct triggers {
	const struct flight_options *options;
	struct recording_env *env;
	struct process_tracker *tracker;
	struct process_table *table;
	struct stack_store *store;
	struct timeline *timeline;
	struct requests *requests; /* not NULL if there is a rule for them */
	struct side_table *watched_threads;
	struct side_table *cpu_watches; /* by process: one for each trigger */
	struct side_table *rss_watches; /* by process: a bit for each trigger that it is above */
	bool has_missed_limit;
	VEC(struct ended_episode) ended;
	firing_list held;
	firing_list suppressed; /* those that have ended, until a window takes them */
	uint64_t unlisted_cnt;	/* more of those, for which there was no room */
	struct firing chosen;
	VEC(struct cooldown) cooldowns;
	struct trigger_counts counts[TRIGGERS_MAX];
	uint64_t next_episode_check_ns;
	uint64_t next_request_check_ns;
	uint64_t next_cpu_check_ns[TRIGGERS_MAX];
	uint64_t next_loop_search_ns; /* NEVER_NS once a loop has been seen */
	bool has_missed_loop;
	void (*on_firing)(const char *text);
};

static inline struct watched_thread *watched(const struct triggers *triggers,
					     const struct followed_thread *thread)
{
	return side_table_get(triggers->watched_threads, thread->id);
}

/* firings.c: returns the firing as it is held, which may be as a suppressed one. */
struct firing *firings_add(struct triggers *triggers, struct firing firing);
/* Returns whether a suppressed firing has become bad enough to make an incident after all. */
bool firings_reconsider(struct triggers *triggers, struct firing *firing);
/* For one that is being saved as an incident, and has not ended. */
void firings_follow_on(struct triggers *triggers, struct firing firing);
/* Stops following the suppressed firings that have ended, or with `is_last` all. */
void firings_retire_suppressed(struct triggers *triggers, bool is_last);
void firings_free_census(struct firing *firing);
void firings_free(struct triggers *triggers);

/* episodes.c: stalls, collections and waits. Returns when to call it again. */
uint64_t episodes_check_open(struct triggers *triggers, uint64_t now_ns);
/* Returns false if the recorder must look around first. */
bool episodes_judge_ended(struct triggers *triggers);

/* thread_inspection.c. Also notes which step the thread is in. */
bool inspection_finds_loop(struct triggers *triggers, struct followed_thread *thread);
/* For a thread that is blocked in epoll. Returns false if its stack doesn't tell. */
bool inspection_judge_epoll(struct triggers *triggers, struct followed_thread *thread,
			    bool *out_is_idle);
/* Sets the firing's look, task and trace, which count only if its episode is still open then. */
void inspection_read_stack(struct triggers *triggers, struct firing *firing);

/* request_watch.c: returns when to call it again. */
uint64_t request_watch_check(struct triggers *triggers);

/* cpu_watch.c: returns when to call it again for that trigger. */
uint64_t cpu_watch_check(struct triggers *triggers, const struct trigger *trigger);

/* rss_watch.c: it takes a firing with no census too. */
void rss_watch_export_census(const struct firing *firing, struct profile *profile);
