#include "util/clock.h"

#include "util/file.h"

#include <stdlib.h>
#include <time.h>

static uint64_t read_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

uint64_t thread_cpu_ns(void)
{
	return read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* A time namespace shifts this process's clock, but not BPF's. */
static int64_t read_namespace_offset_ns(void)
{
	char *offsets = file_read_start("/proc/self/timens_offsets", 256, NULL);
	char *at = offsets ? strstr(offsets, "monotonic") : NULL;
	int64_t offset_ns = 0;

	if (at) {
		offset_ns = strtoll(at + strlen("monotonic"), &at, 10) * (int64_t)NS_PER_S;
		offset_ns += strtoll(at, NULL, 10);
	}
	free(offsets);
	return offset_ns;
}

uint64_t monotonic_ns(void)
{
	static bool knows_offset;
	static int64_t offset_ns;

	if (!knows_offset)
		offset_ns = read_namespace_offset_ns();
	knows_offset = true;
	return read_clock_ns(CLOCK_MONOTONIC) - offset_ns;
}

uint64_t unix_ns(void)
{
	return read_clock_ns(CLOCK_REALTIME);
}

void wait_until(struct pollfd *fds, size_t fd_cnt, uint64_t until_ns)
{
	uint64_t left_ns = excess_u64(until_ns, monotonic_ns());
	struct timespec timeout = { (time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S) };

	ppoll(fds, fd_cnt, &timeout, NULL);
}
