#include "cpython/task_lists.h"

#include "arch.h"
#include "cpython/thread_states.h"
#include "walk/futures.h"

#define SET_MAX_SLOTS (1 << 23)
#define SET_READ_TRIES 20
/* After this many draws of tasks that have ended, passed-over members are looked at too. */
#define DONE_DRAWS_BEFORE_CHECKS 3
#define CHECKS_PER_ROUND 8192
#define LINKED_TASKS_MAX (1 << 22)
#define LIST_MAX_SETBACKS 4096
/* Reading a task costs about as much as listing this many, so a long list gives more draws. */
#define LINKS_PER_DRAW 512

struct set_slot {
	uint64_t member_addr;
	int64_t hash; /* -1 where a member was removed */
};

/* A copy of some of a set's slots. */
struct set_part {
	uint64_t first;
	uint64_t count;
	uint64_t slot_cnt; /* of the whole set */
	struct set_slot slots[MIN_PAGE_SZ / sizeof(struct set_slot)];
};

struct stratum {
	uint64_t stride;
	uint64_t member_cnt; /* so far */
};

struct set_draw {
	struct py_asyncio *asyncio;
	const struct task_draw *draw;
	bool is_weak;
	bool has_reused_member;
	struct stratum done;
	struct stratum others;
	uint64_t done_draw_cnt;
	uint64_t check_cnt; /* that are left */
	struct table done_members;
};

struct link {
	uint64_t next_addr;
	uint64_t previous_addr;
};

/* Tasks that were made in a row lie side by side. */
struct page_copy {
	uint64_t addr;
	uint8_t bytes[MIN_PAGE_SZ];
};

static uint64_t stride_for(uint64_t task_cnt, uint64_t wanted_cnt)
{
	return wanted_cnt && task_cnt > wanted_cnt ? task_cnt / wanted_cnt : 1;
}

/* Where the set has been resized, the part begins at the same share of it as `first` did. */
static bool read_set_part(const struct py_heap *heap, uint64_t set_addr, uint64_t first,
			  struct set_part *part)
{
	uint64_t old_slot_cnt = part->slot_cnt;

	for (int try = 0; try < SET_READ_TRIES; try++) {
		uint64_t table_addr = py_word(heap, set_addr, heap->tasks.set_table);
		uint64_t mask = py_word(heap, set_addr, heap->tasks.set_mask);

		if (mask >= SET_MAX_SLOTS)
			return false;
		part->slot_cnt = mask + 1;
		part->first = old_slot_cnt ? first * part->slot_cnt / old_slot_cnt : first;
		part->count =
			min_u64(excess_u64(part->slot_cnt, part->first), ARRAY_LEN(part->slots));
		if (memory_read(heap->memory, part->slots, part->count * sizeof(*part->slots),
				table_addr + part->first * sizeof(*part->slots)) &&
		    table_addr == py_word(heap, set_addr, heap->tasks.set_table))
			return true;
	}
	return false;
}

static bool is_pending(struct py_kinds *kinds, uint64_t addr)
{
	return is_task(py_kind_of(kinds, addr)) && py_future_is_pending(kinds, addr);
}

/* Returns whether it was read, and so time has passed. */
static bool draw_member(struct set_draw *set, struct set_slot slot)
{
	const struct py_heap *heap = &set->asyncio->interpreter->heap;
	bool was_done = set->is_weak && table_find(&set->asyncio->done_members, &slot);
	struct stratum *stratum = was_done ? &set->done : &set->others;
	bool is_drawn = (stratum->member_cnt++ + set->draw->random) % stratum->stride == 0;
	bool is_checked =
		!is_drawn && !was_done && set->check_cnt &&
		(set->draw->expects_done || set->done_draw_cnt >= DONE_DRAWS_BEFORE_CHECKS);
	bool is_done = was_done;

	if (is_drawn || is_checked) {
		uint64_t addr =
			set->is_weak ? py_word(heap, slot.member_addr, heap->tasks.weakref_object)
				     : slot.member_addr;

		is_done = is_drawn ? !set->draw->take(set->draw->context, addr, stratum->stride,
						      false)
				   : !is_pending(set->asyncio->kinds, addr);
		set->done_draw_cnt += is_drawn && is_done && !was_done;
		set->check_cnt -= is_checked;
		set->has_reused_member |= was_done && !is_done;
	}
	if (is_done)
		table_intern(&set->done_members, &slot);
	return is_drawn;
}

/* Each slot is read just before its task is, or tasks that live briefly would be missed. */
static bool draw_members(struct set_draw *set, uint64_t set_addr)
{
	struct set_part part;

	part.first = part.count = part.slot_cnt = 0;
	for (uint64_t index = 0, step = 0; !part.slot_cnt || index < part.slot_cnt; index++) {
		if (index >= part.first + part.count) {
			if (++step > SET_MAX_SLOTS ||
			    !read_set_part(&set->asyncio->interpreter->heap, set_addr, index,
					   &part))
				return false;
			index = part.first;
		}

		struct set_slot slot =
			part.count ? part.slots[index - part.first] : (struct set_slot){ 0 };

		if (slot.member_addr && slot.hash != -1 && draw_member(set, slot) &&
		    set->draw->wanted_cnt)
			part.count = 0;
	}
	return true;
}

/*
 * A task that is done stays in the weak set while the program keeps it, and thousands would take
 * all the draws. So those are drawn apart, seldom but not never, since addresses are reused.
 */
static bool draw_from_set(struct py_asyncio *asyncio, bool is_weak, const struct task_draw *draw)
{
	const struct py_heap *heap = &asyncio->interpreter->heap;
	uint64_t set_addr = is_weak ? asyncio->tasks_addr : asyncio->eager_tasks_addr;
	uint64_t member_cnt = min_u64(py_word(heap, set_addr, heap->tasks.set_used), SET_MAX_SLOTS);
	uint64_t done_cnt = is_weak ? asyncio->done_members.count : 0;
	/* If the set has shrunk, any number of those may have left it. */
	uint64_t other_cnt = member_cnt >= done_cnt ? member_cnt - done_cnt : member_cnt;
	struct set_draw set = {
		.asyncio = asyncio,
		.draw = draw,
		.is_weak = is_weak,
		.done.stride = stride_for(done_cnt, 1),
		.others.stride = stride_for(other_cnt, draw->wanted_cnt),
		.check_cnt = is_weak ? CHECKS_PER_ROUND : 0,
		.done_members = SET_OF(struct set_slot),
	};
	bool is_whole = !member_cnt || draw_members(&set, set_addr);

	if (!is_weak || set.has_reused_member)
		table_clear(&set.done_members);
	if (is_weak) {
		table_clear(&asyncio->done_members);
		asyncio->done_members = set.done_members;
	}
	return is_whole;
}

static bool read_link(const struct py_heap *heap, struct page_copy *page, uint64_t addr,
		      struct link *out)
{
	uint64_t offset = addr % MIN_PAGE_SZ;

	if (offset > MIN_PAGE_SZ - sizeof(*out))
		return memory_read(heap->memory, out, sizeof(*out), addr);
	if (page->addr != addr - offset || !page->addr) {
		page->addr = 0;
		if (!memory_read(heap->memory, page->bytes, MIN_PAGE_SZ, addr - offset))
			return false;
		page->addr = addr - offset;
	}
	memcpy(out, page->bytes + offset, sizeof(*out));
	return true;
}

/* Adds the links. One whose way back is wrong has left the list, so an earlier one leads on. */
static bool follow_links(const struct py_heap *heap, uint64_t head_addr, py_addrs *out)
{
	uint64_t addr = py_word(heap, head_addr, 0);
	size_t first = out->count, setback_cnt = 0;
	struct page_copy page;
	struct link link;

	page.addr = 0;
	while (addr != head_addr && out->count < LINKED_TASKS_MAX &&
	       setback_cnt < LIST_MAX_SETBACKS) {
		uint64_t previous_addr =
			out->count > first ? out->items[out->count - 1] : head_addr;

		if (read_link(heap, &page, addr, &link) && link.previous_addr == previous_addr) {
			vec_push(out, addr);
			addr = link.next_addr;
			continue;
		}
		page.addr = 0;
		setback_cnt++;
		addr = out->count > first ? out->items[--out->count] : py_word(heap, head_addr, 0);
		/* A thread that has ended has no list. */
		if (!addr)
			return true;
	}
	return addr == head_addr;
}

/* From 3.14: each thread has a list, and the interpreter takes over that of one which ends. */
static bool list_links(const struct py_heap *heap, uint64_t interp_addr, const struct table *states,
		       py_addrs *out)
{
	bool is_whole = follow_links(heap, interp_addr + heap->tasks.interp_tasks, out);

	table_for_each(const struct py_thread_state, state, states) {
		if (state->place.interp_addr == interp_addr)
			is_whole &= follow_links(
				heap, state->place.state_addr + heap->tasks.thread_tasks, out);
	}
	return is_whole;
}

static bool draw_from_lists(const struct interpreter *interpreter, const struct task_draw *draw)
{
	const struct py_heap *heap = &interpreter->heap;
	int64_t link_off =
		heap->tasks.object_sz + (WORDS_BEFORE_TASK_FIELDS_314 + TASK_LINK) * WORD_BYTES;
	uint64_t interp_addr = interpreter_main_addr(interpreter);
	struct table states = TABLE_OF(struct py_thread_state);
	py_addrs links = { 0 };

	if (!interp_addr)
		return true;

	bool is_whole = py_thread_states_read(interpreter, &states);

	is_whole &= list_links(heap, interp_addr, &states, &links);

	uint64_t stride = min_u64(stride_for(links.count, draw->wanted_cnt), LINKS_PER_DRAW);

	/* The newest are the likeliest to end soon, so they come first. */
	for (size_t i = draw->random % stride; i < links.count; i += stride)
		draw->take(draw->context, links.items[links.count - 1 - i] - link_off, stride,
			   true);
	free(links.items);
	table_clear(&states);
	return is_whole;
}

bool py_draw_tasks(struct py_asyncio *asyncio, const struct task_draw *draw)
{
	const struct py_heap *heap = &asyncio->interpreter->heap;
	bool is_whole = draw_from_set(asyncio, true, draw);

	is_whole &= draw_from_set(asyncio, false, draw);
	return (heap->tasks.thread_tasks == PY_ABSENT ||
		draw_from_lists(asyncio->interpreter, draw)) &&
	       is_whole;
}
