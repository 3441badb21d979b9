/* What keeps a recording from being whole: unreadable processes, and CPUs that go offline. */
#pragma once

#include "util/alloc.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define REFUSED_CPU_NOTE                                                                           \
	"A CPU has come online, and sampling it takes CAP_SYS_ADMIN, which the agent gave up "     \
	"after its start. Restart the agent."

struct process_tracker;

/* A Python that can't be read, or a process that can't be looked into. */
struct unread_process {
	pid_t pid;
	char *command;
	char *service; /* or NULL */
	char *reason;
};

struct recorder_health {
	uint32_t python_process_cnt;
	uint32_t offline_cpu_cnt;
	uint32_t refused_cpu_cnt; /* they have come online, and can't be sampled */
	uint64_t cpu_change_cnt;
	uint64_t kernel_memory_bytes;
	VEC(struct unread_process) unread; /* those that live */
};

void health_check(struct process_tracker *tracker, bool closes_window);
struct recorder_health health_report(const struct process_tracker *tracker);
