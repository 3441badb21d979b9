/* export -f capture: the sum of the inputs, as a capture of its own. */
#pragma once

#include "cli/input.h"

#include <stdio.h>

/* Fails for a view that a capture can't hold. */
bool export_capture_check(const struct input_request *input, bool folds, struct failure *failure);
/* It narrows the profile to the view's threads. */
bool export_capture_write(FILE *out, struct profile *profile, const struct input_request *input,
			  struct failure *failure);
