/* Loads what the flight recorder and its triggers need. */
#include "kernel/internal.h"

#include "arch.h"

#include <errno.h>
#include <unistd.h>

static bool watches_stalls(const struct probe *probe)
{
	return probe->options.flight.limit_ns[EPISODE_STALL];
}

/* A kernel may lack the function tracer, or forbid it. One refused program fails a whole load. */
bool probe_can_trace_epoll(void)
{
	static const struct bpf_insn return_zero[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
						       { BPF_JMP | BPF_EXIT } };

	if (getenv("PITVIPER_NO_FENTRY"))
		return false;

	int id = libbpf_find_vmlinux_btf_id(ARCH_SYSCALL_PREFIX "epoll_pwait2", BPF_TRACE_FENTRY);
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
		    .attach_btf_id = id);
	int program_fd = id < 0 ? -1
				: bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", return_zero,
						ARRAY_LEN(return_zero), &options);
	int link_fd = program_fd < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program_fd);

	if (link_fd >= 0)
		close(link_fd);
	if (program_fd >= 0)
		close(program_fd);
	return link_fd >= 0;
}

void probe_prepare_flight(struct probe *probe)
{
	struct pitviper_bpf *bpf = probe->bpf;
	bool traces_epoll = watches_stalls(probe) && probe_can_trace_epoll();

	bpf_map__set_max_entries(bpf->maps.history,
				 max_u64(probe->options.flight.history_capacity, 1));
	bpf_program__set_autoload(bpf->progs.on_signal, probe->options.watches_signals);
	bpf_program__set_autoload(bpf->progs.on_system_call,
				  watches_stalls(probe) && !traces_epoll);
	bpf_program__set_autoload(bpf->progs.on_epoll_wait, traces_epoll);
	bpf_program__set_autoload(bpf->progs.on_epoll_pwait, traces_epoll);
	bpf_program__set_autoload(bpf->progs.on_epoll_pwait2, traces_epoll);
}

bool probe_attach_triggers(struct probe *probe, struct failure *failure)
{
	const struct pitviper_bpf *bpf = probe->bpf;
	const struct bpf_program *programs[] = { bpf->progs.on_signal, bpf->progs.on_system_call,
						 bpf->progs.on_epoll_wait,
						 bpf->progs.on_epoll_pwait,
						 bpf->progs.on_epoll_pwait2 };

	for (size_t i = 0; i < ARRAY_LEN(programs); i++) {
		if (bpf_program__autoload(programs[i]) && !probe_attach_program(probe, programs[i]))
			return probe_explain_load_error(errno, failure);
	}
	return true;
}

bool probe_watches_all_calls(const struct probe *probe)
{
	return bpf_program__autoload(probe->bpf->progs.on_system_call);
}
