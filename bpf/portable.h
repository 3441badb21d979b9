/*
 * What lets one source compile for both BPF and userspace: a read primitive, a bounded loop, and
 * field access that the verifier can follow.
 */
#pragma once

#include "ordering.h"

#include <linux/types.h>
#include <stdbool.h>

/* Reads a target's memory in userspace. BPF reads the current process and passes NULL. */
struct memory_reader {
	bool (*read)(const struct memory_reader *self, void *out, __u64 size, __u64 addr);
};

#ifdef __bpf__

#include "vmlinux.h"
#include <bpf/bpf_helpers.h>

#define SHARED_INLINE static __always_inline
/* A global function is verified once per program, not once per call site and path. */
#define SHARED_ROUTINE __noinline

SHARED_INLINE bool memory_read(const struct memory_reader *memory, void *out, __u64 size,
			       __u64 addr)
{
	return bpf_probe_read_user(out, size, (const void *)addr) == 0;
}

#define repeat(limit, step, context) bpf_loop(limit, step, context, 0)

/* Stops clang from dropping a bound that it can prove and the verifier can't. */
#define keep_bound(value) asm volatile("" : "+r"(value))

SHARED_INLINE __u64 load_u64(const __u8 *bytes)
{
	return *(const __u64 *)bytes;
}

SHARED_INLINE __u32 load_u32(const __u8 *bytes)
{
	return *(const __u32 *)bytes;
}

#else

#include <stddef.h>
#include <string.h>

#define SHARED_INLINE static inline
#define SHARED_ROUTINE static inline

SHARED_INLINE bool memory_read(const struct memory_reader *memory, void *out, __u64 size,
			       __u64 addr)
{
	return memory->read(memory, out, size, addr);
}

SHARED_INLINE void repeat(__u32 limit, long (*step)(__u32 index, void *context), void *context)
{
	for (__u32 index = 0; index < limit && !step(index, context); index++)
		continue;
}

#define keep_bound(value) ((void)0)

SHARED_INLINE __u64 load_u64(const __u8 *bytes)
{
	__u64 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

SHARED_INLINE __u32 load_u32(const __u8 *bytes)
{
	__u32 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

#endif

/* What a step of repeat() returns. */
enum {
	REPEAT_CONTINUE,
	REPEAT_STOP
};

SHARED_INLINE __u64 min_u64(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

SHARED_INLINE __u64 max_u64(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

/* a - b, or 0 where that would be negative. */
SHARED_INLINE __u64 excess_u64(__u64 a, __u64 b)
{
	return a > b ? a - b : 0;
}

/* min_u64() in the form that gives the verifier a bound. */
SHARED_INLINE __u64 bounded(__u64 value, __u64 limit)
{
	keep_bound(value);
	if (value > limit)
		value = limit;
	keep_bound(value);
	return value;
}

/* It depends only on hash ^ word, so `hash` must be 0 or a hash already. */
SHARED_INLINE __u64 hash_step(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	hash ^= hash >> 32;
	hash *= 0xd6e8feb86659fd93ULL;
	return hash ^ (hash >> 29);
}

SHARED_INLINE __u64 hash_pair(__u64 first, __u64 second)
{
	return hash_step(hash_step(0, first), second);
}

/* With --memory: the mean of the exponential gaps between sampled bytes. */
#define MEMORY_GAP_BYTES (512 << 10)

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
