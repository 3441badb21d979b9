/*
 * Bytes that were allocated add up from one stretch of recording to the next, but the other two
 * measures don't. A process keeps the live bytes of its latest stretch, and the peak of its
 * highest.
 */
#pragma once

#include "profile/profile.h"

/* Adds `rows`, which are from `from` but have the threads and nodes of `into` already. */
void allocations_join(struct profile *into, const struct profile *from, const struct table *rows);
