/* Finds out what the kernel and pitviper's privileges allow, by trying each thing. */
#pragma once

#include "util/failure.h"

enum kernel_feature {
	FEATURE_BTF,
	FEATURE_BPF_PROGRAMS,
	FEATURE_PERF_EVENTS,
	FEATURE_SCHEDULER_EVENTS,
	FEATURE_TASK_ITERATOR,
	FEATURE_RUN_DELAY,
	FEATURE_UPROBES,
	FEATURE_EPOLL_HOOKS,
	KERNEL_FEATURE_CNT,
};

struct feature_trial {
	bool was_tried; /* false where something that it needs is missing */
	bool works;
	struct failure failure;
};

/* For want of privileges: Debian's kernel can ask for more than CAP_PERFMON. */
bool features_perf_events_are_forbidden(void);
/* Only pitviper's own process is probed. */
void features_try(struct feature_trial trials[KERNEL_FEATURE_CNT]);
