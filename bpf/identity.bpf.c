/* Tells which program a process runs and which cgroups it is in, and finds a known interpreter. */
#include "identity.bpf.h"

/* Version 1 has a hierarchy for each controller, and may have named ones. */
#define HIERARCHY_MAX_CNT 24

/* Returns the same for the same cgroups, of either version, and never for any others. */
__noinline __u64 read_cgroups_id(__u64 set_addr)
{
	if (!bpf_core_type_exists(struct cgrp_cset_link))
		return 0;

	const struct list_head *head =
		(const void *)set_addr + bpf_core_field_offset(struct css_set, cgrp_links);
	const struct list_head *at = BPF_CORE_READ(head, next);
	__u64 id = 0;

	for (int i = 0; i < HIERARCHY_MAX_CNT && at != head; i++) {
		const struct cgrp_cset_link *link =
			(const void *)at - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);

		id = hash_step(id, BPF_CORE_READ(link, cgrp, kn, id));
		at = BPF_CORE_READ(at, next);
	}
	return id;
}

/* For the current task's process. Returns whether it is understood now. */
__noinline int recognise_interpreter(struct process_slot *process)
{
	if (!process)
		return false;

	const struct known_executable *known = known_executable(process->executable_id);

	if (!known || !place_interpreter(NULL, known, bpf_get_current_task_btf()->mm->start_code,
					 &process->runtime))
		return false;
	process->header_digest = known->place.header_digest;
	process->python_verdict = VERDICT_OPEN;
	order_on_this_cpu();
	write_once(process->runtime.image_id, process->image_id);
	return true;
}

static long send_exec_piece(__u32 index, void *context)
{
	const struct mm_struct *memory = bpf_get_current_task_btf()->mm;
	__u64 offset = index * EXEC_PIECE_BYTES, whole_sz = memory->env_end - memory->arg_start;
	struct exec_piece *piece =
		offset < whole_sz ? bpf_ringbuf_reserve(&exec_pieces, sizeof(*piece), 0) : NULL;

	if (!piece)
		return REPEAT_STOP;
	piece->image_id = *(const __u64 *)context;
	piece->arguments_sz = memory->arg_end - memory->arg_start;
	piece->whole_sz = whole_sz;
	piece->offset = offset;
	if (!memory_read(NULL, piece->bytes, bounded(whole_sz - offset, EXEC_PIECE_BYTES),
			 memory->arg_start + offset)) {
		bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
		return REPEAT_STOP;
	}
	bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
	return REPEAT_CONTINUE;
}

/* Sends what /proc would tell of the current task, which may be gone before the recorder looks. */
__noinline int describe_exec(__u64 image_id)
{
	repeat(EXEC_PIECE_MAX_CNT, send_exec_piece, &image_id);
	if (bpf_ringbuf_query(&exec_pieces, BPF_RB_AVAIL_DATA) >
	    bpf_ringbuf_query(&exec_pieces, BPF_RB_RING_SIZE) / 2)
		hurry_recorder();
	return 0;
}

/* The recorder runs this over the threads of one process. */
SEC("iter/task")
int identify(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;

	if (task && task->mm)
		control.identified =
			(struct process_identity){ executable_id_of(task), task->mm->start_code,
						   cgroups_id_of(task) };
	return 0;
}
