/* Keeps BPF able to turn the hook's timestamps into the kernel's time. */
#pragma once

#include "trace/tree.h"

struct tick_clock {
	bool uses_ticks; /* otherwise the hook reads the kernel's clock itself */
	struct tick_anchor last;
};

void tick_clock_start(struct tick_clock *clock);
/* The first call needs some milliseconds to have passed. Later ones follow NTP's slewing. */
void tick_clock_publish(struct tick_clock *clock, struct trace_control *control);
/* For a moment on monotonic_ns() that is near the present. */
__u64 tick_clock_ticks_at(const struct tick_clock *clock, __u64 real_ns);

static inline double tick_clock_ns(const struct tick_clock *clock, __u64 ticks)
{
	return (double)ticks * (double)clock->last.shifted_ns_per_tick / (1 << TICK_RATE_SHIFT);
}
