/* The windows of a live recording, as the latest interval and the totals. All are raw. */
#pragma once

#include "profile/profile.h"

struct history {
	struct profile *recent;
	struct profile *total;	 /* up to the end of `recent` */
	struct profile *pending; /* what came after it, as during a pause; or NULL */
};

void history_init(struct history *history);
void history_free(struct history *history);

/* Takes the window over. It stays pending, so that what is on show doesn't change. */
void history_add(struct history *history, struct profile *window);
/* Makes what is pending, if anything, the recent interval. */
void history_advance(struct history *history);
/* With what is pending, for the caller to free. */
struct profile *history_copy_all(const struct history *history);
