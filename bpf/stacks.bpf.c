/* Walks the current thread, and sends the recorder each stack and function that it lacks. */
#include "send.bpf.h"
#include "walk/frames.h"
#include "walk/names.h"

/* The walk that meets it may be one that looks for no endpoint, so the next few look too. */
#define SEARCHES_PER_NEW_FUNCTION 8

struct known_code known_codes[1 << KNOWN_CODE_BITS];

/* The recorder may come too late: a long module can end just as its last wait does. */
static long send_lines_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	struct code_record *code = &walk->code;

	if (!(code->flags & CODE_LINES_CUT))
		return REPEAT_STOP;
	code->line_table_off += code->line_table_sz;

	__u64 left_sz = walk->line_table_sz - code->line_table_off;
	__u64 size = bounded(left_sz, LINE_PIECE_BYTES);

	code->flags = CODE_MORE_LINES | (size < left_sz ? CODE_LINES_CUT : 0);
	code->name.size = code->filename.size = 0;
	code->line_table_sz = size;
	if (!memory_read(NULL, code->data, size, walk->line_table_addr + code->line_table_off)) {
		code->flags = CODE_LINES_UNSENT;
		code->line_table_sz = 0;
	}
	if (send_record(code, code_record_size(code)))
		return REPEAT_CONTINUE;
	code->flags = CODE_UNREADABLE;
	return REPEAT_STOP;
}

/* Now is the one moment at which the code object is sure to be alive. Returns whether it went. */
__noinline int send_function(struct walk *walk, __u64 code_addr, __u64 function_id)
{
	if (!walk || was_sent(function_id))
		return true;

	bool readable = walk_describe_code(walk, code_addr, function_id);
	struct walk_ref ref = { walk };

	if (readable && walk->line_table_sz > LINE_PIECE_MAX_CNT * LINE_PIECE_BYTES)
		walk->code.flags |= CODE_LINES_UNSENT;

	__u32 first_flags = walk->code.flags;
	bool sent = send_record(&walk->code, code_record_size(&walk->code)) && readable;

	if (sent)
		repeat(LINE_PIECE_MAX_CNT, send_lines_step, &ref);
	sent = sent && !(walk->code.flags & CODE_UNREADABLE);
	if (sent)
		mark_sent(function_id);
	/*
	 * BPF can't fault pages in. The recorder can, while the object lasts. And a file name with
	 * wide characters may be one that the function probes must not meet again.
	 */
	if ((first_flags | walk->code.flags) & (CODE_UNREADABLE | CODE_LINES_UNSENT) ||
	    walk->code.filename.char_sz > 1)
		wake_recorder();
	return sent;
}

/* Likewise for a str. */
__noinline int send_text(struct walk *walk, __u64 addr, __u64 id)
{
	if (!walk || was_sent(id))
		return true;
	if (!walk_describe_text(walk, addr, id) ||
	    !send_record(&walk->code, code_record_size(&walk->code)))
		return false;
	mark_sent(id);
	return true;
}

static long send_function_step(__u32 step, void *context)
{
	struct cpu_scratch *cpu = ((struct scratch_ref *)context)->cpu;
	struct walk *walk = &cpu->walk;
	__u64 index = bounded(step, STACK_MAX_FRAMES - 1);

	if (was_sent(walk->stack.frames[index].function_id))
		return REPEAT_CONTINUE;
	cpu->met_new_function = true;
	if (!send_function(walk, walk->code_addrs[index], walk->stack.frames[index].function_id))
		cpu->send_failed = true;
	return REPEAT_CONTINUE;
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

/* Returns how the walk of its stack would end, if it can't begin. */
__noinline int seek_thread_state(struct thread_slot *thread, struct process_slot *process,
				 struct walk *walk)
{
	if (!thread || !process || !walk)
		return STACK_READ_FAULT;
	prepare_walk(walk, thread, process);

	int end = walk_find_thread(walk);

	thread->python = walk->thread;
	share_searched_list(&process->searched_list, &walk->thread);
	if (walk->top_frame_addr)
		note_python_thread(thread, process);
	if (settings.has_triggers && walk->thread.state_addr)
		thread->watch.state_tag = thread_state_tag(walk->thread.state_addr);
	/* For threads that wait for the GIL before they have a state. */
	if (!process->runtime.main_gil_addr)
		process->runtime.main_gil_addr = walk->thread.gil_addr;
	return end;
}

/* Leaves the stack in cpu->walk. */
__noinline int walk_current_stack(struct thread_slot *thread, struct process_slot *process,
				  struct cpu_scratch *cpu, int is_outside_python)
{
	if (!thread || !process || !cpu)
		return 0;
	struct walk *walk = &cpu->walk;
	int end = process->python_verdict != VERDICT_OPEN || is_outside_python
			  ? STACK_COMPLETE
			  : STACK_NO_INTERPRETER;

	if (is_understood(process) && !is_outside_python) {
		end = seek_thread_state(thread, process, walk);
		if (walk->top_frame_addr)
			walk->code_stamp = walk_code_stamp(walk, cpu->now_ns);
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
	walk->code_stamp = 0;
	cpu->met_new_function = false;
	send_stack(cpu, send_function_step);
	if (cpu->met_new_function)
		process->searches_left_cnt = SEARCHES_PER_NEW_FUNCTION;
	return 0;
}
