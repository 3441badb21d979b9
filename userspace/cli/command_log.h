/*
 * Where a launched command prints while top has the terminal. It is a file, since a pipe would
 * block the command when top is stopped, and break when top is killed.
 */
#pragma once

#include "util/failure.h"

struct command_log {
	char *path; /* NULL if there is none */
	int fd;
};

bool command_log_open(struct command_log *log, struct failure *failure);
/* Returns its last part as valid UTF-8, for the caller to free. */
char *command_log_read_end(const struct command_log *log);
/* Frees the disk space of all but its last 64 MiB. Call it about once a second. */
void command_log_trim(int fd);
/* Shows its last lines and says where it is, or removes it if nothing has or can come of it. */
void command_log_close(struct command_log *log);
