/*
 * Attaches to CPython's own probes, for one process at a time: a probe for all processes would slow
 * down those that aren't being recorded.
 *
 * The kernel takes long to detach one, so a thread does that, and their number is limited.
 */
#pragma once

#include "kernel/probe.h"

#define PYTHON_PROBES_MAX_PROCESSES 32

struct python_probes;
struct python_attachment;

enum python_probe_set {
	PROBES_GC,
	PROBES_FUNCTIONS,
	PROBES_RETURN, /* function__return alone */
	PROBE_SET_CNT,
};

enum probes_result {
	PROBES_ATTACHED,
	PROBES_BUSY, /* try again later */
	PROBES_FAILED,
};

struct python_probes *python_probes_new(struct probe *probe);
/* Detach everything first. This waits until that is done. */
void python_probes_free(struct python_probes *probes);

enum probes_result python_probes_attach(struct python_probes *probes, enum python_probe_set set,
					pid_t pid, int binary_fd, struct python_attachment **out,
					struct failure *failure);
bool python_attachment_is_for(const struct python_attachment *attachment, int binary_fd);
void python_probes_detach(struct python_probes *probes, struct python_attachment *attachment);
