/* Shared by the files of this folder only. */
#pragma once

#include "probe/probe.h"
#include "util/alloc.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

/* After slots.h, whose types it uses. */
#include "pitviper.skel.h"

struct probe {
	struct pitviper_bpf *bpf;
	struct probe_options options;
	struct probe_shared shared;
	struct ring_buffer *records;
	struct ring_buffer *wakes;
	VEC(struct bpf_link *) links;
	int barrier_outer_fd;
	int barrier_inner_fd;
};

/* The steps of probe_open(). */
struct probe *probe_new(const struct probe_options *options);
bool probe_load(struct probe *probe, struct failure *failure);
bool probe_attach_scheduler(struct probe *probe, struct failure *failure);

/* Keeps libbpf quiet unless PITVIPER_DEBUG is set. */
void probe_route_library_log(void);
/* These turn an errno into cause and fix. They return false. */
bool probe_explain_load_error(int error, struct failure *failure);
bool probe_explain_perf_error(int error, struct failure *failure);
bool probe_explain_uprobe_error(int error, struct failure *failure);
bool probe_check_btf(struct failure *failure);

/* Returns a perf event's descriptor, or -1 with errno set. */
int probe_open_cpu_clock(pid_t pid, int cpu, uint32_t sample_hz);
