/* How much a process can still take before one of its limits stops it. */
#pragma once

#include "target/cgroups.h"

#include <stdint.h>

#define NO_LIMIT UINT64_MAX

/* In bytes, or descriptors. A limit that can't be read is NO_LIMIT. */
struct headroom {
	uint64_t limit;
	uint64_t used;
};

/* `used` is the most that it has ever had, since a program comes back to its peak. */
struct headroom headroom_of_address_space(pid_t pid);
struct headroom headroom_of_data(pid_t pid);
struct headroom headroom_of_descriptors(pid_t pid);
/*
 * The first limit with less than wanted_sz free, among those of its cgroup and the ones above.
 * `used` leaves out the file cache. The mount is pitviper's own of that controller, or NULL.
 */
struct headroom headroom_of_cgroup_memory(const struct cgroup_mount *mount, pid_t pid,
					  uint64_t wanted_sz);
/* The lowest of those limits at which the kernel kills, or NO_LIMIT. */
uint64_t headroom_hard_memory_limit(const struct cgroup_mount *mount, pid_t pid);

static inline bool headroom_has(struct headroom room, uint64_t wanted)
{
	return room.used <= room.limit && room.limit - room.used >= wanted;
}
