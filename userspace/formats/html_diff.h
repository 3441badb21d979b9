/* The data of a page that shows a diff, as JSON. viewer/diff_profile.js reads it. */
#pragma once

#include "formats/html.h"

void html_diff_write(FILE *out, const struct diff_report *report,
		     const struct html_request *request);
