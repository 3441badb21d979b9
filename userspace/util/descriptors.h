/*
 * Keeps pitviper away from its own limit on descriptors.
 *
 * An open() that fails at the limit looks to most callers like a file that isn't there, and libbpf
 * takes it for a missing kernel feature. So whatever will hold descriptors for long asks here
 * first, and is refused while a reserve is still free. Brief uses, such as reading /proc or writing
 * a capture, draw on that reserve and need no check.
 */
#pragma once

#include "util/failure.h"

/* To the hard limit. Each followed process takes a few descriptors. */
void descriptors_raise_limit(void);
/* Fails, naming the limit, unless that many can be opened beside the reserve. */
bool descriptors_check_room(unsigned int wanted_cnt, struct failure *failure);
