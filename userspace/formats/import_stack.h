/* The distinct stacks of a collapsed file. Each is parsed once, however often it comes. */
#pragma once

#include "formats/import_thread.h"
#include "util/failure.h"

/* Wide enough to stand for a text, which then need not be kept. */
struct text_hash {
	uint64_t halves[2];
};

struct imported_stack {
	struct text_hash key;
	uint32_t thread;
	uint32_t node;
	uint8_t dialect;
	uint8_t state;		/* as far as the frames tell */
	uint8_t selector_state; /* that of a wait in the selector at its leaf; else STATE_CPU */
	bool is_invalid;
	/* The caller's to add to, in the file's unit. */
	uint64_t value;
	uint64_t off_cpu_value; /* the part that the file flags so */
	uint64_t sample_cnt;
};

struct imported_stacks {
	struct profile *profile;
	struct table stacks;
	struct table frames;
	uint64_t parsed_frame_cnt; /* in all the distinct stacks */
};

void imported_stacks_init(struct imported_stacks *stacks, struct profile *profile);
void imported_stacks_free(struct imported_stacks *stacks);
/* Valid until the next call. Returns NULL past a limit, with a failure that follows "line N". */
struct imported_stack *imported_stacks_add(struct imported_stacks *stacks, const char *text,
					   struct failure *failure);
