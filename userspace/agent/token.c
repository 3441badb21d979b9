#include "agent/token.h"

#include "util/file.h"
#include "util/text_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FILE_MAX_BYTES (4UL * TOKEN_MAX_BYTES)

/* Returns what is wrong with the text, or NULL. */
static const char *take_token(struct token *token, char *text)
{
	for (char *line; (line = text_file_next_line(&text));) {
		const char *word = text_file_trim(line);
		size_t word_sz = strlen(word);

		if (word_sz && *token->text)
			return "it has more than one line";
		if (word_sz > TOKEN_MAX_BYTES)
			return "it is over 4,096 bytes long";
		for (const char *at = word; *at; at++) {
			if (*at <= ' ' || *at > '~')
				return "it has a space, or a character that isn't ASCII";
		}
		memcpy(token->text, word, word_sz);
	}
	return *token->text ? NULL : "it is empty";
}

bool token_read(struct token *token, const char *path, struct failure *failure)
{
	size_t size;
	char *bytes = file_read_start(path, FILE_MAX_BYTES, &size);

	*token = (struct token){ 0 };
	if (!bytes)
		return fail(failure, "can't read the token in %s: %s. Check --token-file.", path,
			    strerror(errno));

	char *text = text_file_decode(bytes, size);
	const char *fault = text ? take_token(token, text) : "it isn't text";

	free(text);
	free(bytes);
	return !fault ||
	       fail(failure,
		    "can't use the token in %s: %s. Put one word there, such as the output "
		    "of 'openssl rand -hex 16'.",
		    path, fault);
}

bool token_matches(const struct token *token, const char *shown)
{
	struct token padded = { 0 };
	volatile unsigned char difference = 0;

	/* One that is too long fills the last byte, which no token does. */
	memcpy(padded.text, shown, strnlen(shown, sizeof(padded.text)));
	for (size_t i = 0; i < sizeof(padded.text); i++)
		difference |= padded.text[i] ^ token->text[i];
	return *token->text && !difference;
}
