/* Sees who sends which signal to pitviper, and to the command that it launched. */
#pragma once

#include "signals/records.h"
#include "util/failure.h"

#include <signal.h>

struct signal_watch;

typedef void signal_record_handler(void *context, const struct signal_record *record);

struct signal_watch *signal_watch_new(pid_t command_pid, const sigset_t *signals,
				      signal_record_handler *on_record, void *context,
				      struct failure *failure);
void signal_watch_free(struct signal_watch *watch);

/* It is readable when a signal has been sent to pitviper. */
int signal_watch_fd(const struct signal_watch *watch);
/* Calls on_record for each of those signals, in order. */
void signal_watch_read(struct signal_watch *watch);
/* It leaves out what pitviper itself has sent. */
struct signal_sending signal_watch_latest_to_command(const struct signal_watch *watch, int number);
