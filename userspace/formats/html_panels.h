/* The parts of a page that it shows as they are, and doesn't add up for itself. */
#pragma once

#include "formats/html_selection.h"
#include "formats/json.h"

/* The view is the one that was asked for, with its clock. */
void html_panels_put(json_object *about, const struct html_selection *selection,
		     const struct view *view, const source_files *sources);
