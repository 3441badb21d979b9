/*
 * empty_hooks timer HZ, or empty_hooks scheduler: attaches BPF programs that do nothing where
 * pitviper has its own, says so, and stays until its input ends. They are the floor of its cost.
 */
#include "kernel/internal.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>

static int load_empty(enum bpf_prog_type type)
{
	static const struct bpf_insn return_zero[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
						       { BPF_JMP | BPF_EXIT } };

	return bpf_prog_load(type, NULL, "GPL", return_zero, ARRAY_LEN(return_zero), NULL);
}

static bool attach_to_timers(uint32_t sample_hz)
{
	int program_fd = load_empty(BPF_PROG_TYPE_PERF_EVENT);

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd = probe_open_cpu_clock(-1, cpu, sample_hz);

		if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) ||
		    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
			return false;
	}
	return true;
}

static bool attach_to_scheduler(void)
{
	static const char *const tracepoints[] = { "sched_switch", "sched_waking",
						   "sched_exit_tp" };
	int program_fd = load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT);

	for (size_t i = 0; i < ARRAY_LEN(tracepoints); i++) {
		if (bpf_raw_tracepoint_open(tracepoints[i], program_fd) < 0)
			return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	if (!(argc == 3 ? attach_to_timers(strtol(argv[2], NULL, 10)) : attach_to_scheduler())) {
		perror("can't attach");
		return 1;
	}
	puts("{}");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return 0;
}
