/* Where a USDT probe's argument is at one site. It reaches BPF as the attachment's cookie. */
#pragma once

#include "portable.h"

enum argument_place {
	ARGUMENT_UNKNOWN,
	ARGUMENT_CONSTANT,
	ARGUMENT_IN_REGISTER,
	ARGUMENT_IN_MEMORY, /* at the register's value plus the number */
};

union probe_argument {
	__u64 cookie;
	struct {
		__s32 number;
		__u16 register_off; /* in struct pt_regs */
		__u16 place;
	};
};

#ifdef __bpf__
/* The argument's low byte, which is the same whatever its size, or -1. */
SHARED_INLINE int read_small_argument(struct pt_regs *regs)
{
	union probe_argument argument = { bpf_get_attach_cookie(regs) };
	__u64 value = 0;
	__u8 byte;

	if (argument.place == ARGUMENT_CONSTANT)
		return (__u8)argument.number;
	if (argument.place == ARGUMENT_UNKNOWN ||
	    bpf_probe_read_kernel(&value, sizeof(value), (char *)regs + argument.register_off))
		return -1;
	if (argument.place == ARGUMENT_IN_REGISTER)
		return (__u8)value;
	return memory_read(NULL, &byte, sizeof(byte), value + argument.number) ? byte : -1;
}
#endif
