/* The format of Valgrind's callgrind, for KCachegrind and callgrind_annotate. */
#pragma once

#include "analysis/view.h"

#include <stdio.h>

void callgrind_write(FILE *out, const struct profile *profile, const struct view *view);
