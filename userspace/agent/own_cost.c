#include "agent/own_cost.h"

#include "portable.h"
#include "util/file.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct own_cost own_cost_measure(void)
{
	char *sizes = file_read_start("/proc/self/statm", 256, NULL);
	const char *resident = sizes ? strchr(sizes, ' ') : NULL;
	struct timespec cpu;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);

	struct own_cost cost = {
		.cpu_ns = cpu.tv_sec * NS_PER_S + cpu.tv_nsec,
		.resident_bytes = resident ? strtoull(resident, NULL, 10) * getpagesize() : 0,
	};

	free(sizes);
	return cost;
}
