#include "profile/secret_words.h"

#include "util/text.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define RANDOM_MIN_CHARS 20
/* train_resnet50_v2_imagenet1k has four, and 20 random hex digits have nine on average. */
#define RANDOM_MIN_CHANGES 5
#define PREFIXED_MIN_CHARS 12

enum place {
	IN_WORD,
	IN_PATH,
	IN_URL,
};

static bool ends_with_any(const char *name, size_t size, const char *const *endings)
{
	for (; *endings; endings++) {
		size_t ending_sz = strlen(*endings);

		if (ending_sz <= size &&
		    tolower((unsigned char)name[size - ending_sz]) == **endings &&
		    !strncasecmp(name + size - ending_sz, *endings, ending_sz))
			return true;
	}
	return false;
}

static bool ends_in_clear_name(const char *name, size_t size)
{
	static const char *const names[] = { "password", "passwd", "passphrase", "secret", "token",
					     "apikey",	 "_key",   "-key",	 "bearer", NULL };

	return ends_with_any(name, size, names);
}

bool secret_is_named_by_word(const char *word)
{
	return (ends_in_clear_name(word, strlen(word)) && !strchr(word, '/')) ||
	       !strcmp(word, "Basic");
}

bool secret_is_named(const char *name, size_t size)
{
	static const char *const names[] = {
		"pass",		 "passwords",  "passcode", "pwd",	  "pw",	     "secrets",
		"key",		 "keys",       "auth",	   "credentials", "creds",   "cookie",
		"authorization", "credential", "cookies",  "header",	  "headers", "jwt",
		"otp",		 "signature",  "webhook",  "salt",	  "dsn",     "pin",
		"sessionid",	 "session_id", NULL
	};
	static const char *const places[] = { "file", "path", "dir", "stdin", NULL };

	if (text_starts_with(name, "--no-") || ends_with_any(name, size, places))
		return false;
	/* Any part of the name may say so, as in --token-value, but --tokenizer doesn't. */
	for (size_t end = strlen("pw"); end <= size; end++) {
		if (isalpha((unsigned char)name[end - 1]) &&
		    (end == size || !islower((unsigned char)name[end])) &&
		    (ends_in_clear_name(name, end) || ends_with_any(name, end, names)))
			return true;
	}
	return false;
}

static bool has_issuers_prefix(const char *run)
{
	static const char *const prefixes[] = { "AKIA", "ASIA",	 "AIza", "eyJ",		"ghp_",
						"gho_", "ghs_",	 "ghu_", "github_pat_", "glpat-",
						"hf_",	"pypi-", "sk-",	 "sk_live_",	"sk_test_",
						"xox",	NULL };

	for (const char *const *prefix = prefixes; *prefix; prefix++) {
		if (text_starts_with(run, *prefix))
			return true;
	}
	return false;
}

static bool looks_random(const unsigned char *run, size_t size)
{
	size_t change_cnt = 0;
	bool has_digit = false;

	for (size_t i = 1; i < size; i++) {
		has_digit |= isdigit(run[i]) != 0;
		change_cnt += (isdigit(run[i - 1]) && isalpha(run[i])) ||
			      (isalpha(run[i - 1]) && isdigit(run[i])) ||
			      (islower(run[i - 1]) && isupper(run[i]));
	}
	return size >= RANDOM_MIN_CHARS && has_digit && change_cnt >= RANDOM_MIN_CHANGES;
}

/* Base64 has slashes, but in a URL they end a part of the path. */
static bool is_token_char(char c, bool is_url)
{
	return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '+' ||
	       (c == '/' && !is_url);
}

static const char *find_token(const char *text, const char *end, bool is_url)
{
	for (const char *run = text, *at = text; run < end; run = ++at) {
		while (at < end && is_token_char(*at, is_url))
			at++;
		if (looks_random((const unsigned char *)run, at - run) ||
		    (at - run >= PREFIXED_MIN_CHARS && has_issuers_prefix(run)))
			return run;
	}
	return NULL;
}

static bool starts_json(const char *at)
{
	return *at == '{' && (!at[1] || strchr("\"'\\*", at[1]));
}

/* Finds what follows NAME=, a URL's path, the brace of JSON, or the colon of a secret's name. */
static const char *find_value(const char *text, const char *end, bool is_url)
{
	for (const char *at = text, *name = text; at < end; at++) {
		if (*at == '=' || starts_json(at) || (is_url && (*at == '?' || *at == '#')) ||
		    (*at == ':' && at[1] != ':' && !is_url && secret_is_named(name, at - name)))
			return at + 1;
		if (*at == ':' || *at == '/')
			name = at + 1;
	}
	return NULL;
}

static bool is_path(const char *word)
{
	return *word == '/' || text_starts_with(word, "./") || text_starts_with(word, "../");
}

static bool print_until_secret(FILE *out, const char *text, const char *end, enum place place)
{
	const char *value = find_value(text, end, place == IN_URL);
	/* Folders are often named by hashes. */
	const char *token =
		place == IN_PATH ? NULL : find_token(text, value ?: end, place == IN_URL);

	fwrite(text, 1, (token ?: value ?: end) - text, out);
	return token || value;
}

/* From after the scheme. A password may have any character, since not all parsers are strict. */
static bool print_url(FILE *out, const char *rest)
{
	const char *at_sign = strrchr(rest, '@');

	/* This @ may as well be inside a secret of the query. */
	if (at_sign && rest + strcspn(rest, "?=") < at_sign)
		return true;
	if (at_sign) {
		fputs(SECRET_MASK "@", out);
		rest = at_sign + 1;
	}

	const char *colon = rest + strcspn(rest, ":/[?#=");

	/* No port, but a password whose @ was cut off, or comes after a space. */
	if (!at_sign && *colon == ':' && !strchr("/,;?", colon[1 + strspn(colon + 1, DIGITS)]))
		return true;
	return print_until_secret(out, rest, rest + strlen(rest), IN_URL);
}

/* Of a start such as lr= or log.level=, or 0. A name in capitals is a variable's. */
static size_t setting_name_size(const char *word)
{
	size_t size = strspn(word, "abcdefghijklmnopqrstuvwxyz" DIGITS "_.-");

	return islower((unsigned char)*word) && word[size] == '=' && !secret_is_named(word, size) &&
			       !find_token(word, word + size, false)
		       ? size + 1
		       : 0;
}

bool secret_print_harmless_start(FILE *out, const char *word, bool is_variable)
{
	if (!is_variable)
		word += fwrite(word, 1, setting_name_size(word), out);

	const char *end = word + strlen(word), *scheme_end = strstr(word, "://");
	const char *at_sign = strrchr(word, '@'), *value = word + strcspn(word, "={");
	const char *user_end = word + strcspn(word, ":/");

	if (scheme_end && scheme_end < word + strcspn(word, "={@")) {
		if (print_until_secret(out, word, scheme_end, IN_WORD))
			return true;
		fputs("://", out);
		return print_url(out, scheme_end + strlen("://"));
	}
	if (text_ends_with(word, ".py") && (is_path(word) || !strpbrk(word, "=:{"))) {
		fputs(word, out);
		return false;
	}
	if (is_path(word))
		return print_until_secret(out, word, end, IN_PATH);
	/* USER:PASSWORD@HOST, or Oracle's USER/PASSWORD@HOST. */
	if (at_sign && user_end < at_sign && user_end < value) {
		if (value < at_sign)
			return true;
		fputs(SECRET_MASK "@", out);
		word = at_sign + 1;
	}
	return print_until_secret(out, word, end, IN_WORD);
}
