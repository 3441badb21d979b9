/* What every part of a recording works against: its settings, its BPF programs and its times. */
#pragma once

#include "cpython/interpreter.h"
#include "kernel/python_probes.h"
#include "processes/notes.h"
#include "target/scope.h"
#include "util/duration.h"

#define NEVER_NS UINT64_MAX
/* How often the recorder looks around when nothing asks for it. */
#define TICK_NS NS_PER_S

struct recording_env {
	const struct scope *scope; /* or NULL */
	uint32_t sample_hz;
	uint32_t max_threads;
	bool runs_for_long;
	bool is_trace;
	bool samples_tasks;

	struct probe *probe;
	struct probe_shared shared;
	struct python_probes *python_probes;
	struct py_binary_cache binaries;
	struct read_cache *read_cache; /* for whoever is reading a target's memory */
	struct notes *notes;

	/* On monotonic_ns(), but for the one in Unix time. */
	uint64_t start_ns;
	uint64_t window_start_ns;
	uint64_t window_start_unix_ns;
	uint64_t last_cut_ns;
	uint64_t last_look_ns;
	uint64_t next_tick_ns;
	uint64_t next_look_ns;
	uint64_t next_hurry_ns; /* for that look, even a long recording doesn't wait */
	bool is_hurried;	/* the look that is under way is such a one */
};

static inline void env_look_again_at(struct recording_env *env, uint64_t at_ns)
{
	env->next_look_ns = min_u64(env->next_look_ns, at_ns);
}

static inline void env_hurry_at(struct recording_env *env, uint64_t at_ns)
{
	env->next_hurry_ns = min_u64(env->next_hurry_ns, at_ns);
}

static inline uint64_t env_period_ns(const struct recording_env *env)
{
	return NS_PER_S / env->sample_hz;
}

/* Opens the first window, unless that has been done. */
static inline void env_start(struct recording_env *env)
{
	if (env->start_ns)
		return;
	env->start_ns = env->window_start_ns = env->last_cut_ns = monotonic_ns();
	env->window_start_unix_ns = unix_ns();
}
