/*
 * The start or the end of a request, on its way from the hook through BPF to the recorder.
 *
 * hook/python/request_marks.py repeats the enums' values. Nothing from the hook is trusted.
 */
#pragma once

#include "walk/records.h"

#define TRACE_ID_CHARS 32

enum mark_kind {
	MARK_HOOK_IS_IN,
	MARK_REQUEST_BEGINS,
	MARK_REQUEST_MOVES_TO_TASK,
	MARK_REQUEST_ENDS,
};

/* The argument of the hook's probe, pitviper:request. A request is known by its object. */
struct request_mark {
	__u16 kind;
	__u16 shares_thread; /* it is a task or a greenlet, or has gone on in one */
	__u32 endpoint_kind; /* this and the texts only at its end */
	__u64 request_addr;
	__u64 variable_addr; /* the context variable that has the current request */
	__u64 variable_hash;
	__u64 text_addr; /* UTF-8: a method, which may be empty, a space, and a route or a name */
	__u64 text_sz;
	char trace_id[TRACE_ID_CHARS]; /* zeros for none */
};

/* Cut to the size of its text. */
struct request_record {
	__u32 type;
	__u32 text_sz;
	__u64 at_ns;
	__u64 lost_cnt; /* of all marks so far */
	__u64 thread_id;
	__u64 image_id;
	struct request_mark mark;
	char text[NAME_MAX_BYTES];
};

/* In a process's slot. A forked child has the same. */
struct process_marks {
	__u64 image_id; /* written last: the hook is in while this is the process's */
	__u64 variable_addr;
	__u64 variable_hash;
};

/* Tells a request's entries in the history from those of others at the same time. Never 0. */
SHARED_INLINE __u32 request_tag(__u64 image_id, __u64 request_addr)
{
	return hash_pair(image_id, request_addr) | 1;
}
