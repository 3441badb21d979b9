/* What a program inherits beside its environment, and what pitviper and sudo change of that. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

struct inheritance {
	sigset_t blocked_signals;
	sigset_t ignored_signals;
	struct rlimit limits[RLIM_NLIMITS];
	mode_t umask;
};

/* Call it at the start, before pitviper changes any of its own. */
void inheritance_remember_own(void);
struct inheritance inheritance_own(void);

/* These leave what they can't read as it is. */
void inheritance_copy_limits_and_umask(struct inheritance *inheritance, pid_t pid);
void inheritance_copy_signal_mask(struct inheritance *inheritance, pid_t pid);

/* For a child, while it has root's rights, so that inheritance_apply() will not need them. */
void inheritance_raise_hard_limits(const struct inheritance *inheritance);
/* For a child, just before its exec. */
void inheritance_apply(const struct inheritance *inheritance);
/*
 * For a child: copies another process's descriptors above 2 to the same numbers, in place of
 * pitviper's own. Only *own_fd is kept, which moves. Sets errno when it fails.
 */
bool inheritance_take_descriptors(pid_t pid, int *own_fd);
