#include "cli/commands.h"

#include "cli/capture_client.h"
#include "cli/messages.h"
#include "cli/recording.h"
#include "cli/signals.h"
#include "cli/sudo_offer.h"
#include "agent/control_path.h"
#include "util/duration.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool fetch(const char *socket_path, struct capture_request request,
		  struct fetched_capture *out, struct failure *failure)
{
	int fd = capture_client_connect(socket_path, failure);

	if (fd < 0 && access(socket_path ?: CONTROL_SYSTEM_PATH, W_OK) && errno == EACCES)
		sudo_offer("reach the agent", false);
	if (fd < 0)
		return false;

	int signal_fd = signals_catch(NULL, NULL, failure);
	bool is_fetched =
		signal_fd >= 0 && capture_client_fetch(fd, signal_fd, request, out, failure);

	if (signal_fd >= 0)
		close(signal_fd);
	close(fd);
	return is_fetched;
}

static int fetch_and_save(const char *socket_path, struct capture_request request,
			  struct destination *destination)
{
	struct fetched_capture capture = { 0 };
	struct failure failure;
	bool is_fetched = fetch(socket_path, request, &capture, &failure);
	bool saved = is_fetched &&
		     destination_save(destination, capture.bytes, capture.reply.size, NULL);

	free(capture.bytes);
	if (!is_fetched)
		return say_failure(&failure);
	if (*capture.reply.remark.text)
		say("warning: about the capture: %s", capture.reply.remark.text);
	if (saved && !destination_is_stdout(destination))
		say("saved %s of the agent's history. Read it with: pitviper report %s",
		    duration_format(capture.reply.duration_ns).text, destination->path);
	return saved ? STATUS_DONE : STATUS_FAILED;
}

static bool check(const struct operands *words, struct capture_request request,
		  struct failure *failure)
{
	if (words->count)
		return fail(failure, "capture takes only options, not '%s'. Name the file with -o.",
			    words->words[0]);
	return request.last_ns || request.next_ns || fail(failure, "--last 0 needs --next TIME.");
}

int command_capture(int argc, char **argv)
{
	struct capture_request request = { REQUEST_ALL_HISTORY };
	const char *socket_path = getenv("PITVIPER_SOCKET"), *given_path = NULL;
	const struct option_spec options[] = {
		{ 0, "last", "TIME", "how far back (default: all the history that --next leaves)",
		  read_duration_or_zero, &request.last_ns },
		{ 0, "next", "TIME", "wait so long, and add that", read_duration_or_zero,
		  &request.next_ns },
		OUTPUT_OPTION(&given_path),
		{ 0, "socket", "PATH", "the agent's, if it was given one; or PITVIPER_SOCKET",
		  read_text, &socket_path },
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper capture [OPTIONS]\n\n"
			 "Saves what just happened, from the history that a running agent keeps.\n",
		.examples = "  sudo pitviper capture --last 30s\n"
			    "  sudo pitviper capture --last 20s --next 10s -o slow.pvp\n",
		.options = options,
	};
	struct operands words;
	struct failure failure;
	int status = options_read(&command, argc, argv, &words);

	if (status != OPTIONS_READ)
		return status;
	if (!check(&words, request, &failure) || !recording_check_path(given_path, &failure))
		return say_wrong_usage(argv[0], &failure);

	struct destination destination;

	status = destination_reserve(&destination, given_path, &failure)
			 ? fetch_and_save(socket_path && *socket_path ? socket_path : NULL, request,
					  &destination)
			 : say_failure(&failure);
	destination_free(&destination);
	return status;
}
