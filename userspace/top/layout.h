/* Puts the parts together, to fill a screen or as a snapshot. */
#pragma once

#include "top/controls.h"
#include "top/page.h"

struct scene {
	const struct tables *tables;
	uint64_t lost_cnt; /* since the start */
	bool has_ended;
	int command_status;  /* 0 unless a launched command has failed */
	const char *message; /* or NULL */
	/* Each is set while its pane has the focus. */
	const struct profile *total; /* for the notes */
	const char *output;
};

/* It may come to more lines than a tiny screen has. */
void layout_screen(struct page *page, size_t height, const struct scene *scene,
		   struct controls *controls);
/* Returns plain text, for the caller to free. */
char *layout_snapshot(const struct profile *profile, bool shows_totals);
