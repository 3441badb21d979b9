/* The range of time that was read, as text and as JSON. */
#pragma once

#include "formats/json.h"
#include "profile/profile.h"

/* For the caller to free. */
char *coverage_spell(const struct coverage *coverage);
/* Adds the key "range", if a directory or a range was read. */
void coverage_put_json(json_object *parent, const struct coverage *coverage);
