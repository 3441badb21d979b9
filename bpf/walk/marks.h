/* Finds the frames that have a rule in endpoint_rules.h, and the slots of the locals that it uses.
 */
#pragma once

#include "walk/task_links.h"

/* A function has a few rules at most, one for each shape that its releases have given it. */
#define MARK_SEARCH_MAX_STEPS (RULE_CNT + 8UL * RULE_MAX_PHRASES)

/*
 * By function id. Each has the upper half of that id and a mark in one word, so all CPUs can share
 * them with no lock.
 */
#ifdef __bpf__
extern __u64 known_marks[1 << KNOWN_MARK_BITS];
#else
static __attribute__((unused)) __u64 known_marks[1 << KNOWN_MARK_BITS];
#endif

SHARED_INLINE __u64 rule_of_mark(__u64 mark)
{
	return (mark & 0xff) - 1;
}

SHARED_INLINE __u64 flags_of_mark(__u64 mark)
{
	return endpoint_rules[bounded(rule_of_mark(mark), RULE_CNT - 1)][RULE_FUNCTION].meaning;
}

/* A routine of its own, so that the verifier reads it once and not for each slot. */
SHARED_ROUTINE int py_is_name_at(const struct py_heap *heap, __u64 item_addr, __u64 phrase)
{
	if (!heap)
		return false;
	__u64 addr = read_word_of(heap, item_addr, heap->frames.tuple_items);

	return read_word_of(heap, addr, heap->frames.str_length) == phrase_size(phrase) &&
	       phrase_is_at(heap, addr + heap->frames.str_ascii_data, phrase);
}

/* Returns the name's index in the tuple, or SLOT_CNT. */
SHARED_ROUTINE __u64 py_find_name(const struct py_heap *heap, __u64 names_addr, __u64 phrase)
{
	if (!heap)
		return SLOT_CNT;
	__u64 name_cnt = py_word(heap, names_addr, heap->frames.object_item_cnt);

	for (__u64 i = 0; i < SLOT_CNT && i < name_cnt; i++) {
		if (py_is_name_at(heap, names_addr + i * WORD_BYTES, phrase))
			return i;
	}
	return SLOT_CNT;
}

/* Before 3.11, cells follow the plain locals, and an argument that is captured is in both. */
SHARED_INLINE __u64 find_separate_cell(const struct py_heap *heap, __u64 code_addr, __u64 phrase)
{
	__u64 cells_addr = py_word(heap, code_addr, heap->objects.code_cell_names);
	__u64 slot = py_find_name(heap, cells_addr, phrase);

	if (slot == SLOT_CNT)
		slot = py_find_name(heap, py_word(heap, code_addr, heap->objects.code_free_names),
				    phrase) +
		       py_word(heap, cells_addr, heap->frames.object_item_cnt);
	return slot + py_word(heap, py_word(heap, code_addr, heap->frames.code_local_names),
			      heap->frames.object_item_cnt);
}

/* Returns a slot as a mark has it, or SLOT_CNT. */
SHARED_INLINE __u64 py_find_local(const struct py_heap *heap, __u64 code_addr, __u64 phrase)
{
	__u64 slot = heap->objects.code_local_kinds == PY_ABSENT
			     ? find_separate_cell(heap, code_addr, phrase)
			     : SLOT_CNT;

	if (slot < SLOT_CNT)
		return slot | SLOT_HAS_CELL;
	slot = py_find_name(heap, py_word(heap, code_addr, heap->frames.code_local_names), phrase);
	if (slot < SLOT_CNT && heap->objects.code_local_kinds != PY_ABSENT &&
	    py_word(heap, py_word(heap, code_addr, heap->objects.code_local_kinds),
		    heap->frames.bytes_data + slot) &
		    LOCAL_KINDS_WITH_CELL)
		return slot | SLOT_HAS_CELL;
	return slot;
}

SHARED_INLINE bool has_function_name(const struct mark_search *search, __u64 rule)
{
	const struct phrase *name = &endpoint_rules[bounded(rule, RULE_CNT - 1)][RULE_FUNCTION];
	__u64 difference = search->name_sz ^ name->size;

	for (__u64 i = 0; i < PHRASE_MAX_BYTES / WORD_BYTES; i++)
		difference |= search->name_words[i] ^ load_u64(name->text + i * WORD_BYTES);
	return !difference;
}

/*
 * Tries a rule's name and file, or once those have matched, one of its steps. Returns whether the
 * search goes on. As a loop's whole body, it is verified once and not for each round.
 */
SHARED_ROUTINE int walk_advance_mark_search(struct walk *walk)
{
	if (!walk)
		return false;
	const struct py_heap *heap = &walk->tasks.kinds.heap;
	struct mark_search *search = &walk->endpoints.search;
	__u64 *local_cnt = &walk->endpoints.run.local_cnt;
	__u64 rule = search->rule, place = search->place;

	if (rule >= RULE_CNT || place >= RULE_MAX_PHRASES)
		return false;
	if (!place) {
		if (has_function_name(search, rule) &&
		    py_str_ends_with(heap,
				     py_word(heap, search->code_addr, heap->frames.code_filename),
				     phrase_of_rule(rule, RULE_FILE)))
			search->place = RULE_FIRST_STEP;
		else
			search->rule++;
		search->mark = rule + 1;
		*local_cnt = 0;
		return true;
	}
	search->place++;
	if (phrase_at(phrase_of_rule(rule, place))->meaning != STEP_LOCAL)
		return true;

	__u64 slot = py_find_local(heap, search->code_addr, phrase_of_rule(rule, place));

	if (slot == SLOT_CNT || ++*local_cnt > RULE_MAX_LOCALS) {
		search->rule++;
		search->place = 0;
	} else {
		search->mark |= slot << (8 * *local_cnt & 31);
	}
	return true;
}

/* Returns false if its name can't be read. That is so of the interpreter's own at times. */
SHARED_INLINE bool search_mark(struct walk *walk, __u64 code_addr)
{
	const struct py_heap *heap = &walk->tasks.kinds.heap;
	const struct py_layout *layout = &heap->frames;
	struct mark_search *search = &walk->endpoints.search;
	__u64 name_addr = py_word(heap, code_addr,
				  layout->code_short_name == PY_ABSENT ? layout->code_name
								       : layout->code_short_name);

	__builtin_memset(search, 0, sizeof(*search));
	search->code_addr = code_addr;
	search->name_sz = py_word(heap, name_addr, layout->str_length);
	if (!search->name_sz || !memory_read(heap->memory, search->name_words,
					     bounded(search->name_sz, PHRASE_MAX_BYTES),
					     name_addr + layout->str_ascii_data))
		return false;
	for (__u64 step = 0; step < MARK_SEARCH_MAX_STEPS && walk_advance_mark_search(walk); step++)
		continue;
	if (search->place < RULE_MAX_PHRASES)
		search->mark = 0;
	return true;
}

SHARED_ROUTINE __u64 walk_learn_mark(struct walk *walk, __u64 code_addr, __u64 function_id)
{
	if (!walk || !search_mark(walk, code_addr))
		return 0;
	__u32 mark = walk->endpoints.search.mark;

	write_once(known_marks[function_id % (1 << KNOWN_MARK_BITS)],
		   function_id >> 32 << 32 | mark);
	return mark;
}

SHARED_INLINE __u32 recall_mark(struct walk *walk, __u64 code_addr, __u64 function_id)
{
	__u64 known = read_once(known_marks[function_id % (1 << KNOWN_MARK_BITS)]);

	return (known ^ function_id) >> 32 ? walk_learn_mark(walk, code_addr, function_id) : known;
}

/* Frames come innermost first. Returns whether those above this one matter. */
SHARED_INLINE bool add_marked_frame(struct endpoint_walk *endpoints, struct marked_frame frame)
{
	__u64 flags = flags_of_mark(frame.mark);
	__u64 index = endpoints->marked_cnt;

	endpoints->flags |= flags;
	if (!(flags & RULE_IS_GENERAL))
		endpoints->serving =
			max_u64(endpoints->serving,
				flags & RULE_IS_ASYNC ? SERVES_IN_TASKS : SERVES_IN_THREADS);
	if (!endpoint_rules[bounded(rule_of_mark(frame.mark), RULE_CNT - 1)][RULE_FIRST_STEP]
		     .meaning)
		return !(flags & RULE_BEGINS_PROCESS);
	keep_bound(index);
	if (index >= MARKED_FRAMES_MAX) {
		endpoints->is_broken = true;
		return false;
	}
	endpoints->marked[index] = frame;
	endpoints->marked_cnt = index + 1;
	return true;
}

static inline long mark_thread_frame_step(__u32 step, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	__u64 index = bounded(step, STACK_MAX_FRAMES - 1);
	__u32 mark =
		recall_mark(walk, walk->code_addrs[index], walk->stack.frames[index].function_id);

	return !mark || add_marked_frame(
				&walk->endpoints,
				(struct marked_frame){ walk->frame_addrs[index], mark, index + 1 })
		       ? REPEAT_CONTINUE
		       : REPEAT_STOP;
}

/* Of the stack in walk->stack. */
SHARED_ROUTINE int walk_mark_thread_frames(struct walk *walk)
{
	struct walk_ref ref = { walk };

	if (walk)
		repeat(walk->stack.frame_cnt, mark_thread_frame_step, &ref);
	return 0;
}

static inline long list_task_frame_step(__u32 step, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	struct endpoint_walk *endpoints = &walk->endpoints;
	struct py_chain *chain = &walk->tasks.chain;

	py_chain_step(&walk->tasks.kinds, chain);
	if (chain->frame_addr)
		endpoints
			->task_frame_addrs[endpoints->task_frame_cnt++ % SEARCHED_TASK_FRAMES_MAX] =
			chain->frame_addr;
	return chain->next_addr && endpoints->task_frame_cnt < SEARCHED_TASK_FRAMES_MAX
		       ? REPEAT_CONTINUE
		       : REPEAT_STOP;
}

/* Returns whether it was suspended throughout. */
SHARED_ROUTINE int walk_list_task_frames(struct walk *walk, __u64 task_addr)
{
	if (!walk)
		return false;
	struct walk_ref ref = { walk };

	walk->endpoints.task_frame_cnt = 0;
	py_chain_begin(&walk->tasks.chain,
		       py_task_field(&walk->tasks.kinds, task_addr, TASK_COROUTINE));
	repeat(2 * SEARCHED_TASK_FRAMES_MAX, list_task_frame_step, &ref);
	return walk->tasks.chain.state == COROUTINE_SUSPENDED ||
	       walk->tasks.chain.state == COROUTINE_FOREIGN;
}

static inline long mark_task_frame_step(__u32 step, void *context)
{
	struct walk *walk = ((struct walk_ref *)context)->walk;
	struct endpoint_walk *endpoints = &walk->endpoints;
	const struct py_heap *heap = &walk->tasks.kinds.heap;
	__u64 addr =
		endpoints->task_frame_addrs[--endpoints->task_frame_cnt % SEARCHED_TASK_FRAMES_MAX];
	__u64 code_addr = read_reference(heap, addr, heap->frames.frame_code);

	if (walk_identify_code(walk, code_addr) != STACK_COMPLETE) {
		endpoints->is_broken = true;
		return REPEAT_STOP;
	}

	__u32 mark = recall_mark(walk, code_addr, walk->code_summary.function_id);

	return !mark || add_marked_frame(endpoints, (struct marked_frame){ addr, mark })
		       ? REPEAT_CONTINUE
		       : REPEAT_STOP;
}

SHARED_INLINE void mark_task_frames(struct walk *walk, __u64 task_addr)
{
	struct walk_ref ref = { walk };

	if (walk_list_task_frames(walk, task_addr))
		repeat(walk->endpoints.task_frame_cnt, mark_task_frame_step, &ref);
	else
		walk->endpoints.is_broken = true;
}
