/* The BPF side of a recording: loads and attaches it, and hands over what it has counted. */
#pragma once

#include "slots.h"
#include "util/failure.h"

#include <stdint.h>
#include <sys/types.h>

struct probe;

enum probe_purpose {
	PROBE_SAMPLES,
	PROBE_TRACES_BY_HOOK,
	PROBE_TRACES_BY_USDT,
};

struct probe_options {
	enum probe_purpose purpose;
	bool follows_tasks;    /* with PROBE_SAMPLES */
	bool discovers;	       /* likewise */
	bool takes_all;	       /* likewise */
	bool is_patient;       /* likewise */
	bool watches_signals;  /* likewise */
	bool marks_requests;   /* likewise */
	bool samples_memory;   /* likewise */
	uint32_t native_parts; /* likewise */
	uint32_t node_capacity;
	uint32_t timeline_capacity;
	struct settings flight; /* those of the history and the triggers */
	uint32_t sample_hz;
	uint32_t counter_capacity;
	uint32_t slot_capacity;
	struct py_heap heaps[PY_LAYOUT_MAX_CNT]; /* by layout_index */
	/* Gets each struct stack_record and struct code_record. */
	void (*on_record)(void *context, const void *record, size_t size);
	void *context;
};

/* Memory that the BPF programs write to while it is read. */
struct probe_shared {
	struct settings settings;
	struct control *control;
	struct thread_slot *threads;
	struct process_slot *processes;
	const struct history_entry *history;
	/* These are NULL when sampling. */
	struct call_node *call_nodes;
	struct trace_stream *streams;
	struct timeline_entry *timeline;
};

struct probe *probe_open(const struct probe_options *options, struct failure *failure);
/* Stops the sampler and the scheduler's hooks. What was counted can still be read. */
void probe_detach(struct probe *probe);
void probe_close(struct probe *probe);

struct probe_shared probe_shared(const struct probe *probe);
/* What all the maps take. */
uint64_t probe_kernel_bytes(const struct probe *probe);
uint32_t probe_thread_slot_cnt(const struct probe *probe);
uint32_t probe_process_slot_cnt(const struct probe *probe);
void probe_free_thread_slot(struct probe *probe, uint32_t index);
void probe_free_process_slot(struct probe *probe, uint32_t index);

/*
 * Starts following a process, and from then on whatever it starts. runtime may be NULL. With
 * awaits_exec, its time counts from its next exec. Returns false only for a fault of the kernel's.
 */
bool probe_adopt(struct probe *probe, pid_t pid, const struct py_runtime *runtime, bool awaits_exec,
		 struct failure *failure);

/* Offers each process of pitviper's PID namespace that is new or has changed, as a record. */
bool probe_scan(struct probe *probe, struct failure *failure);
/* As of now. All 0 if it is gone. */
struct process_identity probe_identify(struct probe *probe, pid_t pid);
/* What one of a thread's descriptors leads to. */
void probe_describe_peer(struct probe *probe, pid_t tid, uint32_t fd, struct peer *out);
/* With NULL or MEMBERSHIP_UNKNOWN, these make BPF forget what it was told. */
void probe_tell_executable(struct probe *probe, uint64_t id, const struct known_executable *known);
void probe_tell_membership(struct probe *probe, uint64_t cgroups_id, enum membership membership);
void probe_read_exec_pieces(struct probe *probe,
			    void (*take)(void *context, const struct exec_piece *piece),
			    void *context);
/* After probe_await_old_writers(). */
void probe_drain_old_programs(struct probe *probe,
			      void (*take)(void *context, const struct program_key *key,
					   const struct program_samples *samples),
			      void *context);

/*
 * Samples the CPUs that have come online, and reports each change. Only with `thorough`, which
 * interrupts every CPU, does it find one that has gone and come back since the last call.
 */
void probe_follow_cpus(struct probe *probe, bool thorough,
		       void (*on_change)(void *context, int cpu, bool is_online), void *context);

/* Whether stalls are watched at every system call on the host, for want of a cheaper way. */
bool probe_watches_all_calls(const struct probe *probe);

/* By uprobe_multi links. A perf event in their place takes CAP_SYS_ADMIN. */
bool probe_links_gc_probes(const struct probe *probe);
/* CPUs that have come online, and that it no longer has the rights to sample. */
uint32_t probe_refused_cpu_cnt(const struct probe *probe);
/* Those that went offline during the recording, and still are. */
uint32_t probe_lost_cpu_cnt(const struct probe *probe);

enum wake_request {
	WAKE_NONE,
	WAKE_SOON,
	WAKE_AT_ONCE,
};

/* Becomes readable when the BPF programs ask for attention, or for more haste than before. */
int probe_wake_fd(const struct probe *probe);
/* Both return what has been asked. The first leaves it standing, and the second clears it. */
enum wake_request probe_take_wakes(struct probe *probe);
enum wake_request probe_acknowledge_wake(struct probe *probe);
void probe_read_records(struct probe *probe);

/* A cut: switch to the other set of counters, wait until nothing uses the old one, drain that. */
uint64_t probe_switch_counters(struct probe *probe);
void probe_await_old_writers(struct probe *probe);
void probe_drain_old_counters(struct probe *probe,
			      void (*take)(void *context, const struct counter_key *key,
					   const struct counter *counter),
			      void *context);
bool probe_counters_are_filling(const struct probe *probe);
