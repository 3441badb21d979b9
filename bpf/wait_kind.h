/* Tells what a blocked thread waits for, from its system call. */
#pragma once

#include "arch.h"
#include "walk/runtime.h"

SHARED_INLINE bool is_inside_gil(const struct py_runtime *runtime, __u64 gil_addr, __u64 addr)
{
	/* The whole structure: waiters sleep on cond, a thread forced to yield on switch_cond. */
	return gil_addr && addr - gil_addr < (__u64)runtime->layout.gil_sz;
}

/* The GIL's two condition variables follow its count of switches, with a mutex between them. */
#define MUSL_COND_SZ 48
#define MUSL_MUTEX_SZ 40
#define MUSL_COND_NEWEST_WAITER_OFF 8
#define MUSL_WAITER_FUTEX_OFF 20
/* BPF sees a thread just as it has joined the list. The recorder may find it behind all others. */
#define NEWER_WAITERS_MAX(memory) ((memory) ? 65536 : 8)

/*
 * On musl a waiter sleeps on a word in its own stack. That is part of a node in the condition
 * variable's list, and a node begins with a pointer to the next newer one.
 */
SHARED_INLINE bool is_in_musl_gil_list(const struct memory_reader *memory,
				       const struct py_runtime *runtime, __u64 gil_addr,
				       __u64 futex_addr)
{
	__u64 list_addr = gil_addr + runtime->layout.gil_switch_cnt + sizeof(__u64) +
			  MUSL_COND_NEWEST_WAITER_OFF;
	__u64 node_addr = futex_addr - MUSL_WAITER_FUTEX_OFF, taker_addr, yielder_addr;

	if (!runtime->uses_musl || node_addr % sizeof(__u64) ||
	    !read_pointer(memory, &taker_addr, list_addr) ||
	    !read_pointer(memory, &yielder_addr, list_addr + MUSL_COND_SZ + MUSL_MUTEX_SZ))
		return false;
	for (int step = 0; node_addr && step < NEWER_WAITERS_MAX(memory); step++) {
		if (node_addr == taker_addr || node_addr == yielder_addr)
			return true;
		if (!read_pointer(memory, &node_addr, node_addr))
			break;
	}
	return false;
}

SHARED_INLINE bool waits_for_gil(const struct memory_reader *memory,
				 const struct py_runtime *runtime, const struct py_thread *thread,
				 __u64 futex_addr)
{
	const struct py_layout *layout = &runtime->layout;
	__u32 status;

	if (is_inside_gil(runtime, runtime->main_gil_addr, futex_addr) ||
	    is_inside_gil(runtime, thread->gil_addr, futex_addr) ||
	    is_in_musl_gil_list(memory, runtime, thread->gil_addr ?: runtime->main_gil_addr,
				futex_addr))
		return true;
	/* A stop-the-world pause parks a thread on a semaphore of its own, so ask its state. */
	return layout->suspended_statuses && thread->state_addr &&
	       memory_read(memory, &status, sizeof(status),
			   thread->state_addr + layout->thread_status) &&
	       status < 32 && (layout->suspended_statuses >> status & 1);
}

SHARED_INLINE enum time_kind classify_wait(const struct memory_reader *memory,
					   const struct py_runtime *runtime,
					   const struct py_thread *thread,
					   const struct blocking_call *call, bool uninterruptible)
{
	enum time_kind kind = arch_classify_call(call);

	/* Outside a system call it is a page fault; inside another, a file system. */
	if (kind == TIME_NONE)
		return uninterruptible ? TIME_IO : TIME_OTHER;
	if (kind == TIME_LOCK && waits_for_gil(memory, runtime, thread, call->args[0]))
		return TIME_GIL;
	return kind;
}

SHARED_INLINE bool wait_may_have_peer(enum time_kind kind)
{
	return kind == TIME_IO || kind == TIME_POLL || kind == TIME_LOCK;
}

/* The descriptor that a call waits for, or -1. A socket with a timeout is polled first. */
SHARED_INLINE __s32 waited_descriptor(const struct memory_reader *memory,
				      const struct blocking_call *call)
{
	__s32 fd;

	if (arch_call_has_descriptor(call->number))
		return (__s32)call->args[0];
	return arch_call_polls_one(call) && memory_read(memory, &fd, sizeof(fd), call->args[0])
		       ? fd
		       : -1;
}
