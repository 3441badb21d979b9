/* Everything that depends on the CPU architecture. This is x86-64. */
#pragma once

#include "portable.h"
#include "time_kind.h"

#include <asm/unistd_64.h>

#define ARCH_NAME "x86-64"
#define ARCH_ELF_MACHINE 62	      /* EM_X86_64 */
#define ARCH_AUDIT_NUMBER 0xc000003eU /* AUDIT_ARCH_X86_64 */
#define ARCH_PAGE_SZ 4096ULL
#define ARCH_SYSCALL_PREFIX "__x64_sys_"

/* Where a pthread_t keeps the kernel's thread id: glibc, then musl. */
#define ARCH_PTHREAD_TID_OFFSETS 0x2d0, 0x30

/* x86 keeps stores in order with stores and loads with loads, so only the compiler needs a fence.
 */
#define arch_order_accesses() __asm__ volatile("" ::: "memory")

/* The system call that a thread is blocked in. */
struct blocking_call {
	__s64 number; /* negative outside a system call */
	__u64 args[3];
};

/* What unwinding needs: the registers that a call preserves, and two that stack probes use. */
enum {
	ARCH_SP,
	ARCH_PC,
	ARCH_REGISTER_CNT = 10
};

struct user_registers {
	__u64 values[ARCH_REGISTER_CNT];
};

/* Those in that order, by DWARF's numbers. */
#define ARCH_DWARF_NUMBERS 7, 16, 6, 3, 12, 13, 14, 15, 10, 11
#define ARCH_DWARF_FP 6
#define ARCH_DWARF_SP 7
#define ARCH_DWARF_PC 16
#define ARCH_DWARF_REGISTER_CNT 17
#define ARCH_DWARF_PRESERVED_MASK 0x1f0c8U
#define ARCH_ENTRY_CFA_OFF 8
/* That of -X perf has a word that may be the frame pointer, and then the return address. */
#define ARCH_TRAMPOLINE_FRAME_SZ 16

#ifdef __bpf__
SHARED_INLINE void arch_user_registers(struct task_struct *task, struct user_registers *out)
{
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);

	*out = (struct user_registers){ { regs->sp, regs->ip, regs->bp, regs->bx, regs->r12,
					  regs->r13, regs->r14, regs->r15, regs->r10, regs->r11 } };
}

SHARED_INLINE __u64 arch_user_stack_pointer(struct task_struct *task)
{
	return ((const struct pt_regs *)bpf_task_pt_regs(task))->sp;
}

SHARED_INLINE __u64 arch_user_program_counter(struct task_struct *task)
{
	return ((const struct pt_regs *)bpf_task_pt_regs(task))->ip;
}

/* glibc's dynamic linker, and nobody else, still passes this flag. */
SHARED_INLINE bool arch_is_mapping_library(struct task_struct *task)
{
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);

	return regs->orig_ax == __NR_mmap && regs->r10 & MAP_DENYWRITE;
}

SHARED_INLINE __u64 arch_thread_pointer(const struct task_struct *task)
{
	return task->thread.fsbase;
}

/* TIF_NOTSC, by which rdtsc faults. Linux 6.18 moved it. */
SHARED_INLINE bool arch_lacks_ticks(const struct task_struct *task, __u32 kernel_version)
{
	return task->thread_info.flags >> (kernel_version >= KERNEL_VERSION(6, 18, 0) ? 21 : 16) &
	       1;
}

/* For a perf event's context, which begins with the registers that it interrupted. */
SHARED_INLINE bool arch_sampled_user_code(const void *context)
{
	return (long)((const struct pt_regs *)context)->ip >= 0;
}

/* A timer that expired in a probe's trap interrupts up to a few instructions after it. */
#define ARCH_PROBE_SKID_BYTES 16

/* Whether a task is in the trap of the probe at this address, or has just left it. */
SHARED_INLINE bool arch_is_at_probe(struct task_struct *task, __u64 probe_addr)
{
	return ((const struct pt_regs *)bpf_task_pt_regs(task))->ip - probe_addr <=
	       ARCH_PROBE_SKID_BYTES;
}

SHARED_INLINE __u64 arch_probe_addr(const struct pt_regs *regs)
{
	return regs->ip;
}

SHARED_INLINE void arch_blocking_call(struct task_struct *task, struct blocking_call *out)
{
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);

	out->number = regs->orig_ax;
	out->args[0] = regs->di;
	out->args[1] = regs->si;
	out->args[2] = regs->dx;
}
#else
/* The kernel's name for the counter below. Where it keeps time by it, all CPUs agree on it. */
#define ARCH_TICKS_CLOCK_SOURCE "tsc"

/* The words of struct pt_regs, as a USDT note names them in full and by their lower half. */
#define ARCH_SAVED_REGISTER_NAMES                                                                  \
	{ "%r15", "%r15d" }, { "%r14", "%r14d" }, { "%r13", "%r13d" }, { "%r12", "%r12d" },        \
		{ "%rbp", "%ebp" }, { "%rbx", "%ebx" }, { "%r11", "%r11d" }, { "%r10", "%r10d" },  \
		{ "%r9", "%r9d" }, { "%r8", "%r8d" }, { "%rax", "%eax" }, { "%rcx", "%ecx" },      \
		{ "%rdx", "%edx" }, { "%rsi", "%esi" },                                            \
		{ "%rdi", "%edi" }, [19] = { "%rsp", "%esp" }

/* A USDT probe's site is a nop of 1, 5 or 10 bytes. */
SHARED_INLINE bool arch_may_begin_nop(__u8 byte)
{
	return byte == 0x90 || byte == 0x0f || byte == 0x66;
}

SHARED_INLINE __u64 arch_ticks(void)
{
	return __builtin_ia32_rdtsc();
}
#endif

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

/* 0 unless it is the system call behind libc's poll(), with a timeout. */
SHARED_INLINE __u64 arch_poll_timeout_ns(const struct blocking_call *call)
{
	__s32 timeout_ms = (__s32)call->args[2];

	return call->number == __NR_poll && timeout_ms > 0 ? timeout_ms * NS_PER_MS : 0;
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
