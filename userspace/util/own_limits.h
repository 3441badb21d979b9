/* Names pitviper's own limits, where one of them is the likely cause of a failure. */
#pragma once

#include "util/failure.h"

/* For a failure to get memory. Fails if there is a limit on address space or data. */
bool own_limits_check_memory(struct failure *failure);
