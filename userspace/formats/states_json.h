/* The time in each state, as every part of the JSON report gives it. */
#pragma once

#include "analysis/view.h"
#include "formats/json.h"

/* Adds the key "states". */
void states_put_json(json_object *parent, const struct view *view, const uint64_t *state_ns);
