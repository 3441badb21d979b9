/* Turns a recording's raw samples into times that add up to what was measured. */
#pragma once

#include "analysis/view.h"

/* With this much time, a thread lacks samples once in nine million. */
#define OWN_FACTOR_MIN_PERIODS 16
/*
 * The part of a wake-up that samples miss is about as long as the part that is measured, so this
 * leaves as much room above the two as there is below.
 */
#define WAKE_UP_MAX_FACTOR 4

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
