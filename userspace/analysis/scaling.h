/* Turns a recording's raw samples into times that add up to what was measured. */
#pragma once

#include "analysis/view.h"

/*
 * Call it once, when all windows are merged and cut, and before any stack is changed or dropped.
 * Only the view's choice of threads matters. A scaled profile can't be saved as a capture.
 */
void scaling_apply(struct profile *profile, const struct view *view);
/* For all threads. */
void scaling_apply_to_all(struct profile *profile);
/* Returns a scaled copy, for the caller to free. */
struct profile *scaling_copy(const struct profile *profile, const struct view *view);
