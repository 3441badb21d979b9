/* A part of arch.h. */
#pragma once

#include <asm/unistd_64.h>

#define ARCH_NAME "x86-64"
#define ARCH_ELF_MACHINE 62	      /* EM_X86_64 */
#define ARCH_AUDIT_NUMBER 0xc000003eU /* AUDIT_ARCH_X86_64 */
#define ARCH_MAX_PAGE_SZ 4096ULL
#define ARCH_SYSCALL_PREFIX "__x64_sys_"
/* Its locks have the same size as glibc's, so one set of layouts serves both. */
#define ARCH_READS_MUSL true

/* Where a pthread_t keeps the kernel's thread id. */
#define ARCH_GLIBC_TID_OFF 0x2d0
/* A pthread_t is the thread pointer itself. */
#define ARCH_IDENT_GAP_MAX_BYTES 0

/* Those of struct user_registers, by DWARF's numbers. Stack probes use the last two. */
#define ARCH_DWARF_NUMBERS 7, 16, 6, 3, 12, 13, 14, 15, 10, 11
#define ARCH_DWARF_FP 6
#define ARCH_DWARF_SP 7
#define ARCH_DWARF_PC 16
#define ARCH_DWARF_RETURN_ADDR 16
#define ARCH_DWARF_REGISTER_CNT 17
#define ARCH_DWARF_PRESERVED_MASK 0x1f0c8ULL
#define ARCH_ENTRY_CFA_OFF 8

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

SHARED_INLINE __u64 arch_fourth_call_argument(struct task_struct *task)
{
	return ((const struct pt_regs *)bpf_task_pt_regs(task))->r10;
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

/* A USDT probe's site is a nop of 1, 5 or 10 bytes. */
SHARED_INLINE bool arch_may_begin_nop(__u8 byte)
{
	return byte == 0x90 || byte == 0x0f || byte == 0x66;
}

SHARED_INLINE __u64 arch_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

SHARED_INLINE __u64 arch_plain_return_addr(__u64 saved_addr)
{
	return saved_addr;
}
#endif
