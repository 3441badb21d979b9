/* A profile in pprof's format, gzipped. It has both clocks; the view's is the default. */
#pragma once

#include "analysis/view.h"
#include "formats/server_profile.h"

#include <stdio.h>

void pprof_write(FILE *out, const struct profile *profile, const struct view *view);

/* These two are in pprof_for_servers.c. They keep within SERVER_LIMITS. */
/* Writes the first stacks, as many as fit and at least one, without the labels. Returns how many.
 */
size_t pprof_write_part(FILE *out, const struct profile *profile, const struct server_part *part);
/* Writes all their time, on both clocks. That of the lightest stacks may be under <truncated>. */
void pprof_write_parts(FILE *out, const struct profile *profile, const struct server_part *parts,
		       size_t part_cnt);
