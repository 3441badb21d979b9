/* A profile in pprof's format, gzipped. It has both clocks; the view's is the default. */
#pragma once

#include "analysis/view.h"

#include <stdio.h>

void pprof_write(FILE *out, const struct profile *profile, const struct view *view);

#define PPROF_OTHER_ENDPOINTS UINT32_MAX

struct pprof_stack {
	struct pprof_stack_key {
		uint32_t node;
		uint32_t state;
		uint32_t endpoint; /* a string */
	} key;
	uint64_t time_ns; /* or bytes */
};

enum pprof_part_kind {
	PPROF_CPU,
	PPROF_WALL,
	PPROF_LIVE_BYTES,
	PPROF_ALLOCATED_BYTES,
	PPROF_PART_KIND_CNT,
};

/* For a server: one value, and no labels but the state and the endpoint. */
struct pprof_part {
	enum pprof_part_kind kind;
	uint64_t start_unix_ns;
	const struct pprof_stack *stacks;
	size_t stack_cnt;
};

struct pprof_limits {
	size_t max_bytes; /* before compression; it must have room for the deepest stack */
	size_t max_sample_cnt;
	size_t max_depth;      /* a deeper stack keeps its leaf end, under <truncated> */
	size_t max_name_bytes; /* a longer name or path keeps its end */
};

/* Writes the first stacks, as many as fit and at least one. Returns how many. */
size_t pprof_write_part(FILE *out, const struct profile *profile, const struct pprof_part *part,
			const struct pprof_limits *limits);
