/*
 * Attaches to gc__start and gc__done, for one process at a time: a probe for all processes would
 * slow down those that aren't being recorded.
 *
 * The kernel takes long to detach one, so a thread does that, and their number is limited.
 */
#pragma once

#include "probe/probe.h"

#define GC_PROBES_MAX_PROCESSES 32

struct gc_probes;
struct gc_attachment;

enum gc_attach_result {
	GC_ATTACHED,
	GC_ATTACH_BUSY, /* try again later */
	GC_ATTACH_FAILED,
};

struct gc_probes *gc_probes_new(struct probe *probe);
/* Detach everything first. This waits until that is done. */
void gc_probes_free(struct gc_probes *probes);

enum gc_attach_result gc_probes_attach(struct gc_probes *probes, pid_t pid, int binary_fd,
				       struct gc_attachment **out, struct failure *failure);
bool gc_attachment_is_for(const struct gc_attachment *attachment, int binary_fd);
void gc_probes_detach(struct gc_probes *probes, struct gc_attachment *attachment);
