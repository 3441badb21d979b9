/* Turns a recording's raw samples into times that add up to what was measured. */
#pragma once

#include "analysis/view.h"

/* With this much time, a thread lacks samples once in nine million. */
#define OWN_FACTOR_MIN_PERIODS 16
/*
 * A whole wake-up, against the part of it that the scheduler's clock shows. On a virtual machine
 * that is about 2 for a thread that naps, and up to 6 for threads that wake each other.
 */
#define WAKE_UP_MAX_FACTOR 8

/* Whether any sample has an account. */
bool scaling_is_needed(const struct profile *profile);
/*
 * Call it once, when all windows are merged and cut, and before any stack is changed or dropped.
 * Only the view's choice of threads matters. A scaled profile can't be saved as a capture.
 */
void scaling_apply(struct profile *profile, const struct view *view);
/* For all threads. */
void scaling_apply_to_all(struct profile *profile);
/* Returns a scaled copy, for the caller to free. */
struct profile *scaling_copy(const struct profile *profile, const struct view *view);
