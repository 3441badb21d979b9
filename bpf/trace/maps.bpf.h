/* The tracer's maps. The loader sets the sizes that are 1 here, and for sampling leaves them. */
#pragma once

#include "../maps.bpf.h"

#define CALL_CACHE_BITS 16

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct call_node);
} call_nodes __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct call_key);
	__type(value, __u32);
} call_index __weak SEC(".maps");

/* Guesses at call_index, which takes several times as long. A node's own key confirms one. */
struct call_cache {
	__u32 nodes[1 << CALL_CACHE_BITS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct call_cache);
} call_caches __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1);
	__type(value, __u32);
} free_call_nodes __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct trace_stream);
} streams __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1);
	__type(value, __u32);
} free_streams __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct timeline_entry);
} timeline __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct leftover_events);
} leftovers __weak SEC(".maps");

/* A frame that the function probes have found, and the tree doesn't hold yet. */
struct found_frame {
	__u64 addr;
	__u64 code_addr;
	__u64 function_id;
	__u64 filename_addr;
	__u32 is_resumable;
	__u32 has_run; /* this is not its first step */
};

struct trace_scratch {
	__u64 is_claimed;

	/* For a replay. */
	struct tick_anchor anchor;
	struct pause_clock pauses;
	__u64 real_limit_ns;
	__u64 real_stop_ns;
	__u64 event_cnt;
	struct trace_event events[EVENT_BATCH_CNT];

	/* For the function probes. */
	__u64 feed;
	__u64 wanted_addr;
	__u64 skips_linked;
	__u64 search_end;
	__u64 found_cnt;
	struct found_frame frame;
	struct found_frame found[TRACE_MAX_DEPTH]; /* a ring, so that the outermost are kept */
	struct walk walk;
};

/* Probes can be preempted, so these are claimed and don't belong to a CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct trace_scratch);
} trace_scratches __weak SEC(".maps");

#define SCRATCH_CLAIM_TRIES 16

static __always_inline struct trace_scratch *trace_scratch_at(__u32 index)
{
	return bpf_map_lookup_elem(&trace_scratches, &index);
}

/* Returns an index for trace_scratch_at(), which may be NO_SLOT. */
__u32 claim_trace_scratch(void);

static __always_inline void release_trace_scratch(struct trace_scratch *scratch)
{
	order_on_this_cpu();
	write_once(scratch->is_claimed, false);
}

static __always_inline void count_loss(enum kernel_loss loss, __u64 count)
{
	if (loss < KERNEL_LOSS_CNT)
		__sync_fetch_and_add(&control.lost[loss], count);
}
