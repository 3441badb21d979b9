/* What pitviper says on standard error. Names in it can't control the terminal. */
#pragma once

#include "util/failure.h"
#include "util/say.h"

/* Returns STATUS_FAILED. */
int say_failure(const struct failure *failure);
/* Returns STATUS_USAGE. */
int say_wrong_usage(const char *command, const struct failure *failure);
/* Flushes standard output, and returns the status, or STATUS_FAILED if writing failed. */
int finish_stdout(int status);
