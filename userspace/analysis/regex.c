#include "analysis/regex.h"

#include "util/alloc.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct regex {
	char *pattern;
	pcre2_code *code;
	pcre2_match_data *match;
	bool gave_up;
};

struct regex *regex_new(const char *pattern, struct failure *failure)
{
	PCRE2_UCHAR reason[160];
	PCRE2_SIZE offset;
	int error;
	pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
					 PCRE2_UTF | PCRE2_UCP, &error, &offset, NULL);

	if (!code) {
		pcre2_get_error_message(error, reason, sizeof(reason));
		failure_set(failure, "%s at byte %zu", (const char *)reason, offset);
		return NULL;
	}

	struct regex regex = { alloc_string(pattern), code, pcre2_match_data_create(1, NULL) };

	return alloc_copy(&regex, sizeof(regex));
}

void regex_free(struct regex *regex)
{
	if (!regex)
		return;
	pcre2_match_data_free(regex->match);
	pcre2_code_free(regex->code);
	free(regex->pattern);
	free(regex);
}

bool regex_finds(struct regex *regex, const char *text)
{
	/* One that has run away once would take as long on every other frame. */
	if (regex->gave_up)
		return false;

	int result = pcre2_match(regex->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
				 regex->match, NULL);

	regex->gave_up = result < PCRE2_ERROR_NOMATCH;
	return result >= 0;
}

bool regex_check_searches(const struct regex *regex, struct failure *failure)
{
	return !regex->gave_up || fail(failure,
				       "the pattern '%.200s' takes too long to match. Remove a "
				       "repeat inside a repeat, "
				       "as in (a+)+.",
				       regex->pattern);
}
