/* The windows of a live recording, as the latest interval and the totals. */
#pragma once

#include "recorder/recorder.h"

struct history {
	struct recorder *recorder; /* which must keep the whole */
	struct profile *recent;
	struct profile *pending; /* what came after it, as during a pause */
	struct profile *total;	 /* NULL until it is asked for, since it costs the most */
	uint64_t lost_cnt;	 /* up to the end of `recent` */
};

void history_init(struct history *history, struct recorder *recorder);
void history_free(struct history *history);

/* Takes the window over. It stays pending, so that what is on show doesn't change. */
void history_add(struct history *history, struct profile *window);
/* Makes what is pending, if anything, the recent interval. */
void history_advance(struct history *history);
/* From the start. It lasts, unchanged, until the history advances. */
const struct profile *history_total(struct history *history);
