#include "formats/rules.h"

#include "util/file.h"
#include "util/text.h"
#include "util/text_file.h"

#include <errno.h>
#include <string.h>

/* A # begins a comment at the start of a line, or after a blank. */
static void cut_comment(char *line)
{
	for (char *at = line; (at = strchr(at, '#')); at++) {
		if (at == line || at[-1] == ' ' || at[-1] == '\t') {
			*at = '\0';
			return;
		}
	}
}

static bool read_rule(char *line, unsigned number, bucket_rules *out, struct failure *failure)
{
	char *equals = strchr(line, '=');

	if (!equals)
		return fail(failure,
			    "'%.80s' has no =. Write name = regex, or put # before a comment.",
			    line);
	*equals = '\0';

	const char *name = text_file_trim(line), *pattern = text_file_trim(equals + 1);

	if (!*name || !*pattern)
		return fail(failure, "there is no %s the =. Write name = regex.",
			    *name ? "pattern after" : "name before");
	if (!strcmp(name, state_names[STATE_GC].key) || !strcmp(name, state_names[STATE_IDLE].key))
		return fail(failure,
			    "%s is a bucket already, which no rule changes. Choose another name.",
			    name);
	if (out->count == RULES_MAX_CNT)
		return fail(failure, "there are over %d rules. Join some with |.", RULES_MAX_CNT);

	struct regex *regex = regex_new(pattern, failure);

	if (!regex)
		return fail(failure,
			    "'%.200s' is not a regular expression: %s. Put \\ before a character "
			    "that stands for itself.",
			    pattern, failure->text);
	vec_push(out, (struct bucket_rule){ text_from_bytes(name, strlen(name)), regex, number });
	return true;
}

static bool read_lines(const char *path, char *text, bucket_rules *out, struct failure *failure)
{
	unsigned number = 0;

	for (char *line; (line = text_file_next_line(&text));) {
		number++;
		cut_comment(line);
		line = text_file_trim(line);
		if (*line && !read_rule(line, number, out, failure))
			return fail(failure, "%s, line %u: %s", path, number, failure->text);
	}
	return out->count ||
	       fail(failure, "%s has no rules. Write one name = regex on each line.", path);
}

bool rules_read(const char *path, bucket_rules *out, struct failure *failure)
{
	size_t size;
	char *bytes = file_read_start(path, RULES_MAX_BYTES + 1, &size);

	if (!bytes)
		return fail(failure, "can't read %s: %s. Check the path.", path, strerror(errno));

	char *text = size <= RULES_MAX_BYTES ? text_file_decode(bytes, size) : NULL;
	bool was_read =
		text ? read_lines(path, text, out, failure)
		     : fail(failure, "%s is %s. Give --rules a text file of name = regex lines.",
			    path, size > RULES_MAX_BYTES ? "over 1 MiB" : "not text");

	free(text);
	free(bytes);
	return was_read;
}
