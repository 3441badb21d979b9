/* The threads that a native library starts for itself, and the Python code that they work for. */
#pragma once

#include "analysis/view.h"

struct pool_share {
	uint32_t node; /* of the stack that waited for the library, or worked in it */
	uint32_t library;
	uint64_t cpu_ns;
};

struct native_pools {
	struct string_pool libraries;
	uint32_t *library_of_thread; /* 0 unless it is a pool's, and its library is known */
	VEC(struct pool_share) shares;
	uint64_t unshared_cpu_ns; /* of threads that have no Python frame, and no known caller */
};

struct native_pools native_pools_find(const struct profile *profile, const struct view *view);
void native_pools_free(struct native_pools *pools);
