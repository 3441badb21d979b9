/*
 * The state that BPF and the recorder share through mapped memory.
 *
 * Each followed thread and process has a slot. BPF takes a free one and writes its id last. The
 * recorder learns of starts, execs and exits by looking at the slots, so none can be lost to a
 * full ring buffer, and it frees a slot once it has seen the end.
 */
#pragma once

#include "executables.h"
#include "history.h"
#include "label_record.h"
#include "poll_run.h"
#include "native.h"
#include "request_mark.h"
#include "trace/tree.h"
#include "walk/endpoint_state.h"
#include "walk/task_state.h"
#include "watch.h"

#define COMM_SZ 16

/* The recorder's word on a process whose interpreter it has not found. */
enum python_verdict {
	VERDICT_OPEN,
	VERDICT_NOT_PYTHON, /* until it maps more code */
	VERDICT_NOT_PYTHON_UNTIL_TICK,
};

/* From the recorder, once the process has imported asyncio. */
struct task_runtime {
	__u64 image_id; /* written last: the rest is valid while this is the process's */
	__u64 running_tasks_addr;
	__u64 own_pid;
};

struct process_slot {
	__u64 id;
	__u64 parent_id;
	__u64 parent_image_id;
	__u64 image_id;
	__u64 executable_id;
	__u64 executable_image_id; /* an exec writes this, then the one above, then image_id */
	__u64 header_digest;	   /* of its interpreter, as in struct interpreter_place */
	__u64 cgroups_id;
	__u64 cgroups_stamp;
	__u64 start_time_ns;
	__u64 exec_ns; /* its last, or 0 */
	__u64 live_thread_cnt;
	__u64 probe_loss_cnt; /* how often it has outlived its first thread, which has the probes */
	/* The kernel adds a program's resident peak to one running maximum, as that program ends.
	 */
	__u64 earlier_peak_pages; /* that maximum as this program began */
	__u64 exit_peak_pages;	  /* 0 unless this program's was higher */
	__u64 seen_code_pages;	  /* changes when a library is loaded, which may be libpython */
	__u32 pid;		  /* as pitviper's own PID namespace sees it */
	__u32 awaits_exec;	  /* it is still a copy of pitviper, about to become the command */
	__u32 runs_known_python;
	__u32 gc_probed;
	__u32 python_verdict;
	__u32 exit_signal; /* this and the next only when there are triggers */
	__u32 is_oom_victim;
	__u16 serving;		 /* an enum serving */
	__u16 searches_left_cnt; /* for an endpoint, while it serves nothing */
	char comm[COMM_SZ];
	struct task_runtime tasks;
	struct process_marks marks;
	__u64 sampled_image_id;	 /* the hook samples its allocations while this is the process's */
	__u64 declined_image_id; /* likewise, the hook has declined to sample them */
	struct gil_sample gil_sample;
	struct process_code code;
	struct process_trace trace;
	struct py_collector collector;
	struct py_searched_list searched_list; /* where a new thread's search may stop */
	struct py_runtime runtime;	       /* valid while its image_id is the process's */
};

/* Written by the GC probes alone. They can be preempted, so they keep out of the clock. */
struct gc_clock {
	__u64 cpu_ns[GC_GENERATION_SLOTS];
	__u64 start_cpu_ns;
	__u64 start_ns; /* 0 outside a collection */
	__u64 trigger_frame_addr;
	__u64 generation;
};

/* What every context switch touches comes first. */
struct thread_slot {
	__u64 task_addr;
	__u32 sequence; /* odd while the clocks are being written */
	__u32 epoch;	/* the last one that the clock has run in */
	__u32 process_index;
	__u32 stream_number; /* its trace_stream's index plus one; 0 while it has none */
	__u16 last_call_kind;
	__u8 ran_python;
	__u8 was_left_out; /* of a trace */
	__u8 is_new; /* it was started, and not forked or adopted, so its first wait has no stack */
	__u64 walks_paid_until_ns; /* this and the next are for wait_sampling.h */
	__u64 random_state;
	__u64 woken_ns; /* set only if the scheduler will count this wait as run-queue delay */
	__u64 thread_pointer;
	struct thread_clock clock;
	struct py_thread python;

	__u64 id;
	__u32 tid;
	__u32 predating_frame_cnt; /* its outermost frames, that were there before tracing began */
	__u64 process_id;
	__u64 start_time_ns;
	__u64 sample_cnt;
	__u64 stateless_sample_cnt; /* of Python code under a state not known as its own */
	__u64 wants_signal;	    /* an enum signal_wish */
	char comm[COMM_SZ];
	struct py_loop loop;
	__u64 step_id; /* of the task that it was last seen in */
	__u64 step_start_ns;
	__u64 request_tag; /* at its last walk */
	struct blocked_stack blocked;
	struct thread_holders holders;
	struct poll_run poll_run;
	struct thread_clock clock_before_cut;
	struct gc_clock gc;
	struct history_entry history; /* the open one */
	struct thread_watch watch;
	struct user_registers registers;     /* at its last switch-out, with native frames */
	__u64 uncounted_ns[TIME_KIND_SLOTS]; /* weight that found the counters full */
};

struct counter_key {
	__u64 stack_id;
	__u64 thread_id;
	__u32 kind;
	__u32 gc_generation;
};

/* Real stack ids are odd. */
#define UNCOUNTED_STACK_ID 2 /* weight that found the counters full */
#define OVERHEAD_STACK_ID 4  /* a sample inside a function probe */

/* A CPU sample, or a collection, has only the first part. */
struct counter {
	__u64 event_cnt;
	__u64 longest_ns; /* of the GC pauses, or of the task's steps so far */
	__u64 wait_cnt;	  /* that began here. A drawn one stands for several */
	__u64 longest_wait_ns;
	__u64 carried_ns; /* what earlier windows had of these waits */
	__u64 measured_ns[WAIT_PART_CNT];
	__u64 weight_ns[WAIT_PART_CNT]; /* of CPU samples and drawn waits */
};

SHARED_INLINE void counter_add(struct counter *sum, const struct counter *more)
{
	sum->event_cnt += more->event_cnt;
	sum->longest_ns = max_u64(sum->longest_ns, more->longest_ns);
	sum->wait_cnt += more->wait_cnt;
	sum->carried_ns += more->carried_ns;
	sum->longest_wait_ns = max_u64(sum->longest_wait_ns, more->longest_wait_ns);
	for (int part = 0; part < WAIT_PART_CNT; part++) {
		sum->measured_ns[part] += more->measured_ns[part];
		sum->weight_ns[part] += more->weight_ns[part];
	}
}

SHARED_INLINE void counter_of_wait(struct counter *out, const struct wait_credit *credit,
				   const struct clock_step *step)
{
	*out = (struct counter){
		.event_cnt = 1,
		.longest_ns = credit->step_ns,
		.wait_cnt = step->begins_wait && !credit->earlier_ns ? wait_count(credit) : 0,
		.longest_wait_ns =
			credit->earlier_ns +
			excess_u64(credit->length_ns,
				   step->wait_ns[PART_QUEUED] + step->wait_ns[PART_WAKING]),
		.carried_ns = step->begins_wait
				      ? 0
				      : excess_u64(credit->length_ns, clock_step_waited_ns(step)),
	};
	for (int part = 0; part < WAIT_PART_CNT; part++) {
		if (wait_is_drawn(credit))
			out->weight_ns[part] = wait_part_weight_ns(credit, step->wait_ns[part]);
		else
			out->measured_ns[part] = step->wait_ns[part];
	}
}

/* A process that has had this many CPU samples is worth a look, whatever that costs. */
#define BUSY_SAMPLE_CNT 2

/* A process that may have become Python, or has changed its cgroups. */
struct candidate_record {
	__u32 type;
	__u32 pid;
	__u64 cgroups_id;
	__u64 executable_id;
	__u32 is_busy;
	__u32 needs_learning;
	__u64 seen_ns;
};

#define KNOWN_EXECUTABLES_MAX 4096
#define KNOWN_CGROUPS_MAX 4096

/* Of a set of cgroups, in what is being recorded. */
enum membership {
	MEMBERSHIP_UNKNOWN,
	MEMBERSHIP_INSIDE,
	MEMBERSHIP_OUTSIDE,
};

/* CPU samples of the processes that are not followed. */
struct program_key {
	char comm[COMM_SZ];
	__u64 executable_id; /* 0 where all programs are wanted, Python or not */
	__u64 cgroups_id;
	__u64 epoch_parity;
};

struct program_samples {
	__u64 count;
	__u64 pid; /* of the latest */
};

enum kernel_loss {
	LOSS_COUNTERS_FULL,
	LOSS_THREADS_FULL,
	LOSS_TREE_FULL,
	LOSS_TOO_DEEP,
	LOSS_EVENTS_UNREAD,
	LOSS_ENTRIES_MISSED,
	LOSS_STATE_UNKNOWN,
	LOSS_TIMELINE_FULL,
	LOSS_EPISODES,
	LOSS_REQUEST_MARKS,
	LOSS_ALLOCATIONS,
	KERNEL_LOSS_CNT,
};

/* Fixed at the load, so that the verifier drops the code of whatever is off. */
struct settings {
	__u64 period_ns;
	__u64 exec_staleness_ns;
	__u64 history_capacity;		  /* 0 when no history is kept */
	__u64 limit_ns[EPISODE_KIND_CNT]; /* 0 where there is no rule */
	__u32 has_triggers;
	__u32 finds_holders;
	__u32 marks_requests;
	__u32 allocation_scratch_cnt;
	__u32 drains_history; /* the recorder wants every entry, for a timeline */
	__u32 native_parts;   /* of enum native_part */
	__u32 counter_capacity;
	__u32 slot_capacity;
	__u32 discovers;
	__u32 takes_all; /* of the PID namespace, whatever their cgroups */
	/* A known Python's fork, exec and exit can wait for the recorder's next tick. */
	__u32 is_patient;
};

struct history_control {
	__u64 entry_cnt;
	__u64 drained_cnt;
};

struct control {
	/* The counters in use are those of epoch % 2. It began at cut_ns[epoch % 2]. */
	__u64 cut_ns[2];
	__u64 counter_cnt[2];
	__u32 epoch;
	__u32 polls_waits; /* the kernel has no hook for the end of a wait, so the recorder looks */

	__u64 last_id;
	__u64 thread_high_water;
	__u64 process_high_water;
	__u64 ended_thread_cnt; /* that still hold a slot */
	__u32 pid_level;
	__u32 wake_pending;
	__u32 hurry_pending;
	__u32 lacks_run_delay;

	__u64 reads_suspended_requests; /* the recorder does, so the next one needn't wake it */
	__u64 sent_salt; /* a new one makes BPF send every stack and function again */

	/* Finding the processes in pitviper's PID namespace. */
	__u64 pid_namespace_addr; /* 0 unless they are wanted */
	__s64 learning_allowance; /* see needs_learning() */
	struct process_identity identified;
	__u64 unnamed_sample_cnt; /* of programs that found their map full */

	/* Arguments and results of adopting a running process. */
	__u32 adopt_awaits_exec;
	__u32 adopt_process_index;
	__u32 adopted_cnt;
	__u32 adopt_met_exit;
	__u64 adopt_found_no_room;
	struct py_runtime adopt_runtime;

	/* Those of looking at a blocked thread's descriptor. */
	__u64 described_fd;
	struct peer described_peer;

	struct trace_control trace;
	struct history_control history;
	__u64 lost[KERNEL_LOSS_CNT];
};

#define NO_SLOT 0xffffffffU
