/* Takes the recorder's incidents to the folder, and keeps the log informed of firings. */
#pragma once

#include "agent/capture_writer.h"
#include "agent/stamp.h"
#include "util/say.h"

struct incidents {
	const struct trigger_list *triggers;
	struct recorder *recorder;
	const struct stamp *stamp;
	struct capture_writer *writer;
	uint64_t logged_suppressed_cnt[TRIGGERS_MAX];
	struct say_topic suppressions[TRIGGERS_MAX];
};

/* Call it once the first four fields are set. */
void incidents_begin(const struct incidents *incidents);
void incidents_work(struct incidents *incidents);
/* Before recorder_finish(). Saves those that are still open. */
void incidents_end(const struct incidents *incidents);
