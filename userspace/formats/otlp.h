/* OpenTelemetry's profiles. Each of these writes one ExportProfilesServiceRequest, in protobuf. */
#pragma once

#include "analysis/view.h"
#include "formats/server_profile.h"

#include <stdio.h>

/* It has a resource for each process, with a profile for each measure. */
void otlp_write(FILE *out, const struct profile *profile, const struct view *view);

/* These two have one profile, and keep within SERVER_LIMITS. */
/* Writes the first stacks, as many as fit and at least one. Returns how many. */
size_t otlp_write_part(FILE *out, const struct profile *profile, const struct server_part *part);
/* Writes the slowest of these, with links to their traces. The part gives the labels and time. */
void otlp_write_requests(FILE *out, const struct profile *profile, const struct server_part *part,
			 const incident_list *requests);
