/* A profile's notes and other remarks, as text and as JSON. */
#pragma once

#include "formats/json.h"
#include "profile/profile.h"

void remarks_write_notes(FILE *out, const struct profile *profile);
/* Adds the keys "estimated" and "notes". */
void remarks_put_json(json_object *root, const struct profile *profile);
/* Adds the key "lost". */
void remarks_put_losses_json(json_object *root, const struct profile *profile);
