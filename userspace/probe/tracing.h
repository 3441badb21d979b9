/* What the probe does only for exact tracing. */
#pragma once

#include "probe/probe.h"

/* For every process that maps this copy of the hook's library. A second call does nothing. */
bool probe_attach_hook(struct probe *probe, int library_fd, struct failure *failure);
bool probe_has_hook(const struct probe *probe, int library_fd);

uint32_t probe_stream_slot_cnt(const struct probe *probe);
/* Replays events that an ended stream never got to. */
bool probe_replay_leftovers(struct probe *probe, uint32_t stream_index,
			    const struct trace_event *events, size_t event_cnt);
/* With its nodes. It must have ended. */
void probe_free_stream(struct probe *probe, uint32_t index);

/* What all the maps take. */
uint64_t probe_kernel_bytes(const struct probe *probe);
