#include "tracing/tick_clock.h"

#include "arch.h"
#include "util/duration.h"
#include "util/file.h"

#include <stdlib.h>

#define CLOCK_SOURCE_PATH "/sys/devices/system/clocksource/clocksource0/current_clocksource"
#define READING_TRIES 5
#define RATE_MIN_SPAN_NS (500 * NS_PER_MS)

static struct tick_anchor read_both_clocks(void)
{
	struct tick_anchor best = { 0 };
	__u64 least_ticks = ~0ULL;

	for (int try = 0; try < READING_TRIES; try++) {
		__u64 before_ticks = arch_ticks();
		__u64 now_ns = monotonic_ns();
		__u64 taken_ticks = arch_ticks() - before_ticks;

		if (taken_ticks < least_ticks) {
			least_ticks = taken_ticks;
			best = (struct tick_anchor){ before_ticks + taken_ticks / 2, now_ns };
		}
	}
	return best;
}

void tick_clock_start(struct tick_clock *clock)
{
	char *source = file_read_start(CLOCK_SOURCE_PATH, 32, NULL);

	clock->uses_ticks = source && !strcmp(source, ARCH_TICKS_CLOCK_SOURCE "\n");
	clock->last = read_both_clocks();
	free(source);
}

void tick_clock_publish(struct tick_clock *clock, struct trace_control *control)
{
	if (control->anchor_cnt && monotonic_ns() - clock->last.real_ns < RATE_MIN_SPAN_NS)
		return;

	struct tick_anchor now = read_both_clocks();

	if (!clock->uses_ticks)
		now = (struct tick_anchor){ now.real_ns, now.real_ns, 1 << TICK_RATE_SHIFT };
	else
		now.shifted_ns_per_tick =
			(__s64)(((unsigned __int128)(now.real_ns - clock->last.real_ns)
				 << TICK_RATE_SHIFT) /
				max_u64(now.ticks - clock->last.ticks, 1));
	clock->last = now;
	control->anchors[(control->anchor_cnt + 1) % 2] = now;
	__atomic_add_fetch(&control->anchor_cnt, 1, __ATOMIC_RELEASE);
}

__u64 tick_clock_ticks_at(const struct tick_clock *clock, __u64 real_ns)
{
	double later_ns = (double)(__s64)(real_ns - clock->last.real_ns);

	return clock->last.ticks + (__s64)(later_ns / tick_clock_ns(clock, 1));
}
