/*
 * Reaches into a process at the addresses that came with a hook's question.
 *
 * A question may be old, as when pitviper was stopped, and the process may have run another program
 * or reused those addresses since. So each access first checks that the hook's own mark is there.
 */
#pragma once

#include "hook/blocks.h"
#include "trace/hook_protocol.h"

/* Whether the hook still has that question open. */
bool hook_access_is_awaited(const struct question_record *record);
/* With ANSWER_NONE it only shows that the tracer is at work. Returns whether it was awaited. */
bool hook_access_answer(const struct question_record *record, struct hook_answer answer,
			const void *piece, size_t piece_sz);

struct mapped_block {
	struct block *block;
	/* As they were checked. The target can change the block's own. */
	enum block_kind kind;
	__u32 segment;
};

/* For ASK_TO_TAKE. */
bool hook_access_map_block(const struct question_record *record, struct mapped_block *out);
