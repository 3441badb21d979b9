#include "cli/messages.h"

#include "cli/commands.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

int say_failure(const struct failure *failure)
{
	say("%s", failure->text);
	return STATUS_FAILED;
}

int say_wrong_usage(const char *command, const struct failure *failure)
{
	say("%s", failure->text);
	fprintf(stderr, "See 'pitviper %s%s--help'.\n", command, *command ? " " : "");
	return STATUS_USAGE;
}

int finish_stdout(int status)
{
	if (!fflush(stdout) && !ferror(stdout))
		return status;
	say("can't write to standard output: %s.", strerror(errno));
	return STATUS_FAILED;
}
