/*
 * The one model of a recording. Every report and format is a function of it.
 *
 * Its parts refer to each other, and to strings, by index. All strings are valid UTF-8.
 * The enums' values are those of capture.proto, but for the states' and the incidents'.
 */
#pragma once

#include "time_kind.h"
#include "util/alloc.h"
#include "util/moment.h"
#include "util/string_pool.h"

#include <stdbool.h>

#define PITVIPER_VERSION "0.1.0"

enum thread_state {
	STATE_CPU,
	STATE_GC,
	STATE_IDLE,
	STATE_PARKED,
	STATE_GIL_WAIT,
	STATE_LOCK_WAIT,
	STATE_IO_WAIT,
	STATE_SLEEP,
	STATE_RUNQUEUE,
	STATE_OTHER,
	STATE_CNT,
	STATE_AWAITING = STATE_CNT, /* of a suspended task, so only in task_samples */
	SAMPLE_STATE_CNT,
};

struct state_names {
	const char *key;   /* in JSON and on the command line */
	const char *frame; /* the last frame of a wait's stack; NULL on a CPU */
	const char *label;
};

extern const struct state_names state_names[SAMPLE_STATE_CNT];

static inline bool state_is_on_cpu(enum thread_state state)
{
	return state == STATE_CPU || state == STATE_GC;
}

/* A thread that is neither idle nor parked has work in hand. */
static inline bool state_is_busy(enum thread_state state)
{
	return state != STATE_IDLE && state != STATE_PARKED;
}

/* A wait for the GIL or for a CPU is in pieces that the program didn't ask for. */
static inline bool state_counts_waits(enum thread_state state)
{
	return state == STATE_LOCK_WAIT || state == STATE_IO_WAIT || state == STATE_SLEEP ||
	       state == STATE_OTHER;
}

/*
 * A part of a thread's time that is measured as a whole, and that samples share out among stacks.
 * One account may hold several states, where only a sample can tell those apart.
 */
enum account {
	ACCOUNT_NONE, /* the time is known to be that stack's */
	ACCOUNT_CPU,  /* with the collections that were not timed */
	ACCOUNT_WAKING,
	ACCOUNT_SELECTOR,
	ACCOUNT_POLL,
	ACCOUNT_GIL,
	ACCOUNT_LOCK,
	ACCOUNT_IO,
	ACCOUNT_SLEEP,
	ACCOUNT_RUNQUEUE,
	ACCOUNT_OTHER,
	ACCOUNT_GC, /* plus the generation */
	ACCOUNT_CNT = ACCOUNT_GC + GC_GENERATION_SLOTS,
};

enum frame_kind {
	FRAME_PYTHON,
	FRAME_NAMED,
	FRAME_GC,
	/* These have their source file, or else their library, as their file. With no name,
	 * neither. */
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_BUILTIN = 5, /* a C function, under cProfile's name for it */
	FRAME_TASK = 6,	   /* <task>:NAME:0, with the file and first line of its coroutine */
	FRAME_REGION = 7,  /* a block that the program named, as <region NAME> */
};

#define FRAME_NAME_GC "<GC>"
#define FRAME_NAME_TRUNCATED "<truncated>"
#define FRAME_NAME_UNKNOWN "<unknown>"
#define FRAME_NAME_NO_PYTHON "<no Python frame>"
#define FRAME_NAME_INFERRED "<inferred>" /* only in captures of formats 1 to 5 */
#define FRAME_NAME_WAKE_UP "<wake-up>"
#define FRAME_NAME_STOLEN "<stolen CPU>"
#define FRAME_NAME_OVERHEAD "<tracing overhead>"
#define FRAME_NAME_UNTRACED "<untraced>"
#define FRAME_NAME_FOLDED "<folded>"
#define FRAME_NAME_TREE_FULL "<tree full>"
#define FRAME_NAME_EXECUTOR "<executor>" /* above the work that a task sent to a thread */
/* These three are of the kinds NATIVE and KERNEL. */
#define FRAME_NAME_NATIVE_GAP "<unknown native>"
#define FRAME_NAME_GIL_RELEASED "<GIL released>"
#define FRAME_NAME_KERNEL "<kernel>"
#define FRAME_NAME_NATIVE "<native>" /* only in imports */

/* The code of a program or library. Addresses are the file's own, before any load offset. */
struct mapping {
	struct mapping_key {
		uint32_t path;
		uint32_t build_id; /* a string of hex digits, which may be empty */
	} key;
	uint64_t start_addr;
	uint64_t end_addr;
	uint64_t file_off;
	bool is_interpreter;
};

struct function {
	struct function_key {
		uint32_t kind;
		uint32_t name;
		uint32_t file;
		int32_t first_line;
		uint32_t mapping; /* of native code: its index plus one */
	} key;
	uint32_t short_file;
	bool hides_traceback;
	uint64_t addr; /* in its mapping */
};

struct frame {
	struct frame_key {
		uint32_t function;
		int32_t line;
	} key;
};

/* A stack is a node: its leaf, from which the parents lead to the root. */
#define ROOT_NODE 0

struct node {
	struct node_key {
		uint32_t parent; /* always an earlier node */
		uint32_t frame;
	} key;
};

enum gc_source {
	GC_SOURCE_NONE,
	GC_SOURCE_MEMORY,
	GC_SOURCE_PROBES_LATE,
	GC_SOURCE_PROBES,
	GC_SOURCE_CNT,
};

struct process {
	struct process_key {
		uint64_t start_boot_ns;
		uint64_t pid; /* 0 for all the processes of a program that isn't Python */
	} key;
	uint32_t command;
	uint32_t python;
	enum gc_source gc_source;
	uint64_t live_at_unix_ns; /* in memory only: when its live bytes were so; 0 for the end */
};

/* The labels that pitviper gives a process itself. Any other is from --label. */
#define LABEL_CGROUP "cgroup"
#define LABEL_CONTAINER "container"
#define LABEL_POD "pod"
#define LABEL_POD_UID "pod_uid"
#define LABEL_NAMESPACE "namespace"
#define LABEL_SERVICE "service"

struct label {
	struct label_key {
		uint32_t process;
		uint32_t name;
	} key;
	uint32_t value;
};

struct gc_pauses {
	uint64_t count;
	uint64_t total_ns;
	uint64_t longest_ns;
};

struct thread {
	struct thread_key {
		uint64_t start_boot_ns;
		uint32_t process;
		uint32_t tid;
	} key;
	uint32_t name;
	uint32_t last_node; /* where a traced thread was last; otherwise the root */
	uint64_t switch_cnt;
	struct gc_pauses gc_pauses[GC_GENERATION_SLOTS];
};

#define ENDPOINT_NAME_UNROUTED "<unrouted>"

/* Each is 0 where there is none, or it is not known. */
struct sample_labels {
	uint32_t endpoint; /* a string */
	uint32_t peer;	   /* a string: the socket or file that a wait was on */
	uint32_t holder;   /* a node: where the thread that had the lock or the GIL was */
};

/* The time in the run queue after a wait has that wait's stack, but waits for nothing. */
static inline struct sample_labels sample_labels_in_state(struct sample_labels labels,
							  enum thread_state state)
{
	return (struct sample_labels){
		state_is_busy(state) ? labels.endpoint : 0,
		state == STATE_IO_WAIT || state == STATE_LOCK_WAIT ? labels.peer : 0,
		state == STATE_GIL_WAIT || state == STATE_LOCK_WAIT ? labels.holder : 0,
	};
}

enum memory_measure {
	MEMORY_LIVE, /* at the end of the recording, or of its process */
	MEMORY_PEAK, /* alive when its process had most */
	MEMORY_ALLOCATED,
	MEMORY_MEASURE_CNT,
};

extern const char *const memory_measure_names[MEMORY_MEASURE_CNT];

/*
 * As recorded, an account has one row with its measured time, at a stand-in such as <unknown>, and
 * a row with a weight for each stack that was sampled. So windows add up exactly. For a view,
 * analysis/scaling.c moves the time to those stacks. After that only pooled rows have an account.
 */
struct sample {
	struct sample_key {
		uint32_t thread;
		uint32_t node;
		uint8_t state;
		uint8_t gc_generation;
		uint16_t account;
		struct sample_labels labels;
	} key;
	uint64_t time_ns;
	uint64_t sample_cnt;
	/*
	 * Of the node's own function, and whatever the state: they are kept with its time on a CPU.
	 * A call that was open when tracing began has time and no count.
	 */
	uint64_t call_cnt;
	uint64_t resume_cnt; /* of a generator or coroutine, after its first step */
	/* From an entry or a resume to the next return or yield. */
	uint64_t longest_call_ns;
	/* These two are only in task_samples. */
	uint64_t longest_step_ns; /* of the innermost task, as far as it was seen at this node */
	/*
	 * For a call of asyncio's own that started tasks: the elapsed time of the longest of them,
	 * summed over its calls. It is in this node's total on the task clock, and in no other's.
	 */
	uint64_t spawned_ns;
	uint64_t weight_ns; /* what its samples stand for; once scaled, the part of its time from
			       them */
	/* A wait is counted where it began, and its length is known where it ended. */
	uint64_t wait_cnt;
	uint64_t longest_wait_ns;
	/* Only its end tells a wait's holder. This is what earlier windows had of it, with none. */
	uint64_t carried_ns;
	uint64_t bytes[MEMORY_MEASURE_CNT]; /* only among the allocations */
};

/* A thread's part in a pool of small accounts. See analysis/scaling.c. */
struct pooled_time {
	struct pooled_key {
		uint32_t thread;
		uint16_t state;
		uint16_t account;
	} key;
	uint64_t measured_ns;
	uint64_t given_ns; /* to its samples */
};

/* A stretch of one thread's time at one node, as it happened. */
struct segment {
	uint32_t thread;
	uint32_t node; /* the root marks where a filter has taken a stretch out */
	enum thread_state state;
	uint64_t start_ns; /* from the profile's start */
	uint64_t duration_ns;
	uint32_t task_node; /* its place among the task_samples; the root if that is `node` */
	/*
	 * With an account, the duration is that account's measured time, and only the weight counts
	 * for the stack. With no weight, the stack is that of a sample nearby, for drawing alone.
	 */
	enum account account;
	uint64_t weight_ns;
	struct sample_labels labels;
};

typedef VEC(struct segment) segment_list;

/* The part of its weight that lies in a range. The parts of adjoining ranges add up exactly. */
uint64_t segment_weight_ns(const struct segment *segment, uint64_t from_ns, uint64_t to_ns);

/* A sample as it was before scaling. See analysis/raw_rows.c. */
struct raw_row {
	struct sample sample;  /* its node follows only the filters; the root if one dropped it */
	uint32_t shown_node;   /* where its time is among the samples now; the root if nowhere */
	uint32_t duration_row; /* the row that takes the durations of this one's segments */
};

/* What a segment counts for in a range, even after a filter has taken it out. */
struct raw_segment {
	uint32_t row;
	uint64_t duration_ns;
	uint64_t weight_ns;
};

enum incident_kind {
	INCIDENT_STALL,
	INCIDENT_GC,
	INCIDENT_GIL_WAIT,
	INCIDENT_WAIT,
	INCIDENT_CPU,
	INCIDENT_CRASH,
	INCIDENT_REQUEST,
	INCIDENT_RSS,
	INCIDENT_KIND_CNT,
};

extern const char *const incident_kind_names[INCIDENT_KIND_CNT];

/* What one thread, or a request, did during an incident. No filter changes it. */
struct conduct {
	uint32_t tid;
	uint32_t thread_name; /* a string */
	uint64_t state_ns[SAMPLE_STATE_CNT];
	enum thread_state cause; /* the state with most of that time */
	uint32_t node; /* where it spent most of that state; the root if that is unknown */
	uint64_t node_ns;
};

/* One firing of a trigger, or one of the slowest requests, and the verdict on it. */
struct incident {
	enum incident_kind kind;
	uint32_t rule; /* a string, such as stall>200ms; empty for a slow request */
	uint64_t start_unix_ns;
	uint64_t duration_ns; /* of a crash: the stretch before it that `culprit` tells of */
	bool began_earlier;   /* than the recording, so it has lasted longer than this */
	bool is_ongoing;      /* it had not ended when the capture did */
	bool is_estimate;     /* its start and length are known only to a sampling period */
	bool shares_thread;   /* a request, with others, so its states come from samples */
	uint32_t thread;      /* the culprit's */
	struct conduct culprit;
	uint32_t task;	   /* a string: the name of its asyncio task; empty if none was seen */
	uint32_t trace_id; /* a string: OpenTelemetry's; empty if none was seen */
	struct sample_labels labels; /* of most of the culprit's cause. The holder is a lock's */
	uint32_t holder_cnt;	     /* threads that were seen to have the GIL while it waited */
	bool has_holder;	     /* one of them had it for most of that */
	struct conduct holder;	     /* of the GIL, or of the thread that a request shares */
	uint64_t cpu_ns;	     /* of the whole process */
	/* Of a crash. The culprit's node is then where it was at its death. */
	uint32_t signal;
	bool is_out_of_memory;
};

typedef VEC(struct incident) incident_list;

/* It is one moment, and its duration is the stretch that led up to that. */
static inline bool incident_is_moment(const struct incident *incident)
{
	return incident->kind == INCIDENT_CRASH || incident->kind == INCIDENT_RSS;
}

/* The time that people know it by. */
static inline uint64_t incident_time_unix_ns(const struct incident *incident)
{
	return incident->start_unix_ns + (incident_is_moment(incident) ? incident->duration_ns : 0);
}

/* The requests to one endpoint that began in one thread, and took nearly the same time. */
struct request_bucket {
	struct request_key {
		uint64_t floor_ns; /* none took less */
		uint32_t thread;
		uint32_t endpoint; /* a string */
	} key;
	uint64_t count;
	uint64_t time_ns;
	uint64_t longest_ns;
};

/* What is known of a process's memory at one moment. */
struct memory_event {
	uint32_t process;
	uint64_t at_unix_ns;
	/* Of a reading. The first three make the resident size. */
	uint64_t anonymous_bytes;
	uint64_t file_bytes;
	uint64_t shared_bytes;
	uint64_t peak_bytes;  /* since the reading before, if that was the most that it ever had */
	uint64_t limit_bytes; /* its cgroup's; 0 for none */
	/* Of one type in the census of an incident, which has this start. */
	uint32_t type; /* a string */
	uint64_t object_cnt;
	uint64_t object_bytes;
};

typedef VEC(struct memory_event) memory_event_list;

static inline uint64_t reading_resident_bytes(const struct memory_event *reading)
{
	return reading->anonymous_bytes + reading->file_bytes + reading->shared_bytes;
}

enum profile_kind {
	PROFILE_SAMPLED,
	PROFILE_TRACED,
	PROFILE_IMPORTED,
	PROFILE_KIND_CNT,
};

extern const char *const profile_kind_names[PROFILE_KIND_CNT];

/* Other profilers see stacks and no states, so their files have only one clock. */
enum profile_clocks {
	CLOCKS_BOTH,
	CLOCKS_CPU_ONLY,
	CLOCKS_WALL_ONLY,
	CLOCKS_UNSTATED,
};

struct tracing {
	uint32_t feed;	       /* a string */
	uint64_t call_cost_ns; /* what tracing added to one call */
	uint64_t memory_bytes; /* the profiler's: in the kernel, in itself and in the targets */
};

/* Keeps every sum of times, and of counts, inside a signed 64-bit integer. */
#define PROFILE_MAX_SUM (1ULL << 62)

#define PROFILE_MAX_INCIDENTS 1000

struct loss {
	uint32_t key; /* the cause, a string */
	uint64_t count;
};

struct remark {
	uint32_t key; /* a string */
};

typedef VEC(struct period) period_list;
typedef VEC(char *) text_list;

/* What was read of a directory, or for a range. It is in memory only, and no merge copies it. */
struct coverage {
	size_t capture_cnt; /* 0 if neither was asked for */
	struct period period;
	period_list gaps;
	bool is_cut;	      /* from a timeline, so the profile has no counts */
	uint64_t unplaced_ns; /* of the captures that were cut, and on none of their timelines */
	bool has_short_timeline;
	bool lacks_a_timeline; /* of one capture or more; this is set for any input */
	text_list unreadable_paths;
	text_list notes; /* those of the profile's notes that are about the reading */
};

/* The frames that a recording looked for, beside Python's. */
enum frame_sources {
	FRAMES_NATIVE = 1,
	FRAMES_KERNEL = 2,
	FRAMES_MIXED = 4, /* in a sum of captures that differ in them */
};

struct profile {
	enum profile_kind kind;
	bool counts_samples; /* an import with no rate: what is named in ns is a count of samples */
	bool has_scaled_counts; /* likewise, and they had fractions, so they are in thousandths */
	bool counts_bytes;	/* in memory only: the counts are bytes, by memory_measure */
	bool ends_command;	/* it runs to the natural end of a command that pitviper launched */
	enum profile_clocks clocks;
	enum memory_measure memory_measure;
	uint32_t source; /* of an import: the profiler that wrote it, a string */
	struct tracing tracing;
	bool is_filtered_by_stack;  /* in memory only: it has lost stacks, and its GC pauses */
	bool is_filtered_by_thread; /* likewise: it has lost threads, but not their losses */
	uint32_t filtered_states;   /* likewise: a bit for each state that has lost time */
	uint64_t figure_sum; /* likewise: of all the times and counts in the file that it came from
			      */
	uint64_t start_unix_ns;
	uint64_t duration_ns;
	struct coverage coverage;
	uint32_t sample_hz;
	uint32_t frame_sources;
	uint32_t window_cnt;
	uint32_t command_line;
	struct string_pool strings;
	struct table mappings;
	struct table functions;
	struct table frames;
	struct table nodes;
	struct table processes;
	struct table labels;
	struct table threads;
	struct table samples;
	/*
	 * With has_tasks: all the samples' time and counts once more, with what belongs to a task
	 * under that task's <task> frame. Beside them is the time that tasks were suspended.
	 */
	bool has_tasks;
	struct table task_samples;
	bool is_by_task; /* in memory only: the samples are those of task_samples on one clock */
	bool is_scaled;	 /* likewise */
	struct table pooled; /* likewise, once it is scaled */
	struct table losses;
	struct table estimated; /* remarks: names of the figures that are estimates */
	struct table notes;	/* remarks: sentences for the reader */
	segment_list timeline;	/* in order of start */
	incident_list incidents;
	incident_list suppressed_firings; /* they made no incident, and have no verdict */
	bool has_requests;    /* they were marked, so their two lists are of use even if empty */
	bool has_allocations; /* they were sampled */
	struct table request_buckets;
	incident_list slow_requests; /* the slowest first, once they are settled: see requests.h */
	memory_event_list memory_readings; /* in no order */
	memory_event_list heap_types;
	struct table allocations; /* of struct sample, with only bytes: see allocations.h */
	/* In memory only, and empty unless raw_rows_keep() was called. No merge copies them. */
	VEC(struct raw_row) raw_rows;
	VEC(struct raw_segment) raw_segments; /* one for each of the timeline's */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);

uint32_t profile_intern(struct profile *profile, const char *text);
uint32_t profile_add_frame(struct profile *profile, const struct function *function, int32_t line);
/* Returns its index plus one. */
uint32_t profile_add_mapping(struct profile *profile, const struct mapping *mapping);
uint32_t profile_add_node(struct profile *profile, uint32_t parent, uint32_t frame);
/* These add one of the FRAME_NAME_*. */
uint32_t profile_add_named_frame(struct profile *profile, const char *name);
uint32_t profile_add_named_node(struct profile *profile, uint32_t parent, const char *name);
/* Returns a copy of a stack with one of the FRAME_NAME_* as its root. */
uint32_t profile_add_stack_under(struct profile *profile, const char *name, uint32_t leaf);
typedef VEC(uint32_t) frame_list;
/* A stack's frames, root first, for the caller to free. */
frame_list profile_list_frames(const struct profile *profile, uint32_t leaf);
void profile_add_sample(struct profile *profile, const struct sample *sample);
void profile_add_task_sample(struct profile *profile, const struct sample *sample);
void profile_add_allocations(struct profile *profile, const struct sample *sample);
/* For a sample that has just been scaled. */
void profile_add_pooled(struct profile *profile, const struct sample *sample, uint64_t measured_ns);
/* Adds what a segment stands for to the samples. */
void profile_count_segment(struct profile *profile, const struct segment *segment,
			   uint32_t gc_generation, uint64_t sample_cnt);
/* A task has the name that the program gave it, or with NULL its coroutine's. That may be NULL too.
 */
uint32_t profile_add_task_frame(struct profile *profile, const char *name,
				const struct function *coroutine);
uint32_t profile_add_task_node(struct profile *profile, uint32_t parent, const char *name,
			       const struct function *coroutine);
void profile_set_label(struct profile *profile, uint32_t process, const char *name,
		       const char *value);
/* NULL if the process has none of that name. */
const char *profile_label(const struct profile *profile, uint32_t process, const char *name);
void profile_add_loss(struct profile *profile, const char *cause, uint64_t count);
void profile_add_remark(struct profile *profile, struct table *remarks, const char *text);
bool profile_is_estimated(const struct profile *profile, const char *figure);
void gc_pauses_add(struct gc_pauses *sum, const struct gc_pauses *more);

/* Unless the profile has it already, as when two captures of it are added up. */
void profile_add_incident(struct profile *profile, const struct incident *incident);

/* Segments that start together keep their order. */
void profile_sort_timeline(struct profile *profile);

/* Adds another stretch of recording, of the same kind. Threads that are in both become one. */
void profile_merge(struct profile *into, const struct profile *from);
/* Likewise for the next window of one recording, which stays one stretch. */
void profile_append(struct profile *into, const struct profile *next);
/* Returns a copy that has only the process with this pid, or only the others. */
struct profile *profile_select(const struct profile *from, uint32_t pid, bool wanted);
/* Takes the frames of the files whose paths end so out of every stack, if it has any. */
void profile_drop_file(struct profile *profile, const char *path_end);
/* Takes out the other threads, and all that only they refer to. The notes and losses stay. */
void profile_keep_threads(struct profile *profile, const bool *are_wanted);

static inline uint64_t profile_period_ns(const struct profile *profile)
{
	return profile->sample_hz ? 1000000000 / profile->sample_hz : 0;
}

static inline bool profile_has_counts(const struct profile *profile)
{
	return profile->kind == PROFILE_TRACED && !profile->coverage.is_cut;
}

/* Whether it stands for all the processes of a program that isn't Python. */
static inline bool profile_is_other_program(const struct profile *profile,
					    const struct process *process)
{
	return !process->key.pid && profile->kind != PROFILE_IMPORTED;
}

/* Whether the state `cpu` has only time on a CPU. If not, it also has the waits of no known kind.
 */
static inline bool profile_knows_cpu_time(const struct profile *profile)
{
	return profile->clocks == CLOCKS_BOTH || profile->clocks == CLOCKS_CPU_ONLY;
}

static inline bool profile_has_only_task_time(const struct profile *profile)
{
	return profile->kind == PROFILE_IMPORTED && profile->has_tasks;
}

static inline const char *profile_state_label(const struct profile *profile,
					      enum thread_state state)
{
	return state == STATE_CPU && !profile_knows_cpu_time(profile) ? "CPU or wait"
								      : state_names[state].label;
}

static inline const char *profile_string(const struct profile *profile, uint32_t index)
{
	return string_pool_at(&profile->strings, index);
}

static inline const struct function *profile_function(const struct profile *profile, uint32_t index)
{
	return table_at(&profile->functions, index);
}

/* NULL unless it is in a file. */
static inline const struct mapping *profile_mapping_of(const struct profile *profile,
						       const struct function *function)
{
	return function->key.mapping ? table_at(&profile->mappings, function->key.mapping - 1)
				     : NULL;
}

static inline bool frame_kind_is_native(enum frame_kind kind)
{
	return kind == FRAME_NATIVE || kind == FRAME_KERNEL;
}

/* Whether it is spelled with its file. */
static inline bool function_has_place(const struct function_key *function)
{
	return function->kind == FRAME_PYTHON ||
	       (frame_kind_is_native(function->kind) && function->file);
}

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t index)
{
	return table_at(&profile->frames, index);
}

static inline const struct node *profile_node(const struct profile *profile, uint32_t index)
{
	return table_at(&profile->nodes, index);
}

static inline const struct thread *profile_thread(const struct profile *profile, uint32_t index)
{
	return table_at(&profile->threads, index);
}

static inline const struct process *profile_process(const struct profile *profile, uint32_t index)
{
	return table_at(&profile->processes, index);
}

/* The index of the function at a node other than the root. */
static inline uint32_t profile_node_function(const struct profile *profile, uint32_t node)
{
	return profile_frame(profile, profile_node(profile, node)->key.frame)->key.function;
}

static inline bool profile_node_is_task(const struct profile *profile, uint32_t node)
{
	return profile_function(profile, profile_node_function(profile, node))->key.kind ==
	       FRAME_TASK;
}

/* A pause has the state CPU only for want of a better one: nothing knows what the thread did. */
bool profile_segment_is_pause(const struct profile *profile, const struct segment *segment);
/* Whether pitviper agent recorded it, or the first of a sum. Advice differs for its readers. */
bool profile_is_from_agent(const struct profile *profile);
/* The command that makes another like it: agent, trace or record. */
const char *profile_command_name(const struct profile *profile);
bool profile_has_endpoints(const struct profile *profile);
bool profile_has_native_frames(const struct profile *profile);
bool profile_node_is_gil_release(const struct profile *profile, uint32_t node);
bool profile_node_is_wake_up(const struct profile *profile, uint32_t node);
bool profile_node_is_executor(const struct profile *profile, uint32_t node);
