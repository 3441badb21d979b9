/*
 * Records a process as a sequence of short windows, each into its own capture, until standard
 * input closes: record_windows PID WINDOW FOLDER
 */
#include "cli/messages.h"
#include "cli/output.h"
#include "profile/capture.h"
#include "recorder/recorder.h"
#include "util/alloc.h"
#include "util/duration.h"

#include <unistd.h>

#define SAMPLE_HZ 1999

static bool save_window(struct recorder *recorder, const char *folder, int number,
			struct failure *failure)
{
	struct profile *profile = recorder_close_window(recorder);
	char *path = alloc_format("%s/window-%04d.pvp", folder, number);
	struct output output;
	size_t size;
	uint8_t *bytes = capture_encode(profile, &size, failure);
	bool saved = bytes &&
		     output_open(&output, path, (struct output_rules){ REPLACE_CAPTURE }, failure);

	if (saved) {
		fwrite(bytes, 1, size, output.file);
		saved = output_commit(&output, failure);
	}
	free(bytes);
	free(path);
	profile_free(profile);
	return saved;
}

int main(int argc, char **argv)
{
	struct recorder_options options = RECORDER_DEFAULT_OPTIONS;
	enum recorder_event event = RECORDER_DEADLINE;
	struct failure failure;
	uint64_t window_ns;

	if (argc != 4 || !duration_parse(argv[2], &window_ns))
		return 2;
	options.sample_hz = SAMPLE_HZ;

	struct recorder *recorder = recorder_new(&options, &failure);
	bool works =
		recorder && recorder_attach(recorder, (pid_t)strtol(argv[1], NULL, 10), &failure);

	if (works)
		say("recording process %s", argv[1]);
	for (int number = 0; works && event == RECORDER_DEADLINE; number++) {
		event = recorder_run(recorder, monotonic_ns() + window_ns, STDIN_FILENO);
		works = save_window(recorder, argv[3], number, &failure);
	}
	recorder_free(recorder);
	return works ? 0 : say_failure(&failure);
}
