/* What BPF tells of the signals that are sent to pitviper and to the command that it launched. */
#pragma once

#include "portable.h"

#define SIGNAL_NUMBER_MAX 64
/* In place of a sender's pid. A terminal's signals and a timer's are the kernel's. */
#define SENDER_IS_KERNEL 0
#define SENDER_IS_IN_OUTER_NAMESPACE (-1)

struct signal_sending {
	__u64 time_ns; /* 0 if there has been none */
	__s32 sender_pid;
	__u32 number;
};

struct signal_record {
	struct signal_sending to_pitviper;
	struct signal_sending previous_to_command; /* of the same signal */
};
