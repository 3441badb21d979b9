/* A profile's incidents, as the report and the viewer get them. */
#pragma once

#include "analysis/view.h"
#include "formats/json.h"

/* These have the incidents of the view's threads. Each verdict is followed by an empty line. */
void incidents_write_view(FILE *out, const struct profile *profile, const struct view *view);
void incidents_put_json(json_object *root, const struct profile *profile, const struct view *view);
/* Whether it is of the view's threads, and --from and --to have not cut it away. */
bool incident_is_shown(const struct profile *profile, const struct view *view,
		       const struct incident *incident);

static inline void incidents_write_text(FILE *out, const struct profile *profile)
{
	incidents_write_view(out, profile, &(struct view){ 0 });
}
/* One verdict. For `owners`, see verdict_spell(). */
void incident_write_text(FILE *out, const struct profile *profile, const struct incident *incident,
			 const uint8_t *owners);
void incident_put_json(json_object *row, const struct profile *profile,
		       const struct incident *incident);
/* For the viewer: in words, with its range. */
void incident_put_verdict(json_object *row, const struct profile *profile,
			  const struct incident *incident, const uint8_t *owners);
