#include "agent/trouble.h"

#include "util/duration.h"
#include "util/say.h"

#include <inttypes.h>

#define HOUR_NS (3600 * NS_PER_S)
#define HOUR_MAX_LINES 3

void trouble_report(struct trouble *trouble, const char *text)
{
	uint64_t now_ns = monotonic_ns();

	if (now_ns >= trouble->hour_end_ns) {
		trouble->hour_end_ns = now_ns + HOUR_NS;
		trouble->line_cnt = 0;
	} else if (trouble->is_said || trouble->line_cnt == HOUR_MAX_LINES) {
		trouble->unsaid_cnt++;
		return;
	}
	if (trouble->unsaid_cnt)
		say("warning: %s (%" PRIu64 " more like it were not logged.)", text,
		    trouble->unsaid_cnt);
	else
		say("warning: %s", text);
	trouble->line_cnt++;
	trouble->unsaid_cnt = 0;
	trouble->is_said = true;
}

void trouble_end(struct trouble *trouble, const char *text)
{
	if (trouble->is_said)
		say("%s", text);
	trouble->is_said = false;
}
