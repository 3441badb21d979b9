/* The part of a walk that --native and --kernel add. */
#pragma once

#include "task.bpf.h"

/* One per CPU, used along with its cpu_scratch. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct native_record);
} native_scratches __weak SEC(".maps");

static __always_inline struct native_record *this_native_scratch(void)
{
	return bpf_map_lookup_elem(&native_scratches, &(__u32){ bpf_get_smp_processor_id() });
}

/* These two are described in native.bpf.c. */
int native_note_walk(const struct thread_slot *thread, const struct walk *walk, int is_wait);
__u64 native_send(struct thread_slot *thread, const struct process_slot *process, __u64 stack_id);

/*
 * After walk_current_stack(), and before a link to tasks uses the walk up. Not inlined, since
 * on 6.1 the task walker leaves its caller only 96 bytes of stack.
 */
static __noinline __attribute__((unused)) void
native_begin(void *context, const struct thread_slot *thread, const struct walk *walk, bool is_wait)
{
	struct native_record *record = settings.native_parts ? this_native_scratch() : NULL;

	if (!record)
		return;

	/* Without --kernel, one frame still tells that the thread was in the kernel. */
	long size = settings.native_parts & NATIVE_KERNEL
			    ? bpf_get_stack(context, record->kernel_addrs,
					    sizeof(record->kernel_addrs), 0)
		    : is_wait ? 0
			      : bpf_get_stack(context, record->kernel_addrs, sizeof(__u64), 0);

	record->kernel_frame_cnt = size > 0 ? (__u64)size / sizeof(__u64) : 0;
	native_note_walk(thread, walk, is_wait);
}

/* Returns the id to count under. */
static __always_inline __u64 native_end(struct thread_slot *thread,
					const struct process_slot *process, __u64 stack_id)
{
	return settings.native_parts ? native_send(thread, process, stack_id) : stack_id;
}
