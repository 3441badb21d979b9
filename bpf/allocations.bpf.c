/*
 * The probe of --memory. The hook only counts bytes, and the stack is walked here. The sums are the
 * recorder's: a few thousand records a second cost less than a map of live blocks would.
 */
#include "allocation_mark.h"
#include "send.bpf.h"

#include <bpf/usdt.bpf.h>

#define SCRATCH_TRIES 4

/* A probe can be preempted, and interrupted by a sample, so it can't use its CPU's own. */
struct claimed_scratch {
	__u64 is_claimed;
	struct cpu_scratch scratch;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct claimed_scratch);
} allocation_scratches SEC(".maps");

static __always_inline struct claimed_scratch *claim_scratch(void)
{
	for (__u32 i = 0; i < SCRATCH_TRIES; i++) {
		__u32 index = (bpf_get_smp_processor_id() + i) % settings.allocation_scratch_cnt;
		struct claimed_scratch *claimed =
			bpf_map_lookup_elem(&allocation_scratches, &index);

		if (claimed && !__sync_val_compare_and_swap(&claimed->is_claimed, 0, 1))
			return claimed;
	}
	return NULL;
}

SEC("usdt")
int BPF_USDT(on_allocation, __u32 kind, __u64 addr, __u64 size)
{
	struct thread_slot *thread = thread_of(bpf_get_current_task_btf());
	struct process_slot *process = thread ? process_of(thread) : NULL;

	if (!process)
		return 0;
	if (kind == SAMPLING_IS_DECLINED) {
		write_once(process->declined_image_id, process->image_id);
		wake_recorder();
		return 0;
	}
	if (process->sampled_image_id != process->image_id) {
		write_once(process->sampled_image_id, process->image_id);
		wake_recorder();
	}
	if (kind == SAMPLING_BEGINS)
		return 0;

	struct allocation_record record = { RECORD_ALLOCATION, kind, thread->id, thread->process_id,
					    process->image_id, addr, size };
	struct claimed_scratch *claimed = kind == BLOCK_FREED ? NULL : claim_scratch();

	if (claimed) {
		struct cpu_scratch *cpu = &claimed->scratch;

		cpu->now_ns = bpf_ktime_get_ns();
		walk_current_stack(thread, process, cpu, false);
		look_for_endpoint(process, cpu);
		record.stack_id = label_stack(cpu, cpu->walk.stack.stack_id);
		order_on_this_cpu();
		write_once(claimed->is_claimed, 0);
	}
	if (!send_record(&record, sizeof(record)) || kind == BLOCK_ALLOCATED_UNWATCHED)
		__sync_fetch_and_add(&control.lost[LOSS_ALLOCATIONS], 1);
	return 0;
}
