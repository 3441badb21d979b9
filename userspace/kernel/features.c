#include "kernel/features.h"

#include "kernel/internal.h"

#include <errno.h>
#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#define NOTHING (-1)

/* The linker defines it. */
extern const char __executable_start[];

static bool try_perf_events(struct probe *probe, struct failure *failure)
{
	int fd = probe_open_cpu_clock(-1, sched_getcpu(), 1);

	if (fd < 0)
		return probe_explain_perf_error(errno, failure);
	close(fd);
	return true;
}

bool features_perf_events_are_forbidden(void)
{
	int fd = probe_open_cpu_clock(-1, sched_getcpu(), 1);

	if (fd < 0)
		return errno == EACCES;
	close(fd);
	return false;
}

/* On pitviper's own entry point, which never runs again. */
static bool try_uprobes(struct probe *probe, struct failure *failure)
{
	size_t entry_off = getauxval(AT_ENTRY) - (uintptr_t)__executable_start;
	struct bpf_link *link = bpf_program__attach_uprobe(probe->bpf->progs.on_gc_done, false,
							   getpid(), "/proc/self/exe", entry_off);

	if (!link)
		return probe_explain_uprobe_error(errno, failure);
	bpf_link__destroy(link);
	return true;
}

static bool try_run_delay(struct probe *probe, struct failure *failure)
{
	return !probe->shared.control->lacks_run_delay ||
	       fail(failure,
		    "the delay between a wake-up and running will count as part of the wait. To "
		    "tell them apart, boot a kernel built with CONFIG_SCHED_INFO=y.");
}

static bool try_epoll_hooks(struct probe *probe, struct failure *failure)
{
	return probe_can_trace_epoll() ||
	       fail(failure,
		    "this kernel refuses fentry programs, so a stall rule has to hook every system "
		    "call on the host, which slows each a little. Nothing else needs them.");
}

static bool try_btf(struct probe *probe, struct failure *failure)
{
	return probe_check_btf(failure);
}

static bool try_task_iterator(struct probe *probe, struct failure *failure)
{
	return probe_adopt(probe, getpid(), NULL, false, failure);
}

void features_try(struct feature_trial trials[KERNEL_FEATURE_CNT])
{
	static const struct {
		bool (*try)(struct probe *probe, struct failure *failure);
		int needs;
	} steps[KERNEL_FEATURE_CNT] = {
		[FEATURE_BTF] = { try_btf, NOTHING },
		[FEATURE_BPF_PROGRAMS] = { probe_load, FEATURE_BTF },
		[FEATURE_PERF_EVENTS] = { try_perf_events, NOTHING },
		[FEATURE_SCHEDULER_EVENTS] = { probe_attach_scheduler, FEATURE_BPF_PROGRAMS },
		[FEATURE_TASK_ITERATOR] = { try_task_iterator, FEATURE_BPF_PROGRAMS },
		[FEATURE_RUN_DELAY] = { try_run_delay, FEATURE_TASK_ITERATOR },
		[FEATURE_UPROBES] = { try_uprobes, FEATURE_BPF_PROGRAMS },
		[FEATURE_EPOLL_HOOKS] = { try_epoll_hooks, FEATURE_BPF_PROGRAMS },
	};
	struct probe_options options = {
		.sample_hz = 1,
		.counter_capacity = 16,
		.slot_capacity = 16,
	};
	struct probe *probe = probe_new(&options);

	for (int i = 0; i < KERNEL_FEATURE_CNT; i++) {
		trials[i].was_tried = steps[i].needs == NOTHING || trials[steps[i].needs].works;
		trials[i].works = trials[i].was_tried && steps[i].try(probe, &trials[i].failure);
	}
	probe_close(probe);
}
