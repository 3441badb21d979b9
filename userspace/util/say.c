#include "util/say.h"

#include "util/text.h"

#include <stdarg.h>
#include <stdlib.h>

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
