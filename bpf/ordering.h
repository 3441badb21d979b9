/*
 * The order in which other CPUs see accesses to the memory that BPF, the recorder and the hook
 * share.
 *
 * One rule covers nearly all of it. The writer fills in plain fields, and then sets an id, a count
 * or a flag with write_once(). The reader takes that with read_once(), and then reads the fields.
 * So write_once() is a release, and read_once() an acquire. x86-64 gives both to every access, and
 * only the compiler needs telling. arm64 gives neither.
 *
 * order_accesses() is for the rest, where a plain access must not come too early: after a sequence
 * count goes odd, before its reader looks at it again, or before a counter is changed.
 *
 * order_on_this_cpu() binds only the compiler. That is enough before a write_once(), and between a
 * thread and the BPF program that interrupts it.
 */
#pragma once

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define IS_ARM64 1
#else
#define IS_ARM64 0
#endif

#define order_on_this_cpu() __asm__ volatile("" ::: "memory")

#if !IS_ARM64

#define order_accesses() order_on_this_cpu()
#define read_once(place) (*(const volatile __typeof__(place) *)&(place))
#define write_once(place, value) (*(volatile __typeof__(place) *)&(place) = (value))

#else

#ifdef __bpf__
/*
 * BPF has no fence before Linux 6.15, but an atomic exchange is fully ordered. The word is on the
 * stack, where no other CPU contends for it.
 */
#define order_accesses()                                                                           \
	({                                                                                         \
		volatile unsigned long long fence_word = 0;                                        \
		__sync_lock_test_and_set(&fence_word, 0);                                          \
		order_on_this_cpu();                                                               \
	})
#define order_after_read() order_accesses()
#else
#define order_accesses() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define order_after_read() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#endif

#define read_once(place)                                                                           \
	({                                                                                         \
		__auto_type value_read = *(const volatile __typeof__(place) *)&(place);            \
		order_after_read();                                                                \
		value_read;                                                                        \
	})
#define write_once(place, value)                                                                   \
	({                                                                                         \
		__typeof__(place) value_to_write = (value);                                        \
		order_accesses();                                                                  \
		*(volatile __typeof__(place) *)&(place) = value_to_write;                          \
	})

#endif
