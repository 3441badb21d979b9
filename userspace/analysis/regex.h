/* Users' regular expressions, which are Python's in all but a few corners. */
#pragma once

#include "util/failure.h"

struct regex;

/* Returns NULL, and sets the failure to what is wrong and where, if it isn't one. */
struct regex *regex_new(const char *pattern, struct failure *failure);
void regex_free(struct regex *regex);
/* Anywhere in the text, as re.search() does. */
bool regex_finds(struct regex *regex, const char *text);
/* Fails if a search was given up, so that regex_finds() may have said no wrongly. */
bool regex_check_searches(const struct regex *regex, struct failure *failure);
