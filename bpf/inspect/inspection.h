/* What the inspector's programs read out of the kernel. Only their caller touches it meanwhile. */
#pragma once

#include "arch.h"

/* The kernel's own limits are 4,096 for one filter, and 32,768 for all of one thread's. */
#define FILTER_MAX_STEPS 4096
#define FILTER_DUMP_WORDS 65536

struct filter_dump {
	__u64 last_filter_addr;
	__u32 word_cnt;
	__u8 is_strict;
	__u8 is_incomplete;
	__u8 lacks_ticks; /* a thread has given up the CPU's counter, by PR_SET_TSC */
	/* For each filter, its length and then that many struct sock_filter. */
	__u64 words[FILTER_DUMP_WORDS + FILTER_MAX_STEPS + 1];
};

struct thread_inspection {
	__u64 is_asleep; /* in a way that a signal would end */
	struct blocking_call call;
	struct user_registers registers;
};
