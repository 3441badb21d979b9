/*
 * CPython's function__entry and function__return probes.
 *
 * They tell only that something happened. What it was comes from the thread's real frames: each
 * open node knows its frame's address, and whatever lies between that and the event's frame is
 * entered first. That one step starts a trace in mid-call, follows a greenlet switch, makes up for
 * the entries that 3.15 leaves out, and is all that 3.11, which has no entries, goes by.
 */
#include "trace/streams.bpf.h"

#include <bpf/usdt.bpf.h>

#define SEARCH_MAX_STEPS (1 << 17)

#define RESUME_PLACE_MASK 3
#define RESUME_AFTER_YIELD_FROM 2 /* and 3 is after an await */
#define GENERATOR_SUSPENDED (-1)  /* in 3.11 */

struct instruction {
	__u8 opcode;
	__u8 argument;
};

enum frame_reading {
	FRAME_UNREADABLE,
	FRAME_HIDDEN, /* the interpreter's own */
	FRAME_UNSTARTED,
	FRAME_RUNNING,
};

enum search_end {
	SEARCH_UNFINISHED,
	SEARCH_MET_TREE,
	SEARCH_MET_ROOT,
};

struct search {
	struct trace_stream *stream;
	struct trace_scratch *scratch;
};

/* Reads the frame at walk.next_frame_addr into a found_frame. Returns an enum frame_reading. */
__noinline int read_next_frame(struct walk *walk, struct found_frame *out)
{
	if (!walk || !out)
		return FRAME_UNREADABLE;
	out->addr = walk->next_frame_addr;
	walk->stack.frame_cnt = 0;
	if (walk_take_frame(walk) != STACK_COMPLETE)
		return FRAME_UNREADABLE;
	if (walk->frame_owner >= walk->runtime.layout.owner_first_internal)
		return FRAME_HIDDEN;
	out->code_addr = walk->code_summary.addr;
	out->function_id = walk->code_summary.function_id;
	out->filename_addr = walk->last_filename.addr;
	out->is_resumable = walk->code_summary.is_resumable;
	out->has_run =
		walk->runtime.layout.code_first_traceable == PY_ABSENT
			? walk->frame_instruction_off >= 0
			: walk->frame_instruction_off > walk->code_summary.first_traceable_off;
	return walk->stack.frame_cnt ? FRAME_RUNNING : FRAME_UNSTARTED;
}

/*
 * throw() links the generators that delegate into the chain, for the traceback, without running
 * them. Where every real entry has a probe, any that is not in the tree is such a one. Otherwise it
 * is one that still stands at its `yield from` or `await`.
 */
static __always_inline bool is_only_linked(const struct trace_scratch *scratch,
					   const struct found_frame *frame)
{
	const struct walk *walk = &scratch->walk;
	const struct py_layout *layout = &walk->runtime.layout;
	__u64 at_addr = frame->code_addr + layout->code_bytecode + walk->frame_instruction_off;
	struct instruction yield_and_resume[2];
	__s32 stack_top;

	if (!frame->is_resumable || !scratch->skips_linked)
		return false;
	if (scratch->feed == FEED_BALANCED_PROBES)
		return true;
	/* 3.11 points at the last instruction that ran, and 3.15 at the next. */
	if (scratch->feed != FEED_RETURN_PROBE)
		at_addr -= sizeof(struct instruction);
	if (!memory_read(NULL, yield_and_resume, sizeof(yield_and_resume), at_addr) ||
	    (yield_and_resume[0].opcode != layout->opcode_yield &&
	     yield_and_resume[0].opcode != layout->opcode_watched_yield) ||
	    (yield_and_resume[1].argument & RESUME_PLACE_MASK) < RESUME_AFTER_YIELD_FROM)
		return false;
	/* It may be unwinding from there, which 3.11 shows. */
	return layout->frame_stack_top == PY_ABSENT ||
	       (memory_read(NULL, &stack_top, sizeof(stack_top),
			    frame->addr + layout->frame_stack_top) &&
		stack_top >= 0);
}

static long search_step(__u32 index, void *context)
{
	struct trace_scratch *scratch = ((struct search *)context)->scratch;
	struct found_frame *frame = &scratch->found[scratch->found_cnt % TRACE_MAX_DEPTH];
	__u64 addr = scratch->walk.next_frame_addr;
	struct found_frame candidate = { 0 };

	if (!addr || addr == scratch->wanted_addr) {
		scratch->search_end = addr ? SEARCH_MET_TREE : SEARCH_MET_ROOT;
		return REPEAT_STOP;
	}

	int reading = read_next_frame(&scratch->walk, &candidate);

	if (reading == FRAME_UNREADABLE)
		return REPEAT_STOP;
	if (reading != FRAME_RUNNING || is_only_linked(scratch, &candidate))
		return REPEAT_CONTINUE;
	*frame = candidate;
	scratch->found_cnt++;
	if (scratch->feed == FEED_BALANCED_PROBES)
		scratch->skips_linked = false;
	return REPEAT_CONTINUE;
}

__noinline int enter_frame(struct trace_stream *stream, struct walk *walk,
			   const struct found_frame *frame, int kind)
{
	struct call_cache *cache = the_call_cache();

	if (!stream || !walk || !frame || !cache)
		return 0;

	struct call_node *node = enter_call(stream, cache, frame->function_id, kind);

	stream->top_frame_addr = frame->addr;
	if (!node)
		return 0;
	node->frame_addr = frame->addr;
	node->filename_addr = frame->filename_addr;
	if (!node->is_named)
		node->is_named = frame->function_id < TRACE_FIRST_FUNCTION ||
				 send_function(walk, frame->code_addr, frame->function_id);
	return 0;
}

static __always_inline enum trace_event_kind entry_kind(const struct found_frame *frame)
{
	return frame->is_resumable && frame->has_run ? EVENT_RESUME : EVENT_CALL;
}

/* A frame that runs under a known one, though no probe told of it. */
static __always_inline enum trace_event_kind silent_entry_kind(const struct trace_scratch *scratch,
							       const struct found_frame *frame)
{
	/* Up to 3.10 its entry is still to come: a trace function is called before the probe. */
	if (scratch->feed != FEED_UNBALANCED_PROBES || scratch->search_end != SEARCH_MET_TREE)
		return EVENT_CARRY;
	/* 3.15 is silent about throw(), which is no loss. */
	if (!frame->is_resumable)
		count_loss(LOSS_ENTRIES_MISSED, 1);
	return entry_kind(frame);
}

static long enter_found_step(__u32 index, void *context)
{
	const struct search *search = context;
	struct trace_scratch *scratch = search->scratch;
	const struct found_frame *frame =
		&scratch->found[(scratch->found_cnt - 1 - index) % TRACE_MAX_DEPTH];

	enter_frame(search->stream, &scratch->walk, frame, silent_entry_kind(scratch, frame));
	return REPEAT_CONTINUE;
}

static __always_inline void search_frames(struct search *search, __u64 from_addr, __u64 wanted_addr,
					  bool skips_linked)
{
	struct trace_scratch *scratch = search->scratch;

	scratch->walk.next_frame_addr = from_addr;
	scratch->wanted_addr = wanted_addr;
	scratch->skips_linked = skips_linked;
	scratch->found_cnt = 0;
	scratch->search_end = SEARCH_UNFINISHED;
	repeat(SEARCH_MAX_STEPS, search_step, search);
}

/* Makes the caller of scratch->frame the stream's current call. Returns whether it could. */
__noinline int reach_caller(struct trace_stream *stream, struct trace_scratch *scratch)
{
	if (!stream || !scratch)
		return false;

	struct search search = { stream, scratch };
	__u64 caller_addr = scratch->walk.next_frame_addr;

	if (caller_addr == stream->top_frame_addr && !stream->awaits_reset)
		return true;
	search_frames(&search, caller_addr, stream->top_frame_addr,
		      scratch->feed != FEED_BALANCED_PROBES ||
			      (scratch->frame.is_resumable && stream->top_frame_addr));
	/* 3.9 links the generators of a throw() to each other, but not to the thrower. */
	if (scratch->search_end == SEARCH_MET_ROOT && caller_addr && !scratch->found_cnt &&
	    scratch->skips_linked && scratch->feed == FEED_BALANCED_PROBES)
		return true;
	if (scratch->search_end == SEARCH_MET_ROOT && scratch->feed == FEED_BALANCED_PROBES &&
	    scratch->frame.is_resumable)
		search_frames(&search, caller_addr, 0, false);
	if (scratch->search_end == SEARCH_UNFINISHED)
		return false;
	if (scratch->search_end == SEARCH_MET_ROOT)
		leave_all_calls(stream);
	repeat(bounded(scratch->found_cnt, TRACE_MAX_DEPTH), enter_found_step, &search);
	if (scratch->found_cnt > TRACE_MAX_DEPTH) {
		fold_call(stream, EVENT_CARRY);
		stream->folded_cnt += scratch->found_cnt - TRACE_MAX_DEPTH - 1;
		stream->top_frame_addr = caller_addr;
	}
	return true;
}

/* A folded call has no node to keep its caller's address, so that is given. */
static __always_inline void leave_frame(struct trace_stream *stream, __u64 caller_addr)
{
	struct call_node *node = call_node_at(stream->node);

	if (!node)
		return;
	leave_call(stream, node);
	node = call_node_at(stream->node);
	if (node)
		stream->top_frame_addr = stream->folded_cnt ? caller_addr : node->frame_addr;
}

/* These two return whether they could read what they needed. */
static __always_inline bool take_entry(struct trace_stream *stream, struct trace_scratch *scratch)
{
	const struct py_layout *layout = &scratch->walk.runtime.layout;
	struct found_frame *frame = &scratch->frame;
	int reading = read_next_frame(&scratch->walk, frame);

	if (reading == FRAME_UNREADABLE)
		return false;
	/* 3.15 also tells of the call that only makes a generator, and never of its return. */
	if (reading == FRAME_HIDDEN || (frame->is_resumable && layout->frame_owner != PY_ABSENT &&
					scratch->walk.frame_owner != layout->owner_generator))
		return true;
	if (!reach_caller(stream, scratch))
		return false;
	enter_frame(stream, &scratch->walk, frame, entry_kind(frame));
	return true;
}

/* With no entries, a call is counted as it ends, and a generator's other steps as they yield. */
static __always_inline void count_return(struct trace_stream *stream, struct thread_slot *thread,
					 const struct trace_scratch *scratch)
{
	const struct py_layout *layout = &scratch->walk.runtime.layout;
	struct call_node *node = call_node_at(stream->node);
	__u32 depth = stream->depth + stream->folded_cnt;
	__s8 state = 0;

	if (depth <= thread->predating_frame_cnt) {
		thread->predating_frame_cnt = depth - 1;
		return;
	}
	if (scratch->frame.is_resumable)
		memory_read(NULL, &state, sizeof(state),
			    scratch->frame.addr - layout->generator_state_before);
	if (node)
		count_entry(node, state == GENERATOR_SUSPENDED ? EVENT_RESUME : EVENT_CALL);
	if (stream->folded_cnt)
		count_loss(stream->fold_loss, 1);
}

static __always_inline bool take_return(struct trace_stream *stream, struct thread_slot *thread,
					struct trace_scratch *scratch)
{
	struct found_frame *frame = &scratch->frame;
	bool is_open = scratch->walk.next_frame_addr == stream->top_frame_addr;
	int reading = read_next_frame(&scratch->walk, frame);
	__u64 caller_addr = scratch->walk.next_frame_addr;

	/* 3.15 also tells of the return of the helper behind a constructor. */
	if (reading != FRAME_RUNNING)
		return reading != FRAME_UNREADABLE;
	if (!is_open) {
		bool had_stack = stream->top_frame_addr;

		scratch->search_end = had_stack ? SEARCH_MET_TREE : SEARCH_MET_ROOT;
		if (!reach_caller(stream, scratch))
			return false;
		/* Another greenlet's frames are not those that were there at the start. */
		if (had_stack && scratch->search_end == SEARCH_MET_ROOT)
			thread->predating_frame_cnt = 0;
		enter_frame(stream, &scratch->walk, frame, silent_entry_kind(scratch, frame));
	}
	if (!stream->is_timed)
		count_return(stream, thread, scratch);
	leave_frame(stream, caller_addr);
	return true;
}

/* Starts a walk at the thread's top frame, which is searched for if top_addr is 0. */
__noinline int start_at_top_frame(struct trace_scratch *scratch, struct thread_slot *thread,
				  const struct process_slot *process, __u64 top_addr)
{
	if (!scratch || !thread || !process)
		return false;

	struct walk *walk = &scratch->walk;

	prepare_walk(walk, thread, process);
	if (!top_addr) {
		if (walk_find_thread(walk) != STACK_COMPLETE)
			return false;
		thread->python = walk->thread;
		top_addr = walk->top_frame_addr;
	}
	/* An event needs a frame or two, not the whole chunk. */
	walk->chunk_top_addr = 0;
	walk->next_frame_addr = top_addr;
	scratch->feed = process->trace.feed;
	return top_addr != 0;
}

/* Reads are the cost. Returns whether it could make those that it needed. */
static __always_inline bool take_event(struct trace_stream *stream, struct thread_slot *thread,
				       const struct process_slot *process, bool is_entry)
{
	__u64 top_addr = 0;

	/* A thread keeps its state while it has open calls, unless it enters another interpreter.
	 */
	if (!stream->is_timed || !stream->top_frame_addr ||
	    !read_top_frame(NULL, &process->runtime.layout, thread->python.state_addr, &top_addr))
		top_addr = 0;

	bool is_open = top_addr && top_addr == stream->top_frame_addr;

	if (is_open && !is_entry && !stream->folded_cnt) {
		leave_frame(stream, 0);
		return true;
	}

	struct trace_scratch *scratch = trace_scratch_at(claim_trace_scratch());

	if (!scratch)
		return false;

	const struct call_node *node = call_node_at(stream->node);
	bool was_read =
		start_at_top_frame(scratch, thread, process, is_entry && !is_open ? top_addr : 0);

	/* An open call has kept its file's name alive, so that address means what it meant. */
	if (node && node->filename_addr == stream->last_filename.addr)
		scratch->walk.last_filename = stream->last_filename;
	was_read = was_read &&
		   (is_entry ? take_entry(stream, scratch) : take_return(stream, thread, scratch));
	stream->last_filename = scratch->walk.last_filename;
	release_trace_scratch(scratch);
	return was_read;
}

static __always_inline int take_probe(const struct pt_regs *regs, bool is_entry)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *thread = thread_of(task);
	struct process_slot *process = thread ? process_of(thread) : NULL;

	if (!process || read_once(process->trace.feed) < FEED_BALANCED_PROBES ||
	    read_once(control.trace.stop_ns))
		return 0;
	if (!thread->stream_number) {
		thread->thread_pointer = arch_thread_pointer(task);
		note_python_thread(thread, process);
		start_stream(thread, process, process->trace.feed != FEED_RETURN_PROBE);
	}

	struct trace_stream *stream = stream_of(thread);

	if (!stream || stream->spare_node == NO_CALL_NODE)
		return 0;

	__u64 now_ns = stream->is_timed ? bpf_ktime_get_ns() : 0;

	begin_probe_work(stream, thread);
	stream->last_was_entry = is_entry;
	stream->probe_addrs[is_entry] = arch_probe_addr(regs);
	if (stream->is_timed) {
		settle_any_preemption(stream);
		charge_until(stream, process, now_ns);
	}
	if (!take_event(stream, thread, process, is_entry)) {
		count_loss(LOSS_EVENTS_UNREAD, 1);
		lose_stack(stream, TRACE_UNKNOWN);
	}
	end_probe_work(stream);
	return 0;
}

SEC("usdt")
int on_function_entry(struct pt_regs *regs)
{
	return take_probe(regs, true);
}

SEC("usdt")
int on_function_return(struct pt_regs *regs)
{
	return take_probe(regs, false);
}

/* With a collection's marker as it begins, and with 0 as it ends. It shares its trigger's frame. */
__noinline int probe_collection(struct thread_slot *thread, __u64 marker)
{
	struct trace_stream *stream = thread ? timed_stream_of(thread) : NULL;
	struct process_slot *process = stream ? process_of(thread) : NULL;
	struct call_cache *cache = the_call_cache();

	if (!process || !cache || read_once(control.trace.stop_ns) || stream->awaits_reset ||
	    (!marker && !stream->gc_start_ns))
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();

	begin_probe_work(stream, thread);
	charge_until(stream, process, now_ns);
	time_collection(stream, marker);

	struct call_node *node = marker ? enter_call(stream, cache, marker, EVENT_CARRY)
					: call_node_at(stream->node);

	if (node && marker)
		node->frame_addr = stream->top_frame_addr;
	else if (node &&
		 (stream->folded_cnt || node->key.function_id - TRACE_GC < GC_GENERATION_SLOTS))
		leave_frame(stream, stream->top_frame_addr);
	end_probe_work(stream);
	return 0;
}
