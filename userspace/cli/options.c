#include "cli/options.h"

#include "cli/commands.h"
#include "cli/messages.h"
#include "profile/command_line.h"
#include "util/duration.h"
#include "util/size.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

bool read_flag(const struct option_spec *spec, const char *text, struct failure *failure)
{
	*(bool *)spec->out = true;
	return true;
}

bool read_text(const struct option_spec *spec, const char *text, struct failure *failure)
{
	*(const char **)spec->out = text;
	return *text || fail(failure, "a value that isn't empty");
}

/* Returns where the digits end, or NULL if they aren't a number in the range. */
static const char *scan_number(const char *text, uint32_t min, uint32_t max, uint32_t *out)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	*out = number;
	return *text >= '0' && *text <= '9' && number >= min && number <= max ? end : NULL;
}

bool read_number(const struct option_spec *spec, const char *text, struct failure *failure)
{
	const char *end = scan_number(text, spec->min, spec->max, spec->out);

	return (end && !*end) ||
	       fail(failure, "a whole number from %u to %u", spec->min, spec->max);
}

bool read_duration(const struct option_spec *spec, const char *text, struct failure *failure)
{
	return duration_parse(text, spec->out) ||
	       fail(failure, "a time above zero, such as 500ms, 30s, 5m or 1h");
}

bool read_duration_or_zero(const struct option_spec *spec, const char *text,
			   struct failure *failure)
{
	return duration_parse_or_zero(text, spec->out) ||
	       fail(failure, "a time, such as 0, 500ms, 30s or 5m");
}

/* K, KB, Ki and KiB all mean 1,024. */
bool read_size(const struct option_spec *spec, const char *text, struct failure *failure)
{
	return size_parse(text, spec->out) ||
	       fail(failure, "a size of 1K or more, such as 500M or 2G");
}

bool read_pids(const struct option_spec *spec, const char *text, struct failure *failure)
{
	struct pid_list *list = spec->out;
	uint32_t pid;

	/* Spaces and line breaks separate too, as in -p "$(pgrep app)". */
	do {
		text = scan_number(text + strspn(text, " "), 1, INT32_MAX, &pid);
		if (!text || !strchr(", \n", *text))
			return fail(failure, "process ids, such as 1234 or 1234,1240");
		if (!pid_list_has(list, (pid_t)pid))
			vec_push(&list->pids, (pid_t)pid);
	} while (*text++);
	return true;
}

bool read_container(const struct option_spec *spec, const char *text, struct failure *failure)
{
	/* Kubernetes puts the runtime first, as in containerd://ID. */
	const char *id = strstr(text, "://") ? strstr(text, "://") + strlen("://") : text;
	size_t digit_cnt = strspn(id, "0123456789abcdef");

	*(const char **)spec->out = id;
	return (!id[digit_cnt] && digit_cnt >= CONTAINER_ID_MIN_DIGITS &&
		digit_cnt <= CONTAINER_ID_DIGITS) ||
	       fail(failure, "an id of %d to %d hex digits, as 'docker ps' shows",
		    CONTAINER_ID_MIN_DIGITS, CONTAINER_ID_DIGITS);
}

/* scripts/package/help_text.py reads this layout. */
static int print_help(const struct command_spec *command)
{
	int width = 23;

	for (const struct option_spec *spec = command->options; spec->name; spec++)
		width = (int)max_u64(width, strlen("-x, -- ") + strlen(spec->name) +
						    strlen(spec->value_name ?: ""));
	printf("%s\nOptions:\n", command->usage);
	for (const struct option_spec *spec = command->options; spec->name; spec++) {
		char letter[8] = "", spelled[64];

		if (spec->letter)
			snprintf(letter, sizeof(letter), "-%c,", spec->letter);
		snprintf(spelled, sizeof(spelled), "%-3s --%s %s", letter, spec->name,
			 spec->value_name ? spec->value_name : "");
		printf("  %-*s  ", width, spelled);
		for (const char *at = spec->help; *at; at++) {
			putchar(*at);
			if (*at == '\n')
				printf("  %*s  ", width, "");
		}
		putchar('\n');
	}
	printf("\nExamples:\n%s", command->examples);
	return finish_stdout(STATUS_DONE);
}

/* Sets *out_value to a value that is part of the same word, or NULL. */
static const struct option_spec *find_option(const struct option_spec *spec, const char *word,
					     const char **out_value)
{
	bool is_long = word[1] == '-';
	size_t name_sz = strcspn(word + 2, "=");

	if (is_long)
		*out_value = word[2 + name_sz] ? word + 3 + name_sz : NULL;
	else
		*out_value = word[2] ? word + 2 : NULL;
	for (; spec->name; spec++) {
		if (is_long ? strlen(spec->name) == name_sz &&
				      !strncmp(spec->name, word + 2, name_sz)
			    : spec->letter == word[1])
			return spec;
	}
	return NULL;
}

/* Moves *at past a value in the next word. */
static bool read_option(const struct command_spec *command, char **argv, int *at,
			struct failure *failure)
{
	const char *word = argv[*at], *value;
	const struct option_spec *spec = find_option(command->options, word, &value);
	int name_sz = word[1] == '-' ? (int)strcspn(word, "=") : 2;

	/* Without its value, which may be a secret. */
	if (!spec)
		return fail(failure, "%s has no option %.*s.", argv[0], (int)strcspn(word, "="),
			    word);
	if (!spec->value_name && value)
		return fail(failure, "%.*s takes no value.", name_sz, word);
	if (spec->value_name && !value) {
		value = argv[++*at];
		if (!value || !strcmp(value, "--"))
			return fail(failure, "%s needs a value: %s %s.", word, word,
				    spec->value_name);
	}
	return spec->read(spec, value, failure) ||
	       fail(failure, "%.*s takes %s, not '%s'.", name_sz, word, failure->text, value);
}

/* The word may be the URL of a --push that was left out, and the message may go to a journal. */
static int say_dashes_are_missing(const char *command, const char *word)
{
	char *masked = command_line_mask(word, strlen(word));
	struct failure failure;

	failure_set(&failure, "put -- before the command: pitviper %s -- %s ...", command, masked);
	free(masked);
	return say_wrong_usage(command, &failure);
}

int options_read(const struct command_spec *command, int argc, char **argv, struct operands *out)
{
	struct failure failure;
	bool options_ended = false;

	*out = (struct operands){ argv + 1, 0 };
	for (int at = 1; at < argc; at++) {
		const char *word = argv[at];

		if (options_ended || word[0] != '-' || !word[1]) {
			if (!options_ended && command->takes_command)
				return say_dashes_are_missing(argv[0], word);
			out->words[out->count++] = argv[at];
		} else if (!strcmp(word, "--")) {
			options_ended = true;
		} else if (!strcmp(word, "-h") || !strcmp(word, "--help")) {
			return print_help(command);
		} else if (!read_option(command, argv, &at, &failure)) {
			return say_wrong_usage(argv[0], &failure);
		}
	}
	out->words[out->count] = NULL;
	return OPTIONS_READ;
}
