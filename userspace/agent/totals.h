/* What the closed intervals add up to, for metrics. The number of series is bounded. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

struct totals;

struct totals *totals_new(void);
void totals_free(struct totals *totals);
void totals_add(struct totals *totals, const struct profile *interval, uint64_t now_ns);
void totals_write_metrics(FILE *out, const struct totals *totals);
