/* What the other programs tell the flight recorder and the triggers. The functions return 0. */
#pragma once

#include "task.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct history_entry);
} history __weak SEC(".maps");

static __always_inline bool has_triggers(void)
{
	return settings.has_triggers;
}

/* history.bpf.c */
int history_add_pause(const struct thread_slot *thread, __u64 start_ns, __u64 end_ns);

/* poll_runs.bpf.c */
int poll_run_note_switch(struct thread_slot *thread);
int poll_run_note_return(struct thread_slot *thread, __u64 now_ns, __u64 was_walked);

/* watch.bpf.c */
int watch_end_polls(const struct thread_slot *thread, __u64 end_ns);
int watch_end_episode(const struct thread_slot *thread, __u32 kind, __u64 start_ns, __u64 end_ns);
int watch_walk(struct thread_slot *thread, const struct walk *walk);
int watch_gil(struct thread_slot *thread, const struct process_slot *process, __u64 resumed_ns,
	      int waits_for_it);
int watch_death(struct thread_slot *thread, struct process_slot *process);
