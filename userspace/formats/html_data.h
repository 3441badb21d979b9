/* A profile as the JSON that userspace/viewer/profile.js reads. */
#pragma once

#include "formats/html.h"

void html_data_write(FILE *out, const struct profile *profile, const struct view *view,
		     const struct html_request *request);
