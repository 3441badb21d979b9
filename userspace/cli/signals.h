/* Turns the signals that would end pitviper into input, so that it can save first. */
#pragma once

#include "util/failure.h"

#include <signal.h>
#include <sys/signalfd.h>

/* By their default action, and without those that can't be caught. */
sigset_t signals_that_end_a_process(void);
/*
 * Blocks those that aren't ignored, and `more`, which ends with 0 or is NULL. Returns a signalfd
 * for them, or -1. out_original_mask may be NULL.
 */
int signals_catch(const int *more, sigset_t *out_original_mask, struct failure *failure);
/* Whether one that was read from that descriptor is a reason to stop and save. */
bool signals_asks_to_stop(const struct signalfd_siginfo *caught);
