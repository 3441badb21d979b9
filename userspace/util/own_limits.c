#include "util/own_limits.h"

#include <sys/resource.h>

#define MIB (1 << 20)

static bool check(int resource, const char *name, struct failure *failure)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY ||
	       fail(failure,
		    "out of memory, under pitviper's own limit of %llu MiB on %s. Raise that.",
		    (unsigned long long)limit.rlim_cur / MIB, name);
}

bool own_limits_check_memory(struct failure *failure)
{
	return check(RLIMIT_AS, "address space (RLIMIT_AS, ulimit -v)", failure) &&
	       check(RLIMIT_DATA, "data (RLIMIT_DATA, ulimit -d)", failure);
}
