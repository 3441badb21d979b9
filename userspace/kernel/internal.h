/* Shared by the files of this folder only. */
#pragma once

#include "kernel/probe.h"
#include "util/alloc.h"
#include "walk/walk.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/stat.h>

/* After slots.h and walk.h, whose types it uses. */
#include "pitviper.skel.h"

struct file_identity {
	dev_t device;
	ino_t inode;
};

/* These take long to detach, so they stay until the probe is closed. */
struct hook_attachment {
	struct file_identity library;
	struct bpf_link *link;
};

struct mapped_memory {
	void *start;
	size_t size;
};

struct cpu_sampler {
	struct bpf_link *link; /* NULL while the CPU is offline */
	int fd;		       /* the link's */
	bool was_lost;
	bool was_refused; /* it is online, and pitviper lacks the rights */
};

struct probe {
	VEC(struct cpu_sampler) samplers;
	char *online_cpus; /* as the kernel last listed them, or NULL */
	struct pitviper_bpf *bpf;
	struct probe_options options;
	struct probe_shared shared;
	struct ring_buffer *records;
	struct ring_buffer *wakes;
	struct ring_buffer *exec_pieces;
	struct exec_taker {
		void (*take)(void *context, const struct exec_piece *piece);
		void *context;
	} exec_taker;
	VEC(struct bpf_link *) links;
	VEC(struct hook_attachment) hooks;
	VEC(struct mapped_memory) mappings;
	struct leftover_events *leftovers;
	struct ring_buffer *questions;
	struct question_taker {
		void (*take)(void *context, const struct question_record *record);
		void *context;
	} question_taker;
	struct bpf_link *call_exits;
	bool may_use_uprobe_links; /* not in a trial of what tracing needs */
	int barrier_outer_fd;
	int barrier_inner_fd;
};

/* The steps of probe_open(). */
struct probe *probe_new(const struct probe_options *options);
bool probe_load(struct probe *probe, struct failure *failure);
bool probe_attach_scheduler(struct probe *probe, struct failure *failure);

/* tracing.c: its share of loading. */
void probe_choose_programs(struct probe *probe);
void probe_size_trace_maps(struct probe *probe);
bool probe_map_trace_memory(struct probe *probe);

/* python_probes.c: likewise. */
void probe_prepare_gc_programs(struct probe *probe);

/* flight.c: likewise, before and after the load. */
bool probe_can_trace_epoll(void);
void probe_prepare_flight(struct probe *probe);
bool probe_attach_triggers(struct probe *probe, struct failure *failure);

/* resume_hook.c: likewise. Where the kernel has no such hook, this sets control.polls_waits. */
void probe_prepare_resume_hook(struct probe *probe);
void probe_attach_resume_hook(struct probe *probe);

/* attach.c */
bool probe_has_tracepoint(const char *name);
/* Until the probe is detached. Returns false, with errno set, if the kernel refuses. */
bool probe_attach_program(struct probe *probe, const struct bpf_program *program);
/* It is unmapped when the probe is closed. Returns NULL, with errno set, if it can't be mapped. */
void *probe_map_memory(struct probe *probe, const struct bpf_map *map);
/* Runs it over one process's threads, one thread, or with two zeros all. Returns 0 or an errno. */
int probe_iterate_threads(const struct bpf_program *program, pid_t pid, pid_t tid);
/* pid is -1 for every process that maps the file. */
struct bpf_link *probe_attach_usdt(const struct bpf_program *program, pid_t pid, int binary_fd,
				   const char *provider, const char *name);

static inline struct file_identity file_identity_of(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return (struct file_identity){ status.st_dev, status.st_ino };
}

static inline bool file_is(int fd, struct file_identity wanted)
{
	struct file_identity found = file_identity_of(fd);

	return found.inode && found.device == wanted.device && found.inode == wanted.inode;
}

/* Keeps libbpf quiet unless PITVIPER_DEBUG is set. */
void probe_route_library_log(void);
/* These turn an errno into cause and fix. They return false. */
bool probe_explain_load_error(int error, struct failure *failure);
bool probe_explain_perf_error(int error, struct failure *failure);
bool probe_explain_uprobe_error(int error, struct failure *failure);
bool probe_check_btf(struct failure *failure);

bool probe_has_tickless_cpus(void);
bool probe_attach_sampler(struct probe *probe, struct failure *failure);
void probe_detach_sampler(struct probe *probe);
/* Returns a perf event's descriptor, or -1 with errno set. */
int probe_open_cpu_clock(pid_t pid, int cpu, uint32_t sample_hz);
