/* What dump prints: text for people and JSON for scripts. */
#pragma once

#include "profile/snapshot.h"

#include <stdio.h>

void snapshot_write_text(FILE *out, const struct snapshot *snapshot);
void snapshot_write_json(FILE *out, const struct snapshot *snapshot);
