/* Where one USDT probe's sites are in a file, in the form that the kernel's uprobes take. */
#pragma once

#include "portable.h"

#include <stddef.h>

/* CPython's probes have one, or a few where the compiler has copied the function. */
#define USDT_SITES_MAX 16

struct usdt_sites {
	size_t count;
	__u64 file_offs[USDT_SITES_MAX];
	__u64 semaphore_file_offs[USDT_SITES_MAX]; /* 0 where there is none */
	__u64 cookies[USDT_SITES_MAX];		   /* the first argument, as a probe_argument */
};

/* Returns false, with errno set, if the file lacks the probe or its notes can't be right. */
bool usdt_sites_find(int binary_fd, const char *provider, const char *name, struct usdt_sites *out);
