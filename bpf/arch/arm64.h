/* A part of arch.h. */
#pragma once

#include <asm/unistd.h>

/* Calls that arm64 never had. No thread is ever seen in these numbers. */
#define __NR_epoll_wait (-2)
#define __NR_open (-3)
#define __NR_pause (-4)
#define __NR_poll (-5)
#define __NR_select (-6)
#define __NR_vfork (-7)

#define ARCH_NAME "arm64"
#define ARCH_ELF_MACHINE 183	      /* EM_AARCH64 */
#define ARCH_AUDIT_NUMBER 0xc00000b7U /* AUDIT_ARCH_AARCH64 */
#define ARCH_MAX_PAGE_SZ 65536ULL
#define ARCH_SYSCALL_PREFIX "__arm64_sys_"
/* Its mutex is smaller than glibc's, and arch_thread_pointer() relies on glibc. */
#define ARCH_READS_MUSL false

/* Where a pthread_t keeps the kernel's thread id. */
#define ARCH_GLIBC_TID_OFF 0xd0
/*
 * A pthread_t points to a descriptor that ends at the thread pointer. Its size varies around 0x740
 * with glibc's release. Another thread's is further off, beyond that thread's own data.
 */
#define ARCH_IDENT_GAP_MAX_BYTES 0x900

/* Those of struct user_registers, by DWARF's numbers. Stack probes use the last four. */
#define ARCH_DWARF_NUMBERS 31, 32, 29, 30, 19, 20, 9, 11, 12, 15
#define ARCH_DWARF_FP 29
#define ARCH_DWARF_SP 31
#define ARCH_DWARF_PC 32
#define ARCH_DWARF_RETURN_ADDR 30
#define ARCH_DWARF_REGISTER_CNT 33
#define ARCH_DWARF_PRESERVED_MASK 0x1a0180000ULL
#define ARCH_ENTRY_CFA_OFF 0

#ifdef __bpf__
SHARED_INLINE void arch_user_registers(struct task_struct *task, struct user_registers *out)
{
	const struct pt_regs *saved = (const struct pt_regs *)bpf_task_pt_regs(task);

	*out = (struct user_registers){ { saved->sp, saved->pc, saved->regs[29], saved->regs[30],
					  saved->regs[19], saved->regs[20], saved->regs[9],
					  saved->regs[11], saved->regs[12], saved->regs[15] } };
}

SHARED_INLINE __u64 arch_user_stack_pointer(struct task_struct *task)
{
	return ((const struct pt_regs *)bpf_task_pt_regs(task))->sp;
}

SHARED_INLINE __u64 arch_user_program_counter(struct task_struct *task)
{
	return ((const struct pt_regs *)bpf_task_pt_regs(task))->pc;
}

SHARED_INLINE __u64 arch_fourth_call_argument(struct task_struct *task)
{
	return ((const struct pt_regs *)bpf_task_pt_regs(task))->regs[3];
}

/*
 * A program sets the real one without the kernel, whose copy is stale from an exec until the next
 * context switch. The word that glibc asks the kernel to clear at the thread's exit is in the same
 * descriptor, and is known at once.
 */
SHARED_INLINE __u64 arch_thread_pointer(const struct task_struct *task)
{
	__u64 addr = 0;

	/* As a number: the verifier allows no arithmetic on what it knows for a pointer. */
	bpf_probe_read_kernel(&addr, sizeof(addr), &task->clear_child_tid);
	return (addr ?: task->thread.uw.tp_value) & ~15ULL;
}

/* TIF_TSC_SIGSEGV, by which reading the counter faults. The bit was unused before Linux 6.12. */
SHARED_INLINE bool arch_lacks_ticks(const struct task_struct *task, __u32 kernel_version)
{
	return task->thread_info.flags >> 30 & 1;
}

/* For a perf event's context, which begins with the registers that it interrupted. */
SHARED_INLINE bool arch_sampled_user_code(const void *context)
{
	return (long)((const struct pt_regs *)context)->pc >= 0;
}

/* A timer that expired in a probe's trap interrupts up to a few instructions after it. */
#define ARCH_PROBE_SKID_BYTES 16

/* Whether a task is in the trap of the probe at this address, or has just left it. */
SHARED_INLINE bool arch_is_at_probe(struct task_struct *task, __u64 probe_addr)
{
	return arch_user_program_counter(task) - probe_addr <= ARCH_PROBE_SKID_BYTES;
}

SHARED_INLINE __u64 arch_probe_addr(const struct pt_regs *saved)
{
	return saved->pc;
}

SHARED_INLINE void arch_blocking_call(struct task_struct *task, struct blocking_call *out)
{
	const struct pt_regs *saved = (const struct pt_regs *)bpf_task_pt_regs(task);

	out->number = saved->syscallno;
	out->args[0] = saved->orig_x0;
	out->args[1] = saved->regs[1];
	out->args[2] = saved->regs[2];
}
#else
/* The kernel's name for the counter below. Where it keeps time by it, all CPUs agree on it. */
#define ARCH_TICKS_CLOCK_SOURCE "arch_sys_counter"

/* A USDT probe's site is the nop 0xd503201f. */
SHARED_INLINE bool arch_may_begin_nop(__u8 byte)
{
	return byte == 0x1f;
}

SHARED_INLINE __u64 arch_ticks(void)
{
	__u64 ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

/* Without the bits of pointer authentication. The hint is xpaclri, which older CPUs ignore. */
SHARED_INLINE __u64 arch_plain_return_addr(__u64 saved_addr)
{
	register __u64 addr __asm__("x30") = saved_addr;

	__asm__("hint 7" : "+r"(addr));
	return addr;
}
#endif
