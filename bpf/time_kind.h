/* What time is counted as in the kernel. The recorder maps these to the thread states. */
#pragma once

/* At the default rate, every wait of this length is measured, and can be seen alone. */
#define LONG_WAIT_NS (40 * NS_PER_MS)

enum time_kind {
	TIME_NONE,
	TIME_CPU,
	TIME_GC_PROBED,	  /* a sample between gc__start and gc__done */
	TIME_GC_INFERRED, /* a sample that the interpreter's memory places in a collection */
	TIME_GC_PAUSE,	  /* a whole collection, from the probes */
	TIME_EPOLL,
	TIME_POLL, /* or select. Only the stack tells whether these two are idle time */
	TIME_GIL,
	TIME_LOCK,
	TIME_IO,
	TIME_SLEEP,
	TIME_RUNQUEUE,
	TIME_OTHER,
	TIME_STOLEN,   /* on a CPU, but the hypervisor or interrupts had it */
	TIME_WAKING,   /* CPU time that the scheduler charges before the thread runs */
	TIME_AWAITING, /* not a thread's: a suspended task of its loop, which the recorder samples
			*/
};

/* A power of two, so that a mask bounds an index for the verifier. */
#define TIME_KIND_SLOTS 16
#define time_slot(kind) ((kind) & (TIME_KIND_SLOTS - 1))

#define GC_GENERATION_CNT 3
#define GC_GENERATION_UNKNOWN 3
#define GC_GENERATION_SLOTS 4
