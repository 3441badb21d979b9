#include "commands.h"

#include "cli/commands.h"
#include "profile/capture.h"
#include "util/text.h"

#include <json-c/json.h>

/* seeds.py has the number of these. */
static const char *const commands[] = {
	"report FILE --top 0",
	"report FILE --json",
	"report FILE --tree --buckets",
	"report FILE --tree --show-all --lines",
	"report FILE --tree --buckets --json",
	"report FILE --callers e --children e --sort self",
	"report FILE --callers e --children e --json",
	"report FILE --by thread --sort scheduled --reverse",
	"report FILE --by process --sort name",
	"report FILE --by service --json",
	"report FILE --sort average",
	"report FILE FILE --json",
	"export FILE -f collapsed",
	"export FILE -f collapsed --fold --paths",
	"export FILE -f pprof",
	"export FILE -f speedscope",
	"export FILE -f pstats",
	"export FILE -f callgrind",
	"export FILE -f chrome",
	"export FILE -f html",
	"export FILE -f capture",
	"export FILE FILE -f capture",
	"diff FILE FILE --fail-above 1",
	"diff FILE FILE --json",
	"diff FILE FILE -o -",
	"report FILE --by endpoint --waits --slowest 20",
	"report FILE --by endpoint --waits --slowest 20 --json",
};

static const char *const filters[] = {
	"",
	"--clock cpu",
	"--clock task",
	"--tasks",
	"--state gc",
	"--state idle --state io_wait",
	"--thread MainThread",
	"--pid 7",
	"--where service=shop",
	"--from 200us",
	"--to -1ms",
	"--root a",
	"--exclude r[ey]",
	"--rate 100",
	"--rate 1000000",
	"--memory live",
	"--memory peak --pid 7",
};

struct written {
	char *bytes;
	size_t size;
};

static void check_json(struct written out)
{
	json_tokener *tokener = json_tokener_new_ex((int)out.size / 2 + 2);

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);

	json_object *root = json_tokener_parse_ex(tokener, out.bytes, (int)out.size);

	check(root);
	json_object_put(root);
	json_tokener_free(tokener);
}

static void check_safe_for_a_terminal(struct written out)
{
	for (char *rest = out.bytes, *line; (line = strsep(&rest, "\n"));) {
		char *printable = text_printable(line);

		check(!strcmp(printable, line));
		free(printable);
	}
}

static void check_is_capture(struct written out)
{
	struct input_stream *stream = input_stream_open(fuzz_file_of(out.bytes, out.size)->path);
	struct failure failure;
	struct profile *profile = capture_read(stream, &failure);

	if (!profile)
		fuzz_fail(failure.text, __FILE__, __LINE__);
	profile_free(profile);
	input_stream_close(stream);
}

static void check_output(const char *words, struct written out)
{
	if (strstr(words, "--json") || strstr(words, "speedscope") || strstr(words, "chrome"))
		check_json(out);
	else if (strstr(words, "capture"))
		check_is_capture(out);
	else if (strstr(words, "html") || strstr(words, "-o -"))
		check_utf8(out.bytes);
	else if (!strstr(words, "pprof") && !strstr(words, "pstats"))
		check_safe_for_a_terminal(out);
}

static int run_words(const char *words, const char *path)
{
	char *copy = alloc_string(words), *argv[32] = { copy }, *rest;
	int argc = 0;

	for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
		argv[argc++] = strcmp(word, "FILE") ? word : (char *)path;

	int status = !strcmp(copy, "report")   ? command_report(argc, argv)
		     : !strcmp(copy, "export") ? command_export(argc, argv)
					       : command_diff(argc, argv);

	free(copy);
	return status;
}

bool run_command(const char *words, const char *path)
{
	FILE *real_out = stdout, *real_errors = stderr;
	struct written out, errors;

	stdout = open_memstream(&out.bytes, &out.size);
	stderr = open_memstream(&errors.bytes, &errors.size);

	int status = run_words(words, path);

	fclose(stdout);
	fclose(stderr);
	stdout = real_out;
	stderr = real_errors;
	/* A profile doesn't differ from itself. */
	check(status != STATUS_ABOVE_LIMIT);
	check(status == STATUS_DONE || errors.size);
	check_safe_for_a_terminal(errors);
	if (status == STATUS_DONE)
		check_output(words, out);
	free(out.bytes);
	free(errors.bytes);
	return status == STATUS_DONE;
}

/* Half of all values choose none, since each filter refuses many profiles. */
static const char *choose_filter(uint8_t choice)
{
	return filters[choice < 128 ? choice % ARRAY_LEN(filters) : 0];
}

bool run_chosen_command(const uint8_t choice[CHOICE_BYTES], const char *path)
{
	char *words = alloc_format("%s %s %s", commands[choice[0] % ARRAY_LEN(commands)],
				   choose_filter(choice[1]), choose_filter(choice[2]));
	bool succeeded = run_command(words, path);

	free(words);
	return succeeded;
}
