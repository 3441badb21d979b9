/* The working memory of a search for a stack's endpoint. */
#pragma once

#include "label_record.h"
#include "walk/heap.h"
#include "walk/phrase.h"

#define MARKED_FRAMES_MAX 32
/* The outermost of a suspended task. */
#define SEARCHED_TASK_FRAMES_MAX 64
#define KNOWN_MARK_BITS 13

/* What the functions that were seen in a process say of it. */
enum serving {
	SERVES_NOTHING,
	SERVES_IN_THREADS,
	SERVES_IN_TASKS,
};

/*
 * A mark is what a function's rule needs to know of it, or 0 if it has no rule. The first byte is
 * the rule's index plus one, and each of the others is the slot of a local.
 */
#define SLOT_HAS_CELL 0x80
#define SLOT_CNT 0x7f

struct marked_frame {
	__u64 addr;
	__u32 mark;
	__u32 frame_cnt; /* of a thread's stack, from its leaf up to this frame */
};

struct mark_search {
	__u32 rule;
	__u32 place; /* 0 until the rule's name and file have matched */
	__u64 code_addr;
	__u64 name_sz;
	__u64 name_words[PHRASE_MAX_BYTES / sizeof(__u64)];
	__u64 mark;
};

/* Where the rules have got to. */
struct rule_run {
	__u64 left_cnt; /* of marked frames, with the present one */
	__u64 place;	/* in its rule */
	__u64 local_cnt;
	__u64 start_addr;
	__u64 value_addr;
	__u64 is_next_void;
	struct py_entries entries;
};

struct endpoint_walk {
	__u64 serving; /* set by the caller, and raised by the search */

	/* The results, beside the labels' endpoint. */
	__u64 text_addrs[ENDPOINT_TEXT_CNT];
	__u64 work_future_addr;
	__u64 work_frame_cnt;

	__u64 text_cnt;
	__u64 continues;
	__u64 is_broken; /* something changed or was too large, so there is no endpoint */
	__u64 flags;	 /* of all the marked frames' rules */
	__u64 marked_cnt;
	struct marked_frame marked[MARKED_FRAMES_MAX]; /* innermost first */
	__u64 task_frame_cnt;
	__u64 task_frame_addrs[SEARCHED_TASK_FRAMES_MAX];
	struct mark_search search;
	struct rule_run run;
};
