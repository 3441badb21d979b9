/* A part of arch.h: what each system call does, as far as a thread's state goes. */
#pragma once

#include "time_kind.h"

#define ARCH_RESTART_SYSCALL __NR_restart_syscall

/* Newer than Debian 12's headers. */
#define ARCH_NR_FUTEX_WAIT 455

SHARED_INLINE bool arch_call_is_epoll(__s64 number)
{
	return number == __NR_epoll_wait || number == __NR_epoll_pwait ||
	       number == __NR_epoll_pwait2;
}

SHARED_INLINE bool arch_call_is_io_on_descriptor(__s64 number)
{
	switch (number) {
	case __NR_read:
	case __NR_write:
	case __NR_readv:
	case __NR_writev:
	case __NR_pread64:
	case __NR_pwrite64:
	case __NR_preadv:
	case __NR_pwritev:
	case __NR_preadv2:
	case __NR_pwritev2:
	case __NR_ioctl:
	case __NR_accept:
	case __NR_accept4:
	case __NR_connect:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
	case __NR_fsync:
	case __NR_fdatasync:
		return true;
	default:
		return false;
	}
}

SHARED_INLINE bool arch_call_is_io(__s64 number)
{
	switch (number) {
	case __NR_open:
	case __NR_openat:
	case __NR_openat2:
	case __NR_close:
	case __NR_sendfile:
	case __NR_splice:
	case __NR_tee:
	case __NR_vmsplice:
	case __NR_copy_file_range:
	case __NR_msgrcv:
	case __NR_msgsnd:
	case __NR_mq_timedreceive:
	case __NR_mq_timedsend:
	case __NR_io_getevents:
	case __NR_io_pgetevents:
	case __NR_io_uring_enter:
		return true;
	default:
		return arch_call_is_io_on_descriptor(number);
	}
}

/* Whether its first argument is the one descriptor that it waits for. */
SHARED_INLINE bool arch_call_has_descriptor(__s64 number)
{
	return arch_call_is_io_on_descriptor(number) || number == __NR_flock ||
	       number == __NR_fcntl;
}

SHARED_INLINE bool arch_call_polls_one(const struct blocking_call *call)
{
	return (call->number == __NR_poll || call->number == __NR_ppoll) &&
	       (__u32)call->args[1] == 1;
}

/* 0 unless it is a poll with a timeout. Where there is no such call, libc's poll() is a ppoll. */
SHARED_INLINE __u64 arch_poll_timeout_ns(const struct memory_reader *memory,
					 const struct blocking_call *call)
{
	__s32 timeout_ms = (__s32)call->args[2];
	struct {
		__u64 s, ns;
	} timeout;

	if (IS_ARM64 && call->number == __NR_ppoll &&
	    memory_read(memory, &timeout, sizeof(timeout), call->args[2]))
		return timeout.s * NS_PER_S + timeout.ns;
	return call->number == __NR_poll && timeout_ms > 0 ? timeout_ms * NS_PER_MS : 0;
}

/* Where there is no call for it, libc's pause() polls nothing, for ever. */
SHARED_INLINE bool arch_call_waits_for_signal(const struct blocking_call *call)
{
	return call->number == __NR_pause || call->number == __NR_rt_sigsuspend ||
	       (call->number == __NR_ppoll && !call->args[1] && !call->args[2]);
}

SHARED_INLINE bool arch_call_wakes_futex(const struct blocking_call *call)
{
	/* FUTEX_WAKE, FUTEX_WAKE_OP and FUTEX_WAKE_BITSET, without their flags. */
	const __u32 waking_operations = 1 << 1 | 1 << 5 | 1 << 10;

	return call->number == __NR_futex && waking_operations >> (call->args[1] & 31) & 1;
}

/* Every futex comes back as TIME_LOCK, and a call that isn't listed as TIME_NONE. */
SHARED_INLINE enum time_kind arch_classify_call(const struct blocking_call *call)
{
	if (arch_call_is_epoll(call->number))
		return TIME_EPOLL;
	switch (call->number) {
	case __NR_select:
	case __NR_pselect6:
		return (__u32)call->args[0] ? TIME_POLL : TIME_SLEEP;
	case __NR_poll:
	case __NR_ppoll:
		return (__u32)call->args[1] ? TIME_POLL : TIME_SLEEP;
	case __NR_futex:
	case __NR_futex_waitv:
	case ARCH_NR_FUTEX_WAIT:
	case __NR_semop:
	case __NR_semtimedop:
	case __NR_flock:
	case __NR_fcntl:
		return TIME_LOCK;
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
	case __NR_pause:
	case __NR_rt_sigsuspend:
	case __NR_rt_sigtimedwait:
		return TIME_SLEEP;
	case __NR_wait4:
	case __NR_waitid:
	case __NR_vfork:
	case __NR_clone:
	case __NR_clone3:
	case __NR_exit:
	case __NR_exit_group:
	case __NR_mmap:
	case __NR_munmap:
	case __NR_mprotect:
	case __NR_madvise:
	case __NR_brk:
		return TIME_OTHER;
	default:
		return arch_call_is_io(call->number) ? TIME_IO : TIME_NONE;
	}
}
