/* The secret that a client shows to get a profile. No message ever quotes it. */
#pragma once

#include "util/failure.h"

#define TOKEN_MAX_BYTES 4096

/* Padded with NULs. All NULs is no token. */
struct token {
	char text[TOKEN_MAX_BYTES + 1];
};

bool token_read(struct token *token, const char *path, struct failure *failure);
/* Takes the same time wherever they differ. */
bool token_matches(const struct token *token, const char *shown);
