/* The text of the application's hot files, for a page that shows figures beside each line. */
#pragma once

#include "analysis/view.h"

struct source_file {
	uint32_t file;	     /* a string */
	char *text;	     /* valid UTF-8, or NULL */
	const char *problem; /* why there is no text */
	bool is_newer;	     /* it was written after the recording began */
};

typedef VEC(struct source_file) source_files;

/* The hottest first. `packages` is as for application_find_owners(). */
source_files source_files_read(const struct profile *profile, const struct view *view,
			       const char *packages);
void source_files_free(source_files *files);
