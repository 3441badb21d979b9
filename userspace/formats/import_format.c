#include "formats/import_format.h"

#include "analysis/regex.h"
#include "util/alloc.h"
#include "util/text.h"
#include "util/text_file.h"

#include <string.h>

#define SNIFFED_BYTES 32
#define PERF_SCRIPT_SNIFFED_BYTES 65536

/* It starts with one of its message's fields, whose contents soon have a byte that no text has. */
static bool is_pprof(const char *start, size_t size)
{
	if (!*start || !strchr("\x0a\x12\x1a\x22\x2a\x32\x48\x5a", *start) ||
	    (size > 1 && !start[1] && *start != '\x32'))
		return false;
	for (size_t i = 0; i < size && i < SNIFFED_BYTES; i++) {
		if ((start[i] > 0 && start[i] < '\t') || (start[i] >= 0x10 && start[i] < '\033'))
			return true;
	}
	return false;
}

/* A marshalled dict whose first key is a tuple of three. The top bit marks a shared object. */
static bool is_pstats(const char *start, size_t size)
{
	return size > 2 && (start[0] & 0x7f) == '{' &&
	       ((start[1] & 0x7f) == ')' || (start[1] & 0x7f) == '(') && start[2] == 3;
}

/* A sample's heading, such as "python3 412 [001] 5123.456789: 250000 cpu-clock:". */
static bool is_perf_script(const char *start)
{
	struct regex *heading =
		regex_new("^(#.*\\n)*+[^;\\n]{1,40} \\d+(/\\d+)? +(\\[\\d+\\] +)?\\d+\\.\\d{6,9}: ",
			  &(struct failure){ 0 });
	char *text = text_from_bytes(start, strnlen(start, PERF_SCRIPT_SNIFFED_BYTES));
	bool is_found = regex_finds(heading, text);

	free(text);
	regex_free(heading);
	return is_found;
}

static bool is_json(const char *start, size_t size)
{
	const char *at = start + text_file_bom_size(start, size);

	at += strspn(at, " \t\r\n");
	return *at == '{' && at[1 + strspn(at + 1, " \t\r\n")] == '"';
}

bool import_format_find(const char *start, size_t size, const char *name, enum file_format *out,
			struct failure *failure)
{
	*out = is_pprof(start, size)  ? FORMAT_PPROF
	       : is_json(start, size) ? FORMAT_SPEEDSCOPE
				      : FORMAT_COLLAPSED;
	if (is_pstats(start, size))
		return fail(failure,
			    "%s is a pstats file, as cProfile writes, which has callers and no "
			    "stacks. Convert it with 'flameprof --format=log', or make a capture "
			    "with 'pitviper trace'.",
			    name);
	if (size > 3 && text_starts_with(start, "MOJ") && start[3] < '\t')
		return fail(failure,
			    "%s is in Austin's binary MOJO format. Convert it with mojo2austin, "
			    "from the package austin-python.",
			    name);
	if (text_starts_with(start, "PERFILE2") || is_perf_script(start))
		return fail(failure,
			    "%s is %s. Convert it with FlameGraph's script: perf script | "
			    "stackcollapse-perf.pl.",
			    name,
			    text_starts_with(start, "PERFILE2") ? "perf's own data"
								: "the output of 'perf script'");
	return true;
}
