/* Tells what a seccomp filter would do to a system call, without making the call. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct seccomp_call {
	int number;
	uint32_t known_mask; /* a bit for each argument; the others may have any value */
	uint64_t args[6];
};

/* From the best to the worst. */
enum seccomp_outcome {
	SECCOMP_ALLOWS,
	SECCOMP_FAILS,
	SECCOMP_ASKS_SUPERVISOR,
	SECCOMP_KILLS, /* or raises SIGSYS */
};

struct seccomp_verdict {
	enum seccomp_outcome outcome;
	int error; /* with which it fails */
};

/* The worst that can come of the call. Whatever it can't follow counts as a kill. */
struct seccomp_verdict seccomp_judge(const struct sock_filter *steps, size_t step_cnt,
				     const struct seccomp_call *call);
