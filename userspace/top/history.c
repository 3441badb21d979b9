#include "top/history.h"

void history_init(struct history *history)
{
	*history = (struct history){ profile_new(), profile_new() };
}

void history_free(struct history *history)
{
	profile_free(history->recent);
	profile_free(history->total);
	profile_free(history->pending);
}

void history_add(struct history *history, struct profile *window)
{
	if (!history->pending) {
		history->pending = window;
		return;
	}
	profile_append(history->pending, window);
	profile_free(window);
}

void history_advance(struct history *history)
{
	if (!history->pending)
		return;
	profile_append(history->total, history->pending);
	profile_free(history->recent);
	history->recent = history->pending;
	history->pending = NULL;
}

struct profile *history_copy_all(const struct history *history)
{
	struct profile *all = profile_new();

	profile_append(all, history->total);
	if (history->pending)
		profile_append(all, history->pending);
	return all;
}
