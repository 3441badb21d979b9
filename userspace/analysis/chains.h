/* Library functions whose total time says nothing that another row doesn't. */
#pragma once

#include "analysis/summary.h"

/* Returns whether each function is one, for the caller to free. See application_find_owners(). */
bool *chains_find_links(const struct summary *summary, const uint8_t *owners);
