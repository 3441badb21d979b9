/* The start of a collapsed stack, which names its thread and so tells who wrote it. */
#pragma once

#include "portable.h"
#include "profile/profile.h"

enum dialect {
	DIALECT_PLAIN,	 /* names no thread */
	DIALECT_SAMPLER, /* CPython 3.15's, and pitviper's own */
	DIALECT_PY_SPY,
	DIALECT_AUSTIN,
	DIALECT_CNT,
};

struct imported_thread {
	uint32_t thread;
	enum dialect dialect;
	const char *frames; /* the rest of the stack */
};

/* For a format that names its threads. `id` tells those of one name apart, and 0 is no pid. */
uint32_t import_named_thread(struct profile *profile, uint64_t pid, uint64_t id, const char *name);
struct imported_thread import_thread(struct profile *profile, const char *stack);
