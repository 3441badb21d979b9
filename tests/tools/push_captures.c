/*
 * Pushes captures as the agent does: push_captures URL [NAME=VALUE]...
 * Each line of standard input is a command. Once the disk is done, it gets the counts in JSON:
 *     add PATH, settle (waits for an empty queue), fail N (waits for N failed attempts), stop MS
 */
#include "agent/push.h"
#include "cli/messages.h"
#include "profile/capture.h"
#include "util/duration.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define POLL_US 2000

static const char *option(char **argv, const char *prefix)
{
	for (char **word = argv + 2; *word; word++) {
		if (text_starts_with(*word, prefix))
			return *word + strlen(prefix);
	}
	return NULL;
}

static uint64_t number(const char *text)
{
	return text ? strtoull(text, NULL, 10) : 0;
}

static void add(struct pusher *pusher, const char *path)
{
	struct failure failure = { "can't open the capture." };
	struct input_stream *stream = input_stream_open(path);
	struct profile *profile = stream ? capture_read(stream, &failure) : NULL;

	if (!profile)
		exit(say_failure(&failure));
	push_add(pusher, profile);
	profile_free(profile);
	input_stream_close(stream);
}

static void print_counts(struct push_counts counts)
{
	for (int cause = 0; cause < PUSH_DROP_CNT; cause++)
		printf("%s\"%s\": %" PRIu64, cause ? ", " : "{", push_drop_names[cause],
		       counts.dropped_cnt[cause]);
	printf(", \"sent\": %" PRIu64 ", \"failed\": %" PRIu64 ", \"spool_errors\": %" PRIu64
	       ", \"spooled\": %" PRIu64 ", \"spooled_bytes\": %" PRIu64 ", \"behind\": %d}\n",
	       counts.sent_cnt, counts.failed_attempt_cnt, counts.spool_error_cnt,
	       counts.spooled_cnt, counts.spooled_bytes, counts.is_behind);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;

	struct push_options options = { argv[1],
					option(argv, "auth="),
					option(argv, "tenant="),
					option(argv, "spool="),
					number(option(argv, "max_bytes=")),
					option(argv, "format=otlp") ? PUSH_OTLP : PUSH_PYROSCOPE };
	struct failure failure;
	struct pusher *pusher = push_prepare(&options, getuid(), getgid(), &failure);
	uint64_t flush_ns = 0;
	char line[4096];

	if (!pusher)
		return say_failure(&failure);
	push_start(pusher);
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';

		const char *argument = strchr(line, ' ');

		if (text_starts_with(line, "stop ")) {
			flush_ns = number(argument) * NS_PER_MS;
			break;
		}
		if (text_starts_with(line, "add "))
			add(pusher, argument + 1);
		while (!strcmp(line, "settle") && push_count(pusher).spooled_cnt)
			usleep(POLL_US);
		while (text_starts_with(line, "fail ") &&
		       push_count(pusher).failed_attempt_cnt < number(argument))
			usleep(POLL_US);
		while (push_count(pusher).awaits_disk)
			usleep(POLL_US);
		print_counts(push_count(pusher));
	}
	push_stop(pusher, monotonic_ns() + flush_ns);
	return 0;
}
