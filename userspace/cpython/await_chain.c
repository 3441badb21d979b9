#include "cpython/await_chain.h"

#include "walk/records.h"

/* Wrappers and internal frames take steps too. */
#define CHAIN_MAX_STEPS (16UL * STACK_MAX_FRAMES)
#define CODE_UNIT_BYTES 2
#define RESUME_AFTER_YIELD_FROM 2

static const struct py_layout *frame_layout(const struct py_kinds *kinds)
{
	return &kinds->interpreter->runtime.layout;
}

/* From 3.14 a frame's references have tags in their low bits. */
static uint64_t read_reference(const struct py_kinds *kinds, uint64_t addr, int64_t offset)
{
	return py_field(kinds, addr, offset) & ~(uint64_t)frame_layout(kinds)->code_tag_mask;
}

static uint64_t frame_of(const struct py_kinds *kinds, uint64_t addr)
{
	return kinds->layout->generator_frame == PY_ABSENT
		       ? py_field(kinds, addr, kinds->layout->generator_frame_pointer)
		       : addr + kinds->layout->generator_frame;
}

static int8_t read_state(const struct py_kinds *kinds, uint64_t addr, uint64_t frame_addr)
{
	const struct py_task_layout *layout = kinds->layout;

	return (int8_t)(layout->generator_state == PY_ABSENT
				? py_field(kinds, frame_addr, layout->frame_state)
				: py_field(kinds, addr, layout->generator_state));
}

static int32_t instruction_index(const struct py_kinds *kinds, uint64_t frame_addr)
{
	return (int32_t)py_field(kinds, frame_addr, frame_layout(kinds)->frame_instruction);
}

static enum coroutine_state state_of(const struct py_kinds *kinds, uint64_t addr,
				     uint64_t frame_addr)
{
	const struct py_task_layout *layout = kinds->layout;

	if (!frame_addr)
		return COROUTINE_FINISHED;
	if (layout->generator_state == PY_ABSENT && layout->frame_state == PY_ABSENT) {
		if (!py_field(kinds, frame_addr, layout->frame_stack_end))
			return COROUTINE_RUNNING;
		return instruction_index(kinds, frame_addr) < 0 ? COROUTINE_NEW
								: COROUTINE_SUSPENDED;
	}

	int8_t state = read_state(kinds, addr, frame_addr);

	/* In 3.10 a frame that only passes a throw() on is marked as executing, and keeps its
	 * stack. */
	if (layout->frame_state != PY_ABSENT && state == layout->state_executing &&
	    (int32_t)py_field(kinds, frame_addr, layout->frame_stack_cnt) > 0)
		return COROUTINE_SUSPENDED;
	if (state >= layout->state_executing)
		return state == layout->state_executing ? COROUTINE_RUNNING : COROUTINE_FINISHED;
	return state == layout->state_created ? COROUTINE_NEW : COROUTINE_SUSPENDED;
}

/* After a plain yield, what lies on top of a generator's stack is no awaited object. */
static bool is_in_yield_from(const struct py_kinds *kinds, uint64_t addr, uint64_t frame_addr)
{
	const struct py_task_layout *layout = kinds->layout;
	const struct py_layout *frames = frame_layout(kinds);

	if (layout->opcode_yield_from != PY_ABSENT) {
		uint64_t code_addr = py_field(kinds, frame_addr, frames->frame_code);
		int64_t next_off = (int64_t)instruction_index(kinds, frame_addr) *
					   frames->instruction_unit_sz +
				   CODE_UNIT_BYTES;

		return (uint8_t)py_field(kinds, py_field(kinds, code_addr, frames->code_extent),
					 frames->bytes_data + next_off) ==
		       layout->opcode_yield_from;
	}
	/* Before 3.13 there is one suspended state, and the next instruction's argument tells. */
	if (layout->state_yielded + 1 == layout->state_executing)
		return (uint8_t)py_field(kinds,
					 py_field(kinds, frame_addr, frames->frame_instruction),
					 CODE_UNIT_BYTES + 1) >= RESUME_AFTER_YIELD_FROM;
	return read_state(kinds, addr, frame_addr) != layout->state_yielded;
}

static uint64_t awaited_by_frame(const struct py_kinds *kinds, uint64_t frame_addr)
{
	const struct py_task_layout *layout = kinds->layout;
	int64_t index = -layout->awaited_depth;
	uint64_t base_addr = frame_addr + layout->frame_locals;

	if (layout->frame_stack_end != PY_ABSENT)
		base_addr = py_field(kinds, frame_addr, layout->frame_stack_end);
	else
		index += (int32_t)py_field(kinds, frame_addr, layout->frame_stack_cnt);
	if (layout->frame_stack_start != PY_ABSENT)
		base_addr = py_field(kinds, frame_addr, layout->frame_stack_start);
	return read_reference(kinds, base_addr, index * (int64_t)sizeof(base_addr));
}

enum coroutine_state py_await_chain(struct py_kinds *kinds, uint64_t addr, py_addrs *frames)
{
	enum coroutine_state outermost = COROUTINE_FOREIGN;

	for (size_t step = 0; step < CHAIN_MAX_STEPS; step++) {
		enum py_kind kind = py_kind_of(kinds, addr);

		if (kind == KIND_GENERATOR_STEP && !(int32_t)py_nth_field(kinds, addr, 2)) {
			if (outermost != COROUTINE_FOREIGN)
				return COROUTINE_CHANGED;
			vec_push(frames, frame_of(kinds, py_nth_field(kinds, addr, 0)));
			return COROUTINE_NEW;
		}
		if (kind == KIND_COROUTINE_WRAPPER || kind == KIND_GENERATOR_STEP) {
			addr = py_nth_field(kinds, addr, 0);
			continue;
		}
		if (kind != KIND_COROUTINE && kind != KIND_GENERATOR)
			return outermost;

		uint64_t frame_addr = frame_of(kinds, addr);
		enum coroutine_state state = state_of(kinds, addr, frame_addr);

		if (outermost == COROUTINE_FOREIGN)
			outermost = state;
		/* Before 3.11, the outer frames look suspended while a throw() runs an inner one.
		 */
		if (state != outermost &&
		    (state != COROUTINE_RUNNING || kinds->layout->generator_state != PY_ABSENT))
			return COROUTINE_CHANGED;
		if (state != COROUTINE_FINISHED)
			vec_push(frames, frame_addr);
		if (state != COROUTINE_SUSPENDED ||
		    (kind == KIND_GENERATOR && !is_in_yield_from(kinds, addr, frame_addr)))
			return state;
		addr = awaited_by_frame(kinds, frame_addr);
	}
	return COROUTINE_CHANGED;
}

void py_thread_frames(const struct py_kinds *kinds, uint64_t state_addr, py_addrs *frames)
{
	__u64 addr;

	if (!read_top_frame(&kinds->interpreter->memory.reader, frame_layout(kinds), state_addr,
			    &addr))
		return;
	for (size_t step = 0; addr && step < CHAIN_MAX_STEPS; step++) {
		vec_push(frames, addr);
		addr = py_field(kinds, addr, frame_layout(kinds)->frame_previous);
	}
}

uint64_t py_first_local(const struct py_kinds *kinds, uint64_t frame_addr)
{
	return read_reference(kinds, frame_addr, kinds->layout->frame_locals);
}
