/*
 * Plays threads to the same code that BPF's handlers run, and to the recorder's ledger, with a
 * seed. It knows each function's true time, which a live test can only estimate.
 */
#pragma once

#include "profile/profile.h"
#include "slots.h"

#define SCRIPT_FUNCTION_CNT 8

/* One stretch on a CPU, or one wait. */
struct act {
	uint32_t function; /* from 1 */
	enum time_kind kind;
	uint64_t length_ns; /* 0 ends the thread */
};

struct script {
	/* `index` counts a thread's acts. The scheduler varies each length by a quarter. */
	struct act (*act)(uint32_t thread, uint64_t index);
	uint32_t thread_cnt; /* each is a process of its own */
	uint64_t start_interval_ns;
	uint64_t length_ns; /* every thread ends with its first act after this */
	uint64_t window_ns;
	uint32_t sample_hz;
	uint64_t queued_ns;    /* after each wait */
	uint64_t charged_ns;   /* as CPU time, before the thread runs */
	uint64_t unseen_ns;    /* on the way back from a wait, where no sample can fall */
	bool polls_waits;      /* as on a kernel with no hook for the end of a wait */
	uint32_t missed_every; /* that hook doesn't run for one wait in so many */
};

struct function_times {
	uint64_t cpu_ns[SCRIPT_FUNCTION_CNT]; /* 0 is for time with no stack */
	uint64_t wall_ns[SCRIPT_FUNCTION_CNT];
};

/* All three profiles are raw. */
struct outcome {
	struct function_times truth;
	uint64_t lifetimes_ns;
	uint64_t walk_cnt;
	struct profile *windows;    /* appended to each other */
	struct profile *one_window; /* with the same cuts inside it */
	struct profile *history;    /* added up from the entries */
};

struct outcome script_play(const struct script *script, uint64_t seed);
void outcome_free(struct outcome *outcome);
/* Scales it for all threads. */
struct function_times script_read(struct profile *profile);
uint32_t script_function_of(const struct profile *profile, uint32_t node);
