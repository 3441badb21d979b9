/* The viewer, with a profile or a diff in it: one page that needs no network. */
#pragma once

#include "analysis/labels.h"
#include "analysis/view.h"
#include "formats/diff_report.h"
#include "formats/source_files.h"

#include <stdio.h>

/* What was asked for. The page must own up to what was done to the stacks. */
struct html_request {
	const char *root; /* or NULL */
	const char *const *excludes;
	size_t exclude_cnt;
	const label_conditions *conditions;
	bool is_folded;
	bool has_clock;	      /* so the page opens on the view's, and not on the busy one */
	const char *packages; /* as for application_find_owners() */
	source_files sources;
};

/* The page has every clock of time. What else the view leaves out is not written. */
void html_write(FILE *out, const struct profile *profile, const struct view *view,
		const struct html_request *request);
void html_write_diff(FILE *out, const struct diff_report *report,
		     const struct html_request *request);
