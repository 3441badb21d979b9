/* Runs the marked frames' rules, from the outermost inwards, into walk->labels.endpoint. */
#pragma once

#include "walk/marks.h"

/* Of a dict, or of an object's attributes. */
#define SEARCHED_ENTRIES_MAX 64

/* Where each step last found its name. The next object is nearly always laid out alike. */
#ifdef __bpf__
extern __u8 entry_hints[RULE_CNT][RULE_MAX_PHRASES];
#else
static __attribute__((unused)) __u8 entry_hints[RULE_CNT][RULE_MAX_PHRASES];
#endif

SHARED_INLINE const struct marked_frame *present_frame(const struct endpoint_walk *endpoints)
{
	return &endpoints->marked[(endpoints->run.left_cnt - 1) % MARKED_FRAMES_MAX];
}

SHARED_INLINE __u64 present_phrase(const struct endpoint_walk *endpoints)
{
	return phrase_of_rule(rule_of_mark(present_frame(endpoints)->mark), endpoints->run.place);
}

/* It doesn't call py_str_is(), which would be one call too deep for Linux 6.1. */
SHARED_ROUTINE int walk_wants_entry(struct walk *walk, __u64 index)
{
	if (!walk || index >= walk->endpoints.run.entries.count)
		return false;
	const struct py_heap *heap = &walk->tasks.kinds.heap;

	return is_phrase_str(heap, py_entry_key(heap, &walk->endpoints.run.entries, index),
			     present_phrase(&walk->endpoints));
}

/* The value in run.entries for the present step's name. */
SHARED_ROUTINE __u64 walk_look_up_entry(struct walk *walk)
{
	if (!walk)
		return 0;
	struct rule_run *run = &walk->endpoints.run;
	__u64 rule = rule_of_mark(present_frame(&walk->endpoints)->mark);
	__u8 *hint = &entry_hints[bounded(rule, RULE_CNT - 1)]
				 [bounded(run->place, RULE_MAX_PHRASES - 1)];
	__u64 index = read_once(*hint);

	if (!walk_wants_entry(walk, index)) {
		for (index = 0; !walk_wants_entry(walk, index); index++) {
			if (index == SEARCHED_ENTRIES_MAX || index >= read_once(run->entries.count))
				return 0;
		}
		write_once(*hint, index);
	}
	return py_entry_value(&walk->tasks.kinds.heap, &run->entries, index);
}

SHARED_INLINE __u64 read_next_local(struct walk *walk)
{
	const struct py_heap *heap = &walk->tasks.kinds.heap;
	const struct marked_frame *frame = present_frame(&walk->endpoints);
	__u8 slot = frame->mark >> (8 * ++walk->endpoints.run.local_cnt & 31);
	__u64 addr = read_reference(heap, frame->addr,
				    heap->tasks.frame_locals + (slot & SLOT_CNT) * WORD_BYTES);

	return slot & SLOT_HAS_CELL ? py_word(heap, addr, heap->tasks.cell_value) : addr;
}

/* Returns where a step along a path leads. */
SHARED_ROUTINE __u64 walk_move_along(struct walk *walk, __u64 step)
{
	if (!walk)
		return 0;
	struct py_kinds *kinds = &walk->tasks.kinds;
	const struct py_heap *heap = &kinds->heap;
	struct rule_run *run = &walk->endpoints.run;
	__u64 addr = run->value_addr;

	if (step == STEP_ATTRIBUTE) {
		py_instance_entries(heap, addr, &run->entries);
		return walk_look_up_entry(walk)
			       ?: py_slot(heap, addr, present_phrase(&walk->endpoints));
	}
	if (step == STEP_ITEM) {
		py_dict_entries(heap, addr, &run->entries);
		return walk_look_up_entry(walk);
	}

	if (step == STEP_LAST_OWNER)
		addr = py_list_item(heap, addr,
				    py_word(heap, addr, heap->frames.object_item_cnt) - 1);

	enum py_kind kind = py_kind_of(kinds, addr);

	if (step == STEP_LAST_OWNER)
		return kind == KIND_METHOD ? py_word(heap, addr, heap->tasks.method_self) : 0;
	if (step == STEP_FIRST && kind == KIND_COROUTINE)
		return py_first_local(heap, coroutine_frame(heap, addr));
	if (step == STEP_FIRST)
		return py_tuple_item(heap,
				     kind == KIND_PARTIAL ? py_nth_field(heap, addr, 1) : addr, 0);
	if (kind == KIND_METHOD)
		addr = py_word(heap, addr, heap->frames.method_function);
	return py_kind_of(kinds, addr) == KIND_FUNCTION
		       ? py_word(heap, addr, heap->objects.function_qualified_name)
		       : 0;
}

/* For the steps that take a text. */
SHARED_ROUTINE int walk_take_text(struct walk *walk, __u64 step, __u64 addr)
{
	if (!walk || !py_is_instance(&walk->tasks.kinds.heap, addr, TYPE_IS_STR))
		return 0;
	const struct py_heap *heap = &walk->tasks.kinds.heap;
	struct endpoint_walk *endpoints = &walk->endpoints;
	__u64 *kind = &walk->labels.endpoint.kind;
	__u64 index = endpoints->text_cnt;

	if (step == STEP_METHOD) {
		endpoints->text_addrs[0] = addr;
		*kind = ENDPOINT_UNROUTED;
		return 0;
	}
	/* A task that a request runs in place is a part of it. Only Django has an empty route. */
	if (step == STEP_NAME ? *kind != ENDPOINT_NONE
			      : step == STEP_ROUTE && !py_word(heap, addr, heap->frames.str_length))
		return 0;
	keep_bound(index);
	if (index >= ENDPOINT_TEXT_CNT) {
		endpoints->is_broken = true;
		return 0;
	}
	endpoints->text_addrs[index] = addr;
	endpoints->text_cnt = index + 1;
	*kind = step == STEP_PREFIX  ? ENDPOINT_MOUNT
		: step == STEP_ROUTE ? ENDPOINT_ROUTE
		: step == STEP_NAME  ? ENDPOINT_NAME
				     : ENDPOINT_DJANGO_ROUTE;
	return 0;
}

/* Returns whether the rule goes on. */
SHARED_ROUTINE int walk_end_path(struct walk *walk, __u64 step)
{
	if (!walk)
		return false;
	struct endpoint_walk *endpoints = &walk->endpoints;
	struct rule_run *run = &endpoints->run;
	__u64 *kind = &walk->labels.endpoint.kind;
	__u64 addr = run->is_next_void ? 0 : run->value_addr;

	run->is_next_void = step == STEP_NEEDED_BY_NEXT && !addr;
	if (step == STEP_KEEP && addr)
		run->start_addr = addr;
	run->value_addr = run->start_addr;
	switch (step) {
	case STEP_KEEP:
	case STEP_NEEDED_BY_NEXT:
		return true;
	case STEP_NEEDED_BY_REST:
		return addr != 0;
	case STEP_STOPS_REST:
		return !addr;
	case STEP_IF_OUTERMOST:
		return *kind == ENDPOINT_NONE;
	case STEP_IF_INNERMOST:
		return run->left_cnt == 1;
	case STEP_CONTINUES:
		endpoints->continues |= addr && *kind == ENDPOINT_NONE;
		return true;
	case STEP_WORK:
		if (addr) {
			endpoints->work_future_addr = addr;
			endpoints->work_frame_cnt = present_frame(endpoints)->frame_cnt;
		}
		return true;
	case STEP_PREFIX_IS_ROUTE:
	case STEP_PREFIX_HAS_ROUTES:
		if (addr && *kind == ENDPOINT_MOUNT)
			*kind = step == STEP_PREFIX_IS_ROUTE ? ENDPOINT_ROUTE : ENDPOINT_UNROUTED;
		return true;
	default:
		walk_take_text(walk, step, addr);
		return true;
	}
}

/* Returns whether the rule goes on. */
SHARED_INLINE bool take_rule_step(struct walk *walk)
{
	struct rule_run *run = &walk->endpoints.run;
	__u64 step = run->place < RULE_MAX_PHRASES
			     ? phrase_at(present_phrase(&walk->endpoints))->meaning
			     : STEP_END;

	if (step == STEP_END)
		return false;
	if (step == STEP_LOCAL)
		return (run->value_addr = run->start_addr = read_next_local(walk));
	if (step >= STEP_KEEP)
		return walk_end_path(walk, step);
	if (run->value_addr)
		run->value_addr = walk_move_along(walk, step);
	return true;
}

static inline long run_rule_step(__u32 index, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	struct rule_run *run = &walk->endpoints.run;
	__u64 *kind = &walk->labels.endpoint.kind;

	if (take_rule_step(walk)) {
		run->place++;
		return *kind >= ENDPOINT_ROUTE ? REPEAT_STOP : REPEAT_CONTINUE;
	}
	if (!--run->left_cnt)
		return REPEAT_STOP;
	run->place = RULE_FIRST_STEP;
	run->local_cnt = run->is_next_void = 0;
	/* What is mounted has routes of its own, behind a wrapper. */
	if (*kind == ENDPOINT_MOUNT)
		*kind = ENDPOINT_UNROUTED;
	return REPEAT_CONTINUE;
}

SHARED_INLINE void run_rules(struct walk *walk)
{
	struct endpoint_walk *endpoints = &walk->endpoints;
	struct walk_ref ref = { walk };

	__builtin_memset(endpoints->text_addrs, 0, sizeof(endpoints->text_addrs));
	endpoints->text_cnt = 1;
	endpoints->continues = false;
	endpoints->run.left_cnt = endpoints->marked_cnt;
	endpoints->run.place = RULE_FIRST_STEP;
	endpoints->run.local_cnt = endpoints->run.is_next_void = 0;
	walk->labels.endpoint.kind = ENDPOINT_NONE;
	repeat(endpoints->marked_cnt * (RULE_MAX_PHRASES + 1), run_rule_step, &ref);
}
