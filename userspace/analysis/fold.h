/* Takes out of the stacks what a reader would skip. Its time goes to the frame above. */
#pragma once

#include "analysis/view.h"

/* The import system, launchers, frames with __tracebackhide__, and what is under 1% of the view. */
void fold(struct profile *profile, const struct view *view, const char *packages);
bool fold_is_plumbing(const struct profile *profile, const struct function *function);
/* For the timeline's sake. Returns whether it had any deeper frames. */
bool fold_below_depth(struct profile *profile, uint32_t max_depth);
