#include "cli/commands.h"

#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "formats/collapsed.h"

#include <sys/stat.h>

static bool read_format(const struct option_spec *spec, const char *text, struct failure *failure)
{
	*(const char **)spec->out = text;
	return !strcmp(text, "collapsed") || fail(failure, "collapsed");
}

static bool check_spares_inputs(const char *path, const struct operands *inputs,
				struct failure *failure)
{
	struct stat output, input;

	for (int i = 0; i < inputs->count && !stat(path, &output); i++) {
		if (!stat(inputs->words[i], &input) && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			return fail(failure,
				    "-o %s would replace the capture itself. Choose another name.",
				    path);
	}
	return true;
}

int command_export(int argc, char **argv)
{
	struct view view = { 0 };
	const char *format = NULL, *output_path = "-";
	bool whole_paths = false;
	const struct option_spec options[] = {
		{ 'f', "format", "FORMAT", "collapsed", read_format, &format },
		{ 'o', "output", "FILE", "where to write (default: standard output)", read_text,
		  &output_path },
		{ 0, "paths", NULL, "whole paths, not only file names", read_flag, &whole_paths },
		VIEW_OPTIONS(&view),
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper export FILE... -f FORMAT [OPTIONS]\n\n"
			 "Writes a capture in a format that other tools read.\n",
		.examples = "  pitviper export app.pvp -f collapsed --clock cpu | flamegraph.pl > "
			    "cpu.svg\n",
		.options = options,
	};
	struct operands paths;
	struct profile *profile;
	struct failure failure;
	struct output output;
	int status = options_read(&command, argc, argv, &paths);

	if (status != OPTIONS_READ)
		return status;
	if (!format) {
		failure_set(&failure, "name a format: -f collapsed.");
		return say_wrong_usage(argv[0], &failure);
	}
	if (!check_spares_inputs(output_path, &paths, &failure))
		return say_wrong_usage(argv[0], &failure);
	status = input_load(argv[0], &paths, &view, &profile);
	if (status != OPTIONS_READ)
		return status;

	bool written = output_open(&output, output_path, false, &failure);

	if (written) {
		collapsed_write(output.file, profile, &view, whole_paths);
		written = output_commit(&output, &failure);
	}
	profile_free(profile);
	return written ? STATUS_DONE : say_failure(&failure);
}
