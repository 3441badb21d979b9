/* A report's tables of threads. */
#pragma once

#include "formats/report.h"

/* Returns the summary's rows in the report's order, for the caller to free. */
struct thread_row *threads_in_order(const struct report *report);
/* With a column for each state. */
void threads_write_states(FILE *out, const struct report *report);
/* With each one's total time, how often it was scheduled, and its last function. */
void threads_write_overview(FILE *out, const struct report *report);
