/* report --by time and --incidents, which read the captures one at a time and add none up. */
#pragma once

#include "cli/input.h"
#include "formats/chronicle_report.h"

/* The report's chronicle is set here. Returns the exit status. */
int report_over_time(const char *command, const struct operands *paths,
		     const struct input_request *request, struct chronicle_report report,
		     bool as_json);
