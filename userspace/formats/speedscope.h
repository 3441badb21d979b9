/* speedscope's own format: a profile for each thread, in time order if there is a timeline. */
#pragma once

#include "analysis/view.h"

#include <stdio.h>

void speedscope_write(FILE *out, const struct profile *profile, const struct view *view);
