/*
 * The marks of --requests. Each goes to the recorder, and is not counted here: that has to know
 * which requests are open, and a record costs a request less than a hash map would.
 */
#include "send.bpf.h"
#include "walk/contexts.h"

#include <bpf/usdt.bpf.h>

/* Most texts fit. A record's size must be known to the verifier. */
#define SHORT_TEXT_BYTES 96

/* Follows walk_current_stack(). */
__noinline int tag_current_request(struct thread_slot *thread, const struct process_slot *process)
{
	if (!thread || !process)
		return 0;
	thread->request_tag = process->marks.image_id == process->image_id
				      ? find_request_tag(NULL, &process->runtime, &process->marks,
							 thread->python.state_addr)
				      : 0;
	return 0;
}

static __always_inline bool send_mark(const struct thread_slot *thread, __u64 image_id,
				      const struct request_mark *mark, __u64 text_max_sz)
{
	struct request_record *record = bpf_ringbuf_reserve(
		&records, __builtin_offsetof(struct request_record, text) + text_max_sz, 0);

	if (!record)
		return false;

	__u64 text_sz = bounded(mark->text_sz, text_max_sz);

	record->type = RECORD_REQUEST;
	record->at_ns = bpf_ktime_get_ns();
	record->lost_cnt = read_once(control.lost[LOSS_REQUEST_MARKS]);
	record->thread_id = thread->id;
	record->image_id = image_id;
	record->mark = *mark;
	record->text_sz =
		text_sz && memory_read(NULL, record->text, text_sz, mark->text_addr) ? text_sz : 0;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

SEC("usdt")
int BPF_USDT(on_request_mark, __u64 addr)
{
	struct thread_slot *thread = thread_of(bpf_get_current_task_btf());
	struct process_slot *process = thread ? process_of(thread) : NULL;
	struct request_mark mark;

	if (!process || !memory_read(NULL, &mark, sizeof(mark), addr))
		return 0;
	if (process->marks.image_id != process->image_id) {
		process->marks.variable_addr = mark.variable_addr;
		process->marks.variable_hash = mark.variable_hash;
		order_on_this_cpu();
		write_once(process->marks.image_id, process->image_id);
		wake_recorder();
	}
	if (mark.kind == MARK_HOOK_IS_IN)
		return 0;
	if (!(mark.text_sz <= SHORT_TEXT_BYTES
		      ? send_mark(thread, process->image_id, &mark, SHORT_TEXT_BYTES)
		      : send_mark(thread, process->image_id, &mark, NAME_MAX_BYTES)))
		__sync_fetch_and_add(&control.lost[LOSS_REQUEST_MARKS], 1);
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > RING_WAKE_BYTES ||
	    (mark.shares_thread && !read_once(control.reads_suspended_requests)))
		hurry_recorder();
	return 0;
}
