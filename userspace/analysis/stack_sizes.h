/* How large a profile is when each stack is spelled out, where its tree has each frame once. */
#pragma once

#include "profile/profile.h"

struct stack_sizes {
	uint64_t stack_cnt;
	uint64_t frame_cnt;
};

/* Of its samples, or of its timeline's segments. */
struct stack_sizes stack_sizes_of(const struct profile *profile, bool of_timeline);
