/* The working memory of a walk over asyncio's tasks. */
#pragma once

#include "walk/heap.h"

#define KNOWN_TYPE_CNT 128
/* A chain of tasks that await one another is <truncated> after this many. */
#define TASK_CHAIN_MAX 64
/* Between a task and its awaiter, as with a gather in a shield. */
#define PASSING_FUTURES_MAX 8

struct known_type {
	__u64 tag;
	__u32 kind;
	__u32 c_future_sz;
};

struct py_kinds {
	struct py_heap heap;
	/* A type can be freed, so whoever keeps this for long changes the salt now and then. */
	__u64 salt;
	__u64 c_future_sz; /* known once py_kind_of() has met a C future or task */
	__u64 faulted;	   /* the name of a type was not in memory */
	struct known_type types[KNOWN_TYPE_CNT];
};

enum coroutine_state {
	COROUTINE_FOREIGN, /* not Python's own, such as Cython's or a wrapper: it has no frame */
	COROUTINE_NEW,
	COROUTINE_SUSPENDED,
	COROUTINE_RUNNING,
	COROUTINE_FINISHED,
	COROUTINE_CHANGED, /* while it was read */
};

/* A place in a coroutine's chain of awaits. */
struct py_chain {
	__u64 next_addr;  /* 0 at its end */
	__u64 frame_addr; /* that the last step came to, or 0 */
	__u64 state;	  /* an enum coroutine_state, of the chain so far */
};

/* What a thread's last task showed, kept from walk to walk. */
struct py_loop {
	__u64 addr;
	__u64 outermost_frame_addr; /* a stack with another one is a greenlet's */
	__u64 only_task_addr;	    /* 0 once a second task has been seen to run */
};

struct task_walk {
	/* Set by the caller, with the heap and the salt. */
	struct py_kinds kinds;
	__u64 running_tasks_addr; /* asyncio's dict of them, or 0 */
	__u64 own_pid;
	struct py_loop loop;

	/* Set by walk_link_stack(). */
	__u64 step_id; /* the same for as long as one step of a task lasts; 0 outside one */

	struct py_chain chain;
	__u64 thread_frame_cnt;
	__u64 own_frame_cnt;
	__u64 task_cnt;
	__u64 task_addrs[TASK_CHAIN_MAX];
	__u64 awaiter_is_in_body;
	__u64 future_cnt;
	__u64 future_addrs[PASSING_FUTURES_MAX];
};
