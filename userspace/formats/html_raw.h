/* The samples and segments of a page that scales for itself. */
#pragma once

#include "formats/html_selection.h"

/* Adds the profile's raw rows to the selection's samples, and fills its segments and task parts. */
void html_raw_choose(struct html_selection *selection);
