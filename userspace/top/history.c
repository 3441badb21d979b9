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
	profile_merge(history->pending, window);
	profile_free(window);
}

void history_advance(struct history *history)
{
	if (!history->pending)
		return;
	profile_merge(history->total, history->pending);
	profile_free(history->recent);
	history->recent = history->pending;
	history->pending = NULL;
}

struct profile *history_everything(const struct history *history)
{
	struct profile *everything = profile_new();

	profile_merge(everything, history->total);
	if (history->pending)
		profile_merge(everything, history->pending);
	return everything;
}
