/* Keeps a profile's samples as they were before scaling, for an output that scales for itself. */
#pragma once

#include "analysis/view.h"

/*
 * Fills raw_rows and raw_segments. Call it just before scaling_apply(). It does nothing if no
 * sample has an account, since the samples then stay as they are.
 */
void raw_rows_keep(struct profile *profile, const struct view *view, bool shows_tasks);
