#include "cpython/walker.h"

#include "util/alloc.h"
#include "walk/frames.h"
#include "walk/names.h"

/* With the interpreter's own, which a stack doesn't keep. */
#define CHAIN_FRAMES_MAX 4096

struct walk *walker_new(void)
{
	return alloc_zeroed(1, sizeof(struct walk));
}

void walker_free(struct walk *walk)
{
	free(walk);
}

void walker_read_stack(struct walk *walk, const struct walker_request *request)
{
	walk->memory = request->memory;
	walk->runtime = *request->runtime;
	walk->thread_pointer = request->thread_pointer;
	walk->stack_floor_addr = request->stack_floor_addr;
	walk->thread = request->thread;
	walk->collector = request->collector;
	walk->claims_gc = request->claims_gc;
	walk_reset(walk);

	int end = walk_find_thread(walk);

	if (request->in_gc) {
		walk->in_gc = true;
		walk->gc_trigger_is_exact = true;
		walk->gc_trigger_frame_addr = request->gc_trigger_frame_addr;
	} else if (request->infers_gc) {
		walk_observe_gc(walk);
	}
	walk_frames(walk, end);
}

void walker_make_empty_stack(struct walk *walk, enum stack_end end)
{
	walk->thread = (struct py_thread){ 0 };
	walk_reset(walk);
	walk_frames(walk, end);
}

static void begin_loose_frames(struct walk *walk, const struct memory_reader *memory,
			       const struct py_runtime *runtime)
{
	walk->memory = memory;
	walk->runtime = *runtime;
	walk->chunk_addr = walk->chunk_top_addr = 0;
	walker_make_empty_stack(walk, STACK_COMPLETE);
}

static void end_loose_frames(struct stack_record *stack)
{
	stack->stack_id = hash_step(stack->stack_id, stack->end) | 1;
}

static enum stack_end take_loose_frame(struct walk *walk)
{
	walk->frame_addrs[walk->stack.frame_cnt] = walk->next_frame_addr;
	return walk_take_frame(walk);
}

void walker_read_frames(struct walk *walk, const struct memory_reader *memory,
			const struct py_runtime *runtime, const uint64_t *frame_addrs, size_t count)
{
	begin_loose_frames(walk, memory, runtime);
	while (count && walk->stack.end == STACK_COMPLETE) {
		walk->next_frame_addr = frame_addrs[--count];
		walk->stack.end = take_loose_frame(walk);
	}
	end_loose_frames(&walk->stack);
}

void walker_read_chain(struct walk *walk, const struct memory_reader *memory,
		       const struct py_runtime *runtime, uint64_t frame_addr)
{
	begin_loose_frames(walk, memory, runtime);
	walk->next_frame_addr = frame_addr;
	for (int i = 0; walk->next_frame_addr && walk->stack.end == STACK_COMPLETE; i++)
		walk->stack.end = i < CHAIN_FRAMES_MAX ? take_loose_frame(walk) : STACK_TRUNCATED;
	end_loose_frames(&walk->stack);
}

bool walker_is_same_stack(const struct stack_record *a, const struct stack_record *b)
{
	return a->end == b->end && a->frame_cnt == b->frame_cnt &&
	       (!a->frame_cnt ||
		(a->frames[0].function_id == b->frames[0].function_id &&
		 !memcmp(a->frames + 1, b->frames + 1, (a->frame_cnt - 1) * sizeof(*a->frames))));
}

static bool still_is(struct walk *walk, uint64_t code_addr, uint64_t function_id)
{
	walk->last_filename.addr = 0;
	return walk_identify_code(walk, code_addr) == STACK_COMPLETE &&
	       walk->code_summary.function_id == function_id;
}

bool walker_read_code(struct walk *walk, const struct memory_reader *memory,
		      const struct py_runtime *runtime, uint64_t code_addr, uint64_t function_id,
		      struct py_code *out)
{
	walk->memory = memory;
	walk->runtime = *runtime;
	/* The process runs on, so the names count only if the object outlasts reading them. */
	return walk_describe_code(walk, code_addr, function_id) &&
	       still_is(walk, code_addr, function_id) &&
	       py_code_decode(out, &walk->code, code_record_size(&walk->code));
}
