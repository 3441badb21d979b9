/* Takes out of the stacks what a reader would skip. Its time goes to the frame above. */
#pragma once

#include "analysis/view.h"

/* The import system, launchers, frames with __tracebackhide__, and what is under 1% of the view. */
void fold(struct profile *profile, const struct view *view, const char *packages);
