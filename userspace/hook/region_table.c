#include "hook/region_table.h"

#define REGIONS_MAX 4096

/* In the order they were opened. */
static struct region regions[REGIONS_MAX];
static size_t region_cnt;

void region_table_add(struct region region)
{
	/* One too many still turns tracing on, and only lacks its name. */
	if (region_cnt < REGIONS_MAX)
		regions[region_cnt++] = region;
}

void region_table_remove(long token)
{
	size_t index = 0;

	while (index < region_cnt && regions[index].token != token)
		index++;
	if (index < region_cnt)
		memmove(&regions[index], &regions[index + 1],
			(--region_cnt - index) * sizeof(*regions));
}

void region_table_clear(void)
{
	region_cnt = 0;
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
