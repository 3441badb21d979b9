/* A view's time by state, and what stands out in it. */
#pragma once

#include "analysis/summary.h"

void states_write_text(FILE *out, const struct summary *summary);
/* A line for each. `native_cpu_ns` is that of native threads whose callers are not known. */
void states_write_findings(FILE *out, const struct summary *summary, uint64_t native_cpu_ns);
/* Whether it is too little to be worth more than its line among the states. */
bool states_gc_is_small(const struct summary *summary);
