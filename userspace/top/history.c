#include "top/history.h"

#include "analysis/task_view.h"
#include "top/tables.h"

void history_init(struct history *history, struct recorder *recorder)
{
	*history = (struct history){ recorder, profile_new() };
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
	history->lost_cnt += count_losses(history->pending);
	profile_free(history->total);
	history->total = NULL;
	profile_free(history->recent);
	history->recent = history->pending;
	task_view_apply(history->recent);
	history->pending = NULL;
}

const struct profile *history_total(struct history *history)
{
	if (!history->recent->window_cnt)
		return history->recent;
	if (!history->total) {
		history->total = recorder_build_whole(history->recorder);
		task_view_apply(history->total);
	}
	return history->total;
}
