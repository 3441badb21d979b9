/* A recording's time by state, added up from its windows in memory that doesn't grow. */
#pragma once

#include "profile/profile.h"

struct state_totals;

struct state_totals *state_totals_new(void);
void state_totals_add(struct state_totals *totals, const struct profile *window);
/*
 * Frees them, and returns a scaled profile for the caller to free. It has the states, sample
 * counts, losses and notes of the joined windows, with one thread and one stack in place of theirs.
 */
struct profile *state_totals_finish(struct state_totals *totals, size_t *out_thread_cnt);
