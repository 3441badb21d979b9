/* The part of the page's data that has text: the recording, its threads and its functions. */
#pragma once

#include "formats/html.h"
#include "formats/html_selection.h"

/* Writes the member "about" of an open JSON object. The page opens on that clock. */
void html_about_write(FILE *out, const struct html_selection *selection, const struct view *view,
		      const struct html_request *request);
