/*
 * The blocks that the program has named. Each belongs to the frame whose `with` opened it, so it
 * leaves and re-enters the stack with a coroutine.
 */
#include "hook/stack.h"

#define REGIONS_MAX 4096

struct region {
	const void *frame;
	__u64 id;
	long token;
};

/* In the order they were opened. Under the lock, as is the rest. */
static struct region regions[REGIONS_MAX];
static size_t region_cnt;
static long last_token, last_forgotten_token;
static bool last_one_pauses;

/* The caller is __enter__(), so the region belongs to the frame above that. */
long region_open(PyObject *name)
{
	const void *method_frame = shown_frame(current_frame());

	if (!method_frame)
		return 0;

	struct region region = {
		.frame = shown_frame(field(method_frame, hook.layout.frame_previous)),
		.id = name_region(name),
	};

	hook_lock();
	region.token = ++last_token;
	hook.open_region_cnt++;
	last_one_pauses |= hook.is_paused;
	hook_unlock();
	session_set_paused(false);
	stack_enter_region(region.frame, region.id);
	hook_lock();
	/* One too many still turns tracing on, and only lacks its name. */
	if (region_cnt < REGIONS_MAX)
		regions[region_cnt++] = region;
	hook_unlock();
	stack_send_own();
	return region.token;
}

void region_close(long token)
{
	size_t index = 0;

	hook_lock();
	while (index < region_cnt && regions[index].token != token)
		index++;
	if (index < region_cnt)
		memmove(&regions[index], &regions[index + 1],
			(--region_cnt - index) * sizeof(*regions));
	if (token > last_forgotten_token && hook.open_region_cnt)
		hook.open_region_cnt--;

	bool pauses = last_one_pauses && !hook.open_region_cnt;

	last_one_pauses &= !pauses;
	/* Under the lock, or another thread's region could open in between and be paused. */
	if (pauses)
		session_mark_paused(true);
	hook_unlock();
	if (!pauses)
		stack_send_own();
}

void regions_forget(void)
{
	hook_lock();
	region_cnt = 0;
	hook.open_region_cnt = 0;
	last_forgotten_token = last_token;
	last_one_pauses = false;
	hook_unlock();
}

void regions_yield_control(void)
{
	hook_lock();
	last_one_pauses = false;
	hook_unlock();
}

size_t regions_of_frame(const void *frame, __u64 *out_ids, size_t max_cnt)
{
	size_t count = 0;

	if (!read_once(hook.open_region_cnt))
		return 0;
	hook_lock();
	for (size_t i = 0; i < region_cnt && count < max_cnt; i++) {
		if (regions[i].frame == frame)
			out_ids[count++] = regions[i].id;
	}
	hook_unlock();
	return count;
}
