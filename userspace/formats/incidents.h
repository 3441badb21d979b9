/* A profile's incidents, as the report and the viewer get them. */
#pragma once

#include "analysis/view.h"
#include "formats/json.h"

/* These have the incidents of the view's threads. Each verdict is followed by an empty line. */
void incidents_write_view(FILE *out, const struct profile *profile, const struct view *view);
void incidents_put_json(json_object *root, const struct profile *profile, const struct view *view);
/* For the viewer: in words, each with its range. */
void incidents_put_verdicts(json_object *about, const struct profile *profile,
			    const struct view *view);

static inline void incidents_write_text(FILE *out, const struct profile *profile)
{
	incidents_write_view(out, profile, &(struct view){ 0 });
}
/* One verdict. For `owners`, see verdict_spell(). */
void incident_write_text(FILE *out, const struct profile *profile, const struct incident *incident,
			 const uint8_t *owners);
void incident_put_json(json_object *row, const struct profile *profile,
		       const struct incident *incident);
