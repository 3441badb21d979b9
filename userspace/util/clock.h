/* Reads the time, and waits for it. */
#pragma once

#include "portable.h"

#include <poll.h>
#include <stdint.h>

/* The clock of bpf_ktime_get_ns(). */
uint64_t monotonic_ns(void);
uint64_t unix_ns(void);
uint64_t thread_cpu_ns(void);
/* Or until one of the descriptors has an event. */
void wait_until(struct pollfd *fds, size_t fd_cnt, uint64_t until_ns);
