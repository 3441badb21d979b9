/* Puts the parts together, to fill a screen or as a snapshot. */
#pragma once

#include "top/controls.h"
#include "top/page.h"

struct scene {
	const struct tables *tables;
	const struct profile *total;
	bool has_ended;
	int command_status;  /* 0 unless a launched command has failed */
	const char *message; /* or NULL */
	const char *output;  /* a launched command's, while that pane has the focus */
};

/* It may come to more lines than a tiny screen has. */
void layout_screen(struct page *page, size_t height, const struct scene *scene,
		   struct controls *controls);
/* Returns plain text, for the caller to free. */
char *layout_snapshot(const struct profile *profile, bool shows_totals);
