#include "cli/messages.h"

#include "cli/commands.h"
#include "util/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void say(const char *format, ...)
{
	char line[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	char *printable = text_printable(line);

	fprintf(stderr, "pitviper: %s\n", printable);
	free(printable);
}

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
