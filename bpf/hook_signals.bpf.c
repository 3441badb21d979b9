/* The hook's probe, through which it says all that trace/hook_protocol.h lists. */
#include "send.bpf.h"
#include "task.bpf.h"
#include "trace/signal.bpf.h"
#include "trace/streams.bpf.h"

#include <bpf/usdt.bpf.h>

/* A process has at most two questions open. Only a stopped tracer lets this fill. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, MIN_PAGE_SZ);
} questions SEC(".maps");

static __always_inline void use_buffer(struct thread_slot *thread, struct process_slot *process,
				       __u64 buffer_addr)
{
	struct event_buffer_head head;

	if (!memory_read(NULL, &head, sizeof(head), buffer_addr) ||
	    (!thread->stream_number && !start_stream(thread, process, true)))
		return;

	struct trace_stream *stream = timed_stream_of(thread);

	if (!stream)
		return;
	thread->thread_pointer = arch_thread_pointer(bpf_get_current_task_btf());
	/* It won't be walked from here on, and telling a stop-the-world pause needs its state. */
	thread->python.state_addr = head.state_addr;
	note_python_thread(thread, process);
	/* A sample in between must not read one buffer by the other's count. */
	write_once(stream->buffer_addr, 0);
	order_on_this_cpu();
	stream->replayed_cnt = head.written_cnt;
	order_on_this_cpu();
	write_once(stream->buffer_addr, buffer_addr);
}

static __always_inline void set_paused(struct pause_clock *pauses, bool is_paused)
{
	__u64 now_ns = bpf_ktime_get_ns();

	if (is_paused == (pauses->end_ns == PAUSE_OPEN))
		return;
	if (!is_paused) {
		write_once(pauses->end_ns, now_ns);
		return;
	}

	__u64 last_pause_ns = pauses->end_ns - pauses->start_ns;

	/* In this order another CPU may see the clock run late, which it ignores, but never early.
	 */
	write_once(pauses->earlier_ns, pauses->earlier_ns + last_pause_ns);
	write_once(pauses->start_ns, now_ns);
	write_once(pauses->end_ns, PAUSE_OPEN);
	pauses->pause_cnt++;
}

static __always_inline void take_status(struct process_slot *process, int signal, __u64 addr)
{
	struct hook_status status;

	if (!memory_read(NULL, &status, sizeof(status), addr) ||
	    status.session_id != control.trace.session_id)
		return;
	if (status.phase != process->trace.hook.phase)
		wake_recorder();
	process->trace.hook = status;
	if (signal != SIGNAL_STATUS)
		set_paused(&process->trace.pauses, signal == SIGNAL_PAUSE);
}

static __always_inline void forward_question(const struct process_slot *process, __u64 addr)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct question_record record = {
		.image_id = process ? process->image_id : 0,
		.exchange_addr = addr,
		.pid = visible_id(task->group_leader),
		.tid = visible_id(task),
	};

	if (memory_read(NULL, &record.question, sizeof(record.question), addr) &&
	    record.question.session_id == control.trace.session_id)
		bpf_ringbuf_output(&questions, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

/* The hook has just read these strings, so they are resident. */
__noinline int forward_name(__u64 addr)
{
	struct hook_name name;

	if (!memory_read(NULL, &name, sizeof(name), addr) || was_sent(name.function_id))
		return 0;

	struct trace_scratch *scratch = trace_scratch_at(claim_trace_scratch());

	if (!scratch)
		return 0;

	struct code_record *code = &scratch->walk.code;
	__u64 name_sz = bounded(name.name.size, NAME_MAX_BYTES);
	__u64 filename_sz = bounded(name.filename.size, NAME_MAX_BYTES);

	__builtin_memset(code, 0, __builtin_offsetof(struct code_record, data));
	code->type = RECORD_CODE;
	code->flags = name.flags & (CODE_HIDES_TRACEBACK | CODE_IS_BUILTIN | CODE_IS_REGION);
	code->function_id = name.function_id;
	code->first_line = name.first_line;
	code->name = name.name;
	code->filename = name.filename;
	if (name_sz == name.name.size && filename_sz == name.filename.size &&
	    memory_read(NULL, code->data, name_sz, name.name_addr) &&
	    memory_read(NULL, code->data + name_sz, filename_sz, name.filename_addr) &&
	    send_record(code, code_record_size(code)))
		mark_sent(name.function_id);
	release_trace_scratch(scratch);
	return 0;
}

static __always_inline void catch_up(struct thread_slot *thread, const struct process_slot *process,
				     int signal)
{
	struct trace_stream *stream = timed_stream_of(thread);

	if (!stream || !stream->buffer_addr)
		return;
	begin_probe_work(stream, thread);
	stream->is_flushed = replay_buffer(stream, process, false) && signal == SIGNAL_FLUSH;
	settle_any_preemption(stream);
	if (signal == SIGNAL_PAUSE)
		charge_until(stream, process, bpf_ktime_get_ns());
	if (signal == SIGNAL_THREAD_END)
		write_once(stream->buffer_addr, 0);
	end_probe_work(stream);
}

SEC("usdt")
int BPF_USDT(on_hook_signal, int signal, __u64 addr)
{
	struct thread_slot *thread = thread_of(bpf_get_current_task_btf());
	struct process_slot *process = thread ? process_of(thread) : NULL;

	if (signal == SIGNAL_ASK)
		forward_question(process, addr);
	if (!process || signal == SIGNAL_ASK)
		return 0;
	if (signal != SIGNAL_NAME)
		catch_up(thread, process, signal);
	if (signal >= SIGNAL_STATUS)
		take_status(process, signal, addr);
	else if (process->trace.hook.phase == HOOK_ABSENT)
		return 0;
	else if (signal == SIGNAL_NAME)
		forward_name(addr);
	else if (signal == SIGNAL_USE_BUFFER)
		use_buffer(thread, process, addr);
	else if (signal == SIGNAL_THREAD_REFUSED)
		count_thread_left_out(thread);
	return 0;
}

/* A buffer on the heap goes with the thread's memory, so the recorder can't read it afterwards. */
static __always_inline int take_last_events(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *thread = thread_of(task);
	const struct process_slot *process = thread ? process_of(thread) : NULL;

	if (process && task->mm)
		catch_up(thread, process, SIGNAL_FLUSH);
	return 0;
}

/* Before Linux 6.16 this comes too late. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_traced_exit)
{
	return take_last_events();
}

SEC("tp_btf/sched_prepare_exec")
int BPF_PROG(before_traced_exec)
{
	return take_last_events();
}

/* Every system call on the host pays for this one, so it is attached only while it is needed. */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_call_exit, struct pt_regs *regs, long result)
{
	struct thread_slot *thread = thread_of(bpf_get_current_task_btf());

	/* The kernel is about to restart such a call, unless a handler runs first. */
	if (thread && (result > -ERESTARTSYS || result < -ERESTART_RESTARTBLOCK))
		send_wanted_signal(thread);
	return 0;
}
