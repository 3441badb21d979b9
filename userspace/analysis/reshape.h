/* Rebuilds a profile's stacks, so that every report and export sees them changed. */
#pragma once

#include "profile/profile.h"

enum node_fate {
	NODE_KEPT,
	NODE_SKIPPED, /* its time and its children go to its parent, and its counts are lost */
	NODE_DROPPED, /* with its time. Its children go to its parent */
	NODE_EMPTIED, /* its time is dropped, but it stays above its children */
};

struct reshaping {
	const uint8_t *fates;	    /* an enum node_fate for each node, or NULL to keep all */
	const uint32_t *frames;	    /* the frame to put in the place of each, or NULL */
	const bool *are_roots;	    /* for each node, whether it leaves its parent; or NULL */
	const bool *kept_endpoints; /* for each string, or NULL to keep all */
	uint32_t dropped_states;    /* a bit for each */
	bool is_filter; /* so the table of tasks, which reads task_samples, must see it too */
};

/* The old nodes stay in the profile, unused. */
void reshape(struct profile *profile, const struct reshaping *how);

/* Makes each executing line a function of its own. */
void reshape_by_line(struct profile *profile);
/* Makes all the executing lines of a function one. */
void reshape_by_function(struct profile *profile);
/* Makes tasks of the frames that an import took for functions in the file <task>. */
void reshape_imported_tasks(struct profile *profile);
/* Makes functions of the same name and short file one, without lines. */
void reshape_by_name(struct profile *profile);
