/* Walks the current thread, and sends the recorder each stack and function that it lacks. */
#include "maps.bpf.h"
#include "walk/frames.h"
#include "walk/names.h"

#define RING_WAKE_BYTES (512UL * 1024)

struct scratch_ref {
	struct cpu_scratch *cpu;
};

static __always_inline bool was_sent(__u64 id)
{
	return bpf_map_lookup_elem(&sent_ids, &id);
}

static __always_inline void mark_sent(__u64 id)
{
	__u8 sent = true;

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

/* Now is the one moment at which the code object is sure to be alive. Returns whether it went. */
__noinline int send_function(struct walk *walk, __u64 code_addr, __u64 function_id)
{
	if (!walk || was_sent(function_id))
		return true;

	bool readable = walk_describe_code(walk, code_addr, function_id);
	bool sent = send_record(&walk->code, code_record_size(&walk->code)) && readable;

	if (sent)
		mark_sent(function_id);
	/*
	 * BPF can't fault pages in. The recorder can, while the object lasts. And a file name with
	 * wide characters may be one that the function probes must not meet again.
	 */
	if (walk->code.flags & (CODE_UNREADABLE | CODE_LINES_CUT) ||
	    walk->code.filename.char_sz > 1)
		wake_recorder();
	return sent;
}

static long send_function_step(__u32 step, void *context)
{
	struct cpu_scratch *cpu = ((struct scratch_ref *)context)->cpu;
	struct walk *walk = &cpu->walk;
	__u64 index = bounded(step, STACK_MAX_FRAMES - 1);

	if (!send_function(walk, walk->code_addrs[index], walk->stack.frames[index].function_id))
		cpu->send_failed = true;
	return REPEAT_CONTINUE;
}

static __always_inline void send_stack(struct cpu_scratch *cpu)
{
	struct stack_record *stack = &cpu->walk.stack;
	struct scratch_ref ref = { cpu };

	if (was_sent(stack->stack_id))
		return;
	cpu->send_failed = false;
	repeat(stack->frame_cnt, send_function_step, &ref);
	/* Whatever failed stays unsent, and is tried again when the stack comes back. */
	if (send_record(stack, stack_record_size(stack)) && !cpu->send_failed)
		mark_sent(stack->stack_id);
}

static __always_inline void infer_gc(struct walk *walk, struct process_slot *process)
{
	struct py_collector before = process->collector;

	walk->collector = before;
	walk_observe_gc(walk);
	/* Other threads look too: write back only news, or a stale copy could undo theirs. */
	if (walk->collector.state_addr != before.state_addr ||
	    walk->collector.collection_id != before.collection_id)
		process->collector = walk->collector;
}

/* For moments that aren't walked. See walk/gc.h. */
__noinline int observe_collector(struct thread_slot *thread, struct process_slot *process,
				 struct walk *walk)
{
	if (!thread || !process || !walk || !is_understood(process))
		return 0;
	prepare_walk(walk, thread, process);
	infer_gc(walk, process);
	return 0;
}

/* Leaves the stack in cpu->walk. */
__noinline int walk_current_stack(struct thread_slot *thread, struct process_slot *process,
				  struct cpu_scratch *cpu, int exiting)
{
	if (!thread || !process || !cpu)
		return 0;
	struct walk *walk = &cpu->walk;
	int end = process->python_verdict != VERDICT_OPEN || exiting ? STACK_COMPLETE
								     : STACK_NO_INTERPRETER;

	/* An exiting thread has left Python, and soon its memory too. */
	if (is_understood(process) && !exiting) {
		prepare_walk(walk, thread, process);
		end = walk_find_thread(walk);
		if (walk->top_frame_addr)
			note_python_thread(thread);
		thread->python = walk->thread;
		/* For threads that wait for the GIL before they have ever been walked. */
		if (!process->runtime.main_gil_addr)
			process->runtime.main_gil_addr = walk->thread.gil_addr;
		if (!process->gc_probed)
			infer_gc(walk, process);
	} else {
		walk_reset(walk);
		walk->runtime.image_id = process->image_id;
		walk->runtime.runtime_addr = 0;
	}
	if (thread->gc.start_ns) {
		walk->in_gc = true;
		walk->gc_needs_trigger = false;
		walk->gc_trigger_is_exact = true;
		walk->gc_generation = thread->gc.generation;
		walk->gc_trigger_frame_addr = thread->gc.trigger_frame_addr;
	}
	walk_frames(walk, end);
	send_stack(cpu);
	return 0;
}
