#include "cli/page.h"

#include "cli/commands.h"
#include "cli/input_coverage.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct html_request page_request_of(const struct input_request *input)
{
	return (struct html_request){
		input->root,	    input->excludes.items,	   input->excludes.count,
		&input->conditions, .has_clock = input->has_clock, .packages = input->packages
	};
}

static bool write_private_page(const struct profile *profile, const struct input_request *input,
			       char **out_path, struct failure *failure)
{
	struct html_request request = page_request_of(input);
	int fd = output_create_scratch(".html", out_path);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "a");

	if (file) {
		html_write(file, profile, &input->view, &request);

		bool has_failed = ferror(file);

		if (!fclose(file) && !has_failed)
			return true;
	}
	failure_set(failure, "can't write %s: %s. Set TMPDIR to a folder with room.", *out_path,
		    strerror(errno));
	if (fd >= 0)
		unlink(*out_path);
	return false;
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

/* Without a display, xdg-open would start a text browser, which can't show the page. */
static const char *find_browser(void)
{
	return is_set("BROWSER")				? getenv("BROWSER")
	       : is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") ? "xdg-open"
								: NULL;
}

/* The browser outlives pitviper, and has none of its streams. Returns 0, or why it didn't start. */
static int start_browser(const char *browser, const char *path)
{
	struct invoker invoker = invoker_find();
	int ends[2], error = 0;

	if (pipe2(ends, O_CLOEXEC))
		return errno;

	pid_t pid = fork();

	if (!pid) {
		int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

		for (int fd = STDIN_FILENO; null_fd >= 0 && fd <= STDERR_FILENO; fd++)
			dup2(null_fd, fd);
		setsid();
		if (invoker_become(&invoker))
			execlp(browser, browser, path, NULL);
		error = errno;
		_exit(write(ends[1], &error, sizeof(error)) < 0);
	}
	if (pid < 0)
		error = errno;
	close(ends[1]);
	if (read(ends[0], &error, sizeof(error)) < 0)
		error = errno;
	close(ends[0]);
	return error;
}

static int show(const char *path)
{
	const char *browser = find_browser();
	int error = browser ? start_browser(browser, path) : 0;

	if (!browser)
		say("there is no display, so open this page in a browser yourself:");
	else if (error)
		say("can't start %s: %s. Open this page in a browser yourself:", browser,
		    strerror(error));
	text_print(stdout, path);
	putchar('\n');
	return finish_stdout(STATUS_DONE);
}

int page_open(const char *command, const struct operands *paths, struct input_request *input)
{
	struct profile *profile;
	struct failure failure;
	char *path = NULL;

	input->keeps_raw_rows = true;

	int status = input_load(command, paths, input, &profile);

	if (status != OPTIONS_READ)
		return status;
	input_coverage_say(profile, NULL);
	input_prepare_for_adding(input, profile);

	bool is_written = (view_has_figures(&input->view, profile) ||
			   fail(&failure, "there is nothing to show: this view has no time. Leave "
					  "out --open to see what there is.")) &&
			  write_private_page(profile, input, &path, &failure);

	status = is_written ? show(path) : say_failure(&failure);
	free(path);
	profile_free(profile);
	return status;
}
