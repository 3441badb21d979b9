/* Sends the registers and a piece of the C stack. The recorder has the tables to unwind it. */
#include "native.bpf.h"
#include "send.bpf.h"

#include <bpf/bpf_tracing.h>

/* A stack that was sent stands for those like it for about four seconds. */
#define SALT_LIFE_BITS 32

struct record_ref {
	struct native_record *record;
};

/* Keeps what the record needs of the walk. A type of 0 leaves the walk as it is. */
__noinline int native_note_walk(const struct thread_slot *thread, const struct walk *walk,
				int is_wait)
{
	struct native_record *record = this_native_scratch();

	if (!thread || !walk || !record)
		return 0;
	__u64 run_cnt = bounded(walk->run_cnt, EVAL_RUNS_MAX);
	bool is_exiting = bpf_get_current_task_btf()->flags & PF_EXITING;

	/* <GC> stands for the collector's own frames. */
	record->type = walk->in_gc || is_exiting ? 0 : RECORD_NATIVE;
	record->frame_cnt = walk->stack.frame_cnt;
	record->is_whole = walk->stack.end == STACK_COMPLETE;
	record->is_wait = is_wait;
	record->lacks_gil = settings.native_parts & NATIVE_USER && !is_wait &&
			    walk->stack.frame_cnt && lacks_gil(walk);
	record->run_cnt = run_cnt;
	bpf_probe_read_kernel(record->runs, run_cnt * sizeof(struct eval_run), walk->runs);
	return 0;
}

/* One page at a time, since a large local array may have some that were never touched. */
static long copy_page_step(__u32 index, void *context)
{
	struct native_record *record = ((struct record_ref *)context)->record;
	__u64 start_addr = record->registers.values[ARCH_SP];
	__u64 offset = excess_u64(index * MIN_PAGE_SZ, start_addr % MIN_PAGE_SZ);

	if (offset >= record->stack_sz)
		return REPEAT_STOP;
	memory_read(NULL, record->stack + bounded(offset, NATIVE_STACK_MAX_BYTES),
		    bounded(MIN_PAGE_SZ - (start_addr + offset) % MIN_PAGE_SZ, MIN_PAGE_SZ),
		    start_addr + offset);
	return REPEAT_CONTINUE;
}

static long hash_kernel_step(__u32 index, void *context)
{
	struct native_record *record = ((struct record_ref *)context)->record;

	record->id =
		hash_step(record->id, record->kernel_addrs[bounded(index, KERNEL_MAX_FRAMES - 1)]);
	return REPEAT_CONTINUE;
}

static __always_inline void copy_stack(struct native_record *record,
				       const struct thread_slot *thread,
				       const struct process_code *code)
{
	struct record_ref ref = { record };

	record->stack_sz = native_copy_size(record, thread->thread_pointer, code->main_stack_addr);
	repeat(NATIVE_STACK_MAX_BYTES / MIN_PAGE_SZ + 1, copy_page_step, &ref);
}

/*
 * While one call of the interpreter's loop runs all the Python frames, and is the leaf too, there
 * is no C frame to show. Otherwise nothing but the copy tells one C stack from another: two callers
 * with frames of one size leave the same registers.
 */
static __always_inline void identify(struct native_record *record, const struct thread_slot *thread,
				     const struct process_code *code)
{
	bool is_in_eval = record->registers.values[ARCH_PC] - code->eval_start_addr <
			  code->eval_end_addr - code->eval_start_addr;
	bool is_one_run = record->run_cnt ? record->runs[0].frame_cnt == record->frame_cnt
					  : record->frame_cnt == 1;
	__u64 now_ns = bpf_ktime_get_ns();
	struct record_ref ref = { record };

	record->id = hash_step(record->stack_id + record->lacks_gil, now_ns >> SALT_LIFE_BITS);
	repeat(record->kernel_frame_cnt, hash_kernel_step, &ref);
	if (settings.native_parts & NATIVE_USER && !(is_in_eval && is_one_run))
		record->id = hash_step(hash_step(record->id, thread->id), now_ns);
	record->id = hash_step(record->id, record->is_wait) | 1;
}

__noinline __u64 native_send(struct thread_slot *thread, const struct process_slot *process,
			     __u64 stack_id)
{
	struct native_record *record = this_native_scratch();

	if (!thread || !process || !record || !record->type)
		return stack_id;
	record->stack_id = stack_id;
	arch_user_registers(bpf_get_current_task_btf(), &record->registers);
	identify(record, thread, &process->code);
	if (was_sent(record->id))
		return record->id;
	/* The rest of the ring is for Python stacks, which must not be lost to these. */
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
	    bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 4 * 3)
		return stack_id ^ NATIVE_LOST_MARK;
	record->process_index = thread->process_index;
	record->image_id = process->image_id;
	record->load_cnt = process->code.load_cnt;
	record->stack_sz = 0;
	if (settings.native_parts & NATIVE_USER)
		copy_stack(record, thread, &process->code);
	if (!send_record(record, __builtin_offsetof(struct native_record, stack) +
					 bounded(record->stack_sz, NATIVE_STACK_MAX_BYTES)))
		return stack_id ^ NATIVE_LOST_MARK;
	mark_sent(record->id);
	/* Its libraries must be opened while it lives. */
	if (settings.native_parts & NATIVE_USER &&
	    process->code.known_load_cnt != process->code.load_cnt + 1)
		wake_recorder();
	return record->id;
}

/* A library may take the very addresses of one that was unloaded, so only a count tells them apart.
 */
SEC("tp_btf/vm_unmapped_area")
int BPF_PROG(on_new_mapping)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 flags = arch_fourth_call_argument(task);
	struct blocking_call call;

	arch_blocking_call(task, &call);
	/*
	 * glibc's dynamic linker, and nobody else, still passes MAP_DENYWRITE. musl's begins with a
	 * plain private mapping of the file, which few others make.
	 */
	if (call.number != __NR_mmap || !(flags & MAP_DENYWRITE || flags == MAP_PRIVATE))
		return 0;

	struct thread_slot *thread = thread_of(task);
	struct process_slot *process = thread ? process_of(thread) : NULL;

	if (process && (flags & MAP_DENYWRITE || process->runtime.uses_musl))
		__sync_fetch_and_add(&process->code.load_cnt, 1);
	return 0;
}
