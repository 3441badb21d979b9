/* The distinct stacks of an imported file. Each is parsed once, however often it comes. */
#pragma once

#include "formats/import_frame.h"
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
	uint8_t leaf_role;	/* of its last Python frame */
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
/* For a format that lists frames: puts one under a stack, which starts as zeros and a thread. */
void imported_stack_extend(struct profile *profile, struct imported_stack *stack,
			   struct imported_frame frame);
/* Returns the entry for such a stack, which is valid until the next call. */
struct imported_stack *imported_stacks_intern(struct imported_stacks *stacks,
					      struct imported_stack stack);
/* Valid until the next call. Returns NULL past a limit, with a failure that follows "line N". */
struct imported_stack *imported_stacks_add(struct imported_stacks *stacks, const char *text,
					   struct failure *failure);
