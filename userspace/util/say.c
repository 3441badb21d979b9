#include "util/say.h"

#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#define LINE_MAX_BYTES 2048
#define HOUR_NS (3600 * NS_PER_S)
#define HOUR_MAX_LINES 3

/* Fills an array from the calling function's format and the arguments after it. */
#define FORMAT_LINE(line, format)                                                                  \
	do {                                                                                       \
		va_list args;                                                                      \
                                                                                                   \
		va_start(args, format);                                                            \
		vsnprintf(line, sizeof(line), format, args);                                       \
		va_end(args);                                                                      \
	} while (0)

void say(const char *format, ...)
{
	char line[LINE_MAX_BYTES];

	FORMAT_LINE(line, format);

	char *printable = text_printable(line);

	fprintf(stderr, "pitviper: %s\n", printable);
	free(printable);
}

void say_unless_repeated(struct say_topic *topic, const char *format, ...)
{
	char line[LINE_MAX_BYTES];

	FORMAT_LINE(line, format);

	uint64_t hash = hash_text(0, line);

	if (hash != topic->last_hash)
		say("%s", line);
	topic->last_hash = hash;
}

bool say_with_pause(struct say_topic *topic, uint64_t pause_ns, const char *format, ...)
{
	char line[LINE_MAX_BYTES];

	if (monotonic_ns() < topic->period_end_ns)
		return false;
	FORMAT_LINE(line, format);
	say("%s", line);
	topic->period_end_ns = monotonic_ns() + pause_ns;
	return true;
}

void say_trouble(struct say_topic *topic, const char *format, ...)
{
	uint64_t now_ns = monotonic_ns();
	char line[LINE_MAX_BYTES];

	if (now_ns >= topic->period_end_ns) {
		topic->period_end_ns = now_ns + HOUR_NS;
		topic->line_cnt = 0;
	} else if (topic->is_in_trouble || topic->line_cnt == HOUR_MAX_LINES) {
		topic->unsaid_cnt++;
		return;
	}
	FORMAT_LINE(line, format);
	if (topic->unsaid_cnt)
		say("warning: %s (%" PRIu64 " more like it were not logged.)", line,
		    topic->unsaid_cnt);
	else
		say("warning: %s", line);
	topic->line_cnt++;
	topic->unsaid_cnt = 0;
	topic->is_in_trouble = true;
}

bool say_end_trouble(struct say_topic *topic)
{
	bool was_in_trouble = topic->is_in_trouble;

	topic->is_in_trouble = false;
	return was_in_trouble;
}
