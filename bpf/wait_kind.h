/* Tells what a blocked thread waits for, from its system call. */
#pragma once

#include "arch.h"
#include "walk/runtime.h"

SHARED_INLINE bool is_inside_gil(const struct py_runtime *runtime, __u64 gil_addr, __u64 addr)
{
	/* The whole structure: waiters sleep on cond, a thread forced to yield on switch_cond. */
	return gil_addr && addr - gil_addr < (__u64)runtime->layout.gil_sz;
}

SHARED_INLINE bool waits_for_gil(const struct memory_reader *memory,
				 const struct py_runtime *runtime, const struct py_thread *thread,
				 __u64 futex_addr)
{
	const struct py_layout *layout = &runtime->layout;
	__u32 status;

	if (is_inside_gil(runtime, runtime->main_gil_addr, futex_addr) ||
	    is_inside_gil(runtime, thread->gil_addr, futex_addr))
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
