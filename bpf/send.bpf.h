/* The ring buffer to the recorder, and what has gone through it. */
#pragma once

#include "maps.bpf.h"

#define RING_WAKE_BYTES (512UL * 1024)

struct scratch_ref {
	struct cpu_scratch *cpu;
};

static __always_inline bool was_sent(__u64 id)
{
	id ^= control.sent_salt;
	return bpf_map_lookup_elem(&sent_ids, &id);
}

static __always_inline void mark_sent(__u64 id)
{
	__u8 sent = true;

	id ^= control.sent_salt;
	bpf_map_update_elem(&sent_ids, &id, &sent, BPF_ANY);
}

static __always_inline bool send_record(void *record, __u64 size)
{
	/* The recorder comes by on its own now and then; a wake-up for each record would cost more.
	 */
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > RING_WAKE_BYTES)
		wake_recorder();
	return bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP) == 0;
}

/* `send_frame` sends what one frame needs, and sets send_failed if it can't. */
static __always_inline void send_stack(struct cpu_scratch *cpu,
				       long (*send_frame)(__u32 index, void *context))
{
	struct stack_record *stack = &cpu->walk.stack;
	struct scratch_ref ref = { cpu };

	if (was_sent(stack->stack_id))
		return;
	cpu->send_failed = false;
	repeat(stack->frame_cnt, send_frame, &ref);
	/* Whatever failed stays unsent, and is tried again when the stack comes back. */
	if (send_record(stack, stack_record_size(stack)) && !cpu->send_failed)
		mark_sent(stack->stack_id);
}
