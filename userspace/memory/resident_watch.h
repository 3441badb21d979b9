/* Reads each Python process's resident size now and then, and keeps the recent readings. */
#pragma once

#include "processes/process_table.h"

struct resident_watch;

struct resident_options {
	uint64_t kept_ns;    /* for the history, beyond the open window */
	bool is_for_trigger; /* a rule must see a rise before the kernel does */
};

struct resident_watch *resident_watch_new(struct process_table *table,
					  struct resident_options options);
void resident_watch_free(struct resident_watch *watch);
uint64_t resident_watch_due_ns(const struct resident_watch *watch);
/* Returns whether it was due. */
bool resident_watch_read_if_due(struct resident_watch *watch);
/* Right after a window's last cut, so that each window ends with a reading. */
void resident_watch_read_at_cut(struct resident_watch *watch);
/* Before its slot is freed. Its last reading gets any peak that came after that. */
void resident_watch_note_exit(struct resident_watch *watch, const struct followed_process *process);
void resident_watch_end_window(struct resident_watch *watch);
/* Zeros if there is none. Its process and time are not set. */
struct memory_event resident_watch_latest(const struct resident_watch *watch,
					  const struct followed_process *process);
/* Adds those of the profile's own period and processes. */
void resident_watch_export(const struct resident_watch *watch, struct profile *profile);
