#include "cli/commands.h"

#include "cli/input.h"
#include "cli/messages.h"
#include "formats/report.h"

#define TEXT_DEFAULT_ROWS 15
#define ROWS_NOT_GIVEN UINT32_MAX

int command_report(int argc, char **argv)
{
	struct view view = { 0 };
	uint32_t row_limit = ROWS_NOT_GIVEN;
	bool as_json = false;
	const struct option_spec options[] = {
		VIEW_OPTIONS(&view),
		{ 0, "top", "N", "rows in each table; 0 for all (default 15, with --json all)",
		  read_number, &row_limit, 0, INT32_MAX },
		{ 0, "json", NULL, "print JSON, with times in nanoseconds", read_flag, &as_json },
		{ 0 },
	};
	const struct command_spec command = {
		.usage = "Usage: pitviper report FILE... [OPTIONS]\n\n"
			 "Shows where the time went: by state, GC generation, thread and "
			 "function.\n",
		.examples =
			"  pitviper report app.pvp\n"
			"  pitviper report app.pvp --state gc      # what triggers collections\n"
			"  pitviper report app.pvp --thread MainThread --json\n",
		.options = options,
	};
	struct operands paths;
	struct profile *profile;
	int status = options_read(&command, argc, argv, &paths);

	if (status == OPTIONS_READ)
		status = input_load(argv[0], &paths, &view, &profile);
	if (status != OPTIONS_READ)
		return status;

	struct summary *summary = summary_new(profile, &view);

	if (row_limit == ROWS_NOT_GIVEN)
		row_limit = as_json ? 0 : TEXT_DEFAULT_ROWS;
	if (as_json)
		report_write_json(stdout, summary, row_limit);
	else
		report_write_text(stdout, summary, row_limit);
	summary_free(summary);
	profile_free(profile);
	return finish_stdout(STATUS_DONE);
}
