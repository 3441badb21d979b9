/* The files that the operands stand for, read one at a time. */
#pragma once

#include "cli/options.h"
#include "profile/profile.h"

struct source {
	char *path;
	bool is_listed;		/* in a directory, where one bad file must not hide the rest */
	bool is_dated;		/* by the agent's name for it */
	bool is_incident;	/* by its name in a directory */
	bool has_failed;	/* and that was said */
	struct period bounds;	/* it has no time outside them */
	struct profile *unread; /* decoded to learn its period, and kept: a pipe is read once */
};

struct sources {
	VEC(struct source) all;
	uint32_t rate_hz;
	bool wants_incidents; /* a directory's, which repeat the time of its other captures */
	bool has_directory;
	VEC(uint64_t) incident_starts_unix_ns; /* 0 if unknown */
	size_t stranger_cnt;
	size_t deleted_cnt;
	VEC(const char *) unreadable_paths;
};

bool sources_find(struct sources *sources, const struct operands *paths, struct failure *failure);
/* A listed file that can't be read is no failure: it is noted, and *out is NULL. */
bool sources_read(struct sources *sources, struct source *source, struct profile **out,
		  struct failure *failure);
/* From the first start to the last end. Of an agent's captures it decodes only those two. */
bool sources_find_period(struct sources *sources, struct period *out, struct failure *failure);
/* The failure for sources of which none could be read. */
bool sources_fail_unread(const struct sources *sources, struct failure *failure);
void sources_free(struct sources *sources);
