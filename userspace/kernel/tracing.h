/* What the probe does only for the hook, and for exact tracing. */
#pragma once

#include "kernel/probe.h"

/* For every process that maps this copy of the hook's library. A second call does nothing. */
bool probe_attach_hook(struct probe *probe, int library_fd, struct failure *failure);
bool probe_has_hook(const struct probe *probe, int library_fd);

/* One thread, which may be another than the probe's, takes the hooks' questions. */
int probe_question_fd(const struct probe *probe);
void probe_read_questions(struct probe *probe,
			  void (*take)(void *context, const struct question_record *record),
			  void *context);
/* While it does, a thread whose slot has wants_signal gets that as its next system call returns. */
bool probe_watch_call_exits(struct probe *probe, bool is_wanted, struct failure *failure);

uint32_t probe_stream_slot_cnt(const struct probe *probe);
/* Replays events that an ended stream never got to. */
bool probe_replay_leftovers(struct probe *probe, uint32_t stream_index,
			    const struct trace_event *events, size_t event_cnt);
/* With its nodes. It must have ended. */
void probe_free_stream(struct probe *probe, uint32_t index);
