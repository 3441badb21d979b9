/*
 * Unwinds the copied C stack by .eh_frame, and then places each C frame among the Python frames.
 * From 3.12 a run of Python frames has an address on the C stack, which gives its place. Before
 * that, calls of the evaluation loop are paired with the runs from the leaf outwards. If the pairs
 * don't add up, the frames of unknown place are replaced by a gap.
 */
#include "stacks/unwinder.h"

#include "cpython/plumbing.h"
#include "symbols/unwind.h"

#define C_FRAMES_MAX 2048

struct c_frame {
	struct native_file *file;
	uint64_t addr;
	uint64_t start_addr; /* of its part of the stack */
	uint64_t end_addr;
	bool is_eval;
	bool is_plumbing;
	bool is_nameless;
	bool is_split_off;
};

struct c_stack {
	VEC(struct c_frame) frames; /* leaf first */
	enum unwind_result end;
	bool met_unknown_code;
};

enum role {
	ROLE_UNJUDGED,
	ROLE_SHOWN,
	ROLE_PLUMBING,
	ROLE_EVAL
};

static struct c_frame describe(struct code_place *place, struct native_file *file, uint64_t addr)
{
	if (place->role == ROLE_UNJUDGED && file->is_interpreter && place->symbol)
		place->role = py_is_eval_symbol(place->symbol)	     ? ROLE_EVAL
			      : py_is_plumbing_symbol(place->symbol) ? ROLE_PLUMBING
								     : ROLE_SHOWN;
	return (struct c_frame){
		file,
		addr,
		.is_eval = place->role == ROLE_EVAL,
		.is_plumbing = place->role == ROLE_EVAL || place->role == ROLE_PLUMBING,
		.is_nameless = !place->symbol,
		.is_split_off = place->is_split_off,
	};
}

/*
 * Under -X perf each call of the loop comes from a few instructions that CPython has generated.
 * Passes over them, if the interpreter called them. Returns the caller's range, or NULL.
 */
static const struct code_range *pass_trampoline(const struct code_map *map, uint64_t load_cnt,
						const struct c_stack *stack,
						const struct stack_copy *copy,
						struct unwind_registers *registers)
{
	const struct c_frame *callee =
		stack->frames.count ? &stack->frames.items[stack->frames.count - 1] : NULL;

	if (!callee ||
	    !(callee->is_eval || (callee->is_split_off && callee->file->is_interpreter)) ||
	    unwind_step_trampoline(copy, registers) != UNWIND_CALLER)
		return NULL;

	const struct code_range *range =
		code_map_find(map, registers->values[ARCH_DWARF_PC] - 1, load_cnt);

	return range && range->file->is_interpreter ? range : NULL;
}

static struct c_stack unwind(struct native_files *files, const struct code_map *map,
			     const struct native_record *record)
{
	struct stack_copy copy = { record->registers.values[ARCH_SP], record->stack_sz,
				   record->stack };
	struct unwind_registers registers = unwind_begin(&record->registers);
	struct c_stack stack = { .end = UNWIND_INTERRUPTED };

	while (stack.end == UNWIND_CALLER || stack.end == UNWIND_INTERRUPTED) {
		/* A return address is after its call, which may be a function's last instruction.
		 */
		uint64_t pc = registers.values[ARCH_DWARF_PC] - (stack.end == UNWIND_CALLER);
		const struct code_range *range = code_map_find(map, pc, record->load_cnt);

		if (!range) {
			range = pass_trampoline(map, record->load_cnt, &stack, &copy, &registers);
			pc = registers.values[ARCH_DWARF_PC] - 1;
		}
		stack.end = UNWIND_FAILED;
		stack.met_unknown_code = !range;
		if (!range || stack.frames.count == C_FRAMES_MAX)
			break;

		uint64_t addr = code_range_file_addr(range, pc);
		struct code_place *place = native_file_find(files, range->file, addr);
		struct c_frame frame = describe(place, range->file, addr);

		frame.start_addr = registers.values[ARCH_DWARF_SP];
		if (place->rules)
			stack.end = unwind_step(place->rules, &copy, &registers);
		frame.end_addr = stack.end == UNWIND_PAST_COPY ? copy.addr + copy.size + 1
							       : registers.values[ARCH_DWARF_SP];
		vec_push(&stack.frames, frame);
	}
	return stack;
}

/* A stripped interpreter has no name for the loop's cold part, but that has the loop's frame. */
static uint32_t mark_eval_frames(struct c_stack *stack)
{
	uint32_t count = 0;

	vec_for_each(frame, &stack->frames) {
		if (frame->is_eval && frame != stack->frames.items &&
		    frame->end_addr > frame->start_addr &&
		    frame + 1 < stack->frames.items + stack->frames.count)
			frame->file->eval_frame_sz = frame->end_addr - frame->start_addr;
	}
	vec_for_each(frame, &stack->frames) {
		frame->is_eval |= frame->is_nameless && frame->is_split_off &&
				  frame->file->eval_frame_sz &&
				  frame->end_addr - frame->start_addr == frame->file->eval_frame_sz;
		count += frame->is_eval;
	}
	return count;
}

/* How far the Python frames have been passed, going outwards. */
struct placing {
	const struct native_record *record;
	bool has_runs; /* before 3.11 each Python frame is a call of the loop */
	bool has_addresses;
	uint32_t spare_eval_cnt;
	uint32_t run_cnt;
	uint32_t depth;
};

/* Returns whether the frame is a call of the loop. */
static bool pass_frame(struct placing *placing, const struct c_frame *frame)
{
	const struct native_record *record = placing->record;
	bool is_eval = frame->is_eval;

	if (placing->has_addresses) {
		for (; placing->run_cnt < record->run_cnt &&
		       record->runs[placing->run_cnt].stack_addr < frame->end_addr;
		     placing->run_cnt++) {
			placing->depth = record->runs[placing->run_cnt].frame_cnt;
			is_eval |= frame->file->is_interpreter;
		}
	} else if (is_eval && placing->spare_eval_cnt) {
		placing->spare_eval_cnt--;
	} else if (is_eval && !placing->has_runs) {
		placing->depth++;
	} else if (is_eval) {
		placing->depth = placing->run_cnt < record->run_cnt
					 ? record->runs[placing->run_cnt++].frame_cnt
					 : record->frame_cnt;
	}
	return is_eval;
}

static struct placing begin_placing(struct c_stack *stack, const struct native_record *record,
				    const struct py_layout *layout)
{
	struct placing placing = { record, layout->frame_owner != PY_ABSENT };
	uint32_t eval_cnt = mark_eval_frames(stack);
	uint32_t expected_cnt = placing.has_runs ? record->run_cnt : record->frame_cnt;

	placing.has_addresses = placing.has_runs && layout->frame_is_entry == PY_ABSENT;
	/* The innermost call may not have linked its frame in yet. More are another greenlet's. */
	if (record->is_whole && stack->end == UNWIND_OUTERMOST && eval_cnt == expected_cnt + 1 &&
	    stack->frames.items->is_eval)
		placing.spare_eval_cnt = 1;
	return placing;
}

static bool is_shown(const struct c_frame *frame, bool is_leaf)
{
	return !frame->is_plumbing &&
	       (is_leaf || !frame->is_nameless || !frame->file->is_interpreter);
}

struct unwinding unwinder_run(struct native_files *files, const struct code_map *map,
			      const struct native_record *record, const struct py_layout *layout)
{
	struct c_stack stack = unwind(files, map, record);
	struct placing placing = begin_placing(&stack, record, layout);
	struct unwinding out = { 0 };
	size_t sure_cnt = 0;

	vec_for_each(frame, &stack.frames) {
		uint32_t depth = placing.depth;

		if (pass_frame(&placing, frame))
			sure_cnt = out.frames.count;
		else if (is_shown(frame, frame == stack.frames.items))
			vec_push(&out.frames,
				 (struct unwound_frame){ frame->file, frame->addr, depth });
		if (record->frame_cnt && placing.depth >= record->frame_cnt)
			break;
	}
	out.has_gap = record->frame_cnt ? placing.depth < record->frame_cnt
					: stack.end != UNWIND_OUTERMOST;
	out.met_unknown_code = out.has_gap && stack.met_unknown_code;
	/* The calls of the loop were too few, so what follows the last has no known place. */
	if (out.has_gap && stack.end == UNWIND_OUTERMOST)
		out.frames.count = sure_cnt;
	if (out.has_gap)
		vec_push(&out.frames, (struct unwound_frame){ .depth = placing.depth });
	free(stack.frames.items);
	return out;
}
