/*
 * The line is read word by word. A word is secret because of the option before it, which this file
 * knows, or by its own look, which secret_words.c knows.
 *
 * A secret may have spaces in it. Where the arguments are apart, its mask reaches to the end of its
 * argument. In an old capture, an import or a process's own title they are joined, and the mask
 * reaches to the next word that is surely an option or a program, or for source code to the end of
 * the line. A value that is the mask already reaches no further, so a stored line reads back as it
 * is.
 */
#include "profile/command_line.h"

#include "profile/secret_words.h"
#include "util/alloc.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t\n\r"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARS LOWER_CASE UPPER_CASE "0123456789_-."
#define PYTHON_FLAGS "bBdEiIOPqRsSuvx"

/* What the next word is, by the words before it. */
#define PID_LIMIT (4U << 20)

enum value_kind {
	VALUE_PLAIN,
	VALUE_SECRET,
	VALUE_SECRETS,		  /* one or more, as in --auth USER PASSWORD */
	VALUE_MORE_SECRETS,	  /* up to the next option or program */
	VALUE_PASSWORD_OR_NUMBER, /* -p is as often a port or a pid */
	VALUE_USER,		  /* which may be USER:PASSWORD */
	VALUE_VARIABLE,		  /* NAME=VALUE, for an environment */
	VALUE_SOURCE,
};

/* Whose one-letter options take a password or source code, perhaps in the same word. */
struct known_program {
	const char *name; /* how it starts */
	const char *secret_letters;
	const char *source_letters;
};

struct masker {
	FILE *out;
	char *line; /* what `out` holds, after a flush */
	size_t line_sz;
	bool is_joined;
	enum value_kind next;
	const struct known_program *program;
};

static const struct known_program KNOWN_PROGRAMS[] = {
	{ "python", "", "c" },	  { "pypy", "", "c" },	   { "mysql", "p", "e" },
	{ "mariadb", "p", "e" },  { "mongo", "p", "" },	   { "sshpass", "p", "" },
	{ "redis-cli", "a", "" }, { "ldap", "w", "" },	   { "7z", "p", "" },
	{ "zip", "P", "" },	  { "unzip", "P", "" },	   { "curl", "bdHu", "" },
	{ "perl", "", "eE" },	  { "ruby", "", "e" },	   { "node", "", "ep" },
	{ "php", "", "r" },	  { "openssl", "kK", "" },
};

static const struct known_program *find_program(const char *word)
{
	const char *name = text_base_name(word);

	for (size_t i = 0; i < ARRAY_LEN(KNOWN_PROGRAMS); i++) {
		if (text_starts_with(name, KNOWN_PROGRAMS[i].name) && !strpbrk(word, "=:@"))
			return &KNOWN_PROGRAMS[i];
	}
	return NULL;
}

static bool is_python(const struct known_program *program)
{
	return program && strchr(program->source_letters, 'c');
}

static bool is_any_of(const char *text, size_t size, const char *const *choices)
{
	for (; *choices; choices++) {
		if (strlen(*choices) == size && !strncmp(text, *choices, size))
			return true;
	}
	return false;
}

static enum value_kind value_of_option(const char *name, size_t size)
{
	static const char *const sources[] = { "--command", "--eval", "--execute", NULL };
	static const char *const users[] = {
		"-u", "-U", "--user", "--proxy-user", "--login", NULL
	};
	static const char *const variables[] = { "-e", "--env", "--setenv", NULL };
	static const char *const pairs[] = { "--auth", "--basic-auth", NULL };
	static const char *const passwords[] = { "-p", "-P", NULL };

	if (secret_is_named(name, size) &&
	    ((name[size - 1] == 's' && name[size - 2] != 's') || is_any_of(name, size, pairs)))
		return VALUE_SECRETS;
	if (secret_is_named(name, size) || (size == 2 && name[1] == 'H'))
		return VALUE_SECRET;
	if (is_any_of(name, size, passwords))
		return VALUE_PASSWORD_OR_NUMBER;
	if (is_any_of(name, size, variables))
		return VALUE_VARIABLE;
	if (is_any_of(name, size, users))
		return VALUE_USER;
	/* An interpreter or a shell may have any name, and flags before the c, as in -lc. */
	if (is_any_of(name, size, sources) ||
	    (name[size - 1] == 'c' && strspn(name + 1, LOWER_CASE UPPER_CASE) == size - 1))
		return VALUE_SOURCE;
	return VALUE_PLAIN;
}

/* Returns the size of a one-letter option at the word's start whose value may be secret, or 0. */
static size_t find_short_option(const struct known_program *program, const char *word,
				enum value_kind *out_kind)
{
	size_t at = 1 + (is_python(program) ? strspn(word + 1, PYTHON_FLAGS) : 0);

	if (program && word[at] && strchr(program->source_letters, word[at])) {
		*out_kind = VALUE_SOURCE;
		return at + 1;
	}
	if (program && word[at] && strchr(program->secret_letters, word[at])) {
		*out_kind = VALUE_SECRET;
		return at + 1;
	}
	*out_kind = VALUE_PASSWORD_OR_NUMBER;
	/* -print and -port=80 are long options. */
	return word[1] == 'p' && !strchr("=", word[1 + strspn(word + 1, LOWER_CASE "-_")]) ? 2 : 0;
}

/* For gunicorn -c is a file, and for celery a number. */
static bool is_setting(const char *word)
{
	static const char *const suffixes[] = { ".py",	 ".ini", ".conf", ".cfg", ".toml",
						".yaml", ".yml", ".json", NULL };
	const char *suffix = strrchr(word, '.');

	return !word[strspn(word, "0123456789")] ||
	       (!word[strspn(word, NAME_CHARS "/")] && suffix &&
		is_any_of(suffix, strlen(suffix), suffixes));
}

/* multiprocessing starts its processes with -c, and only the module says what they are. */
static const char *find_known_source(const char *source)
{
	static const char *const starts[] = { "from multiprocessing.spawn ",
					      "from multiprocessing.forkserver ",
					      "from multiprocessing.resource_tracker " };

	if (text_starts_with(source, "import sys; "))
		source += strlen("import sys; ");
	for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
		if (text_starts_with(source, starts[i]))
			return starts[i];
	}
	return "";
}

static char *copy_word(const char *text)
{
	size_t size = strcspn(text, BLANKS);
	char *word = alloc_copy(text, size + 1);

	word[size] = '\0';
	return word;
}

static const char *after_word(const char *text)
{
	return text + strcspn(text, BLANKS);
}

static bool starts_with_mask(const char *text)
{
	return text_starts_with(text, SECRET_MASK) &&
	       after_word(text) == text + strlen(SECRET_MASK);
}

static bool ends_joined_secret(const char *text)
{
	char *word = copy_word(text);
	bool is_surely_option =
		*word == '-' && (word[1] == '-' ? isalpha((unsigned char)word[2])
						: isalpha((unsigned char)word[1]) && !word[2]);
	bool ends =
		is_surely_option || is_python(find_program(word)) || text_ends_with(word, ".py");

	free(word);
	return ends;
}

/* These return where the text goes on after what they have printed or masked. */
static const char *mask_secret(struct masker *masker, const char *secret)
{
	const char *end = after_word(secret);

	fputs(SECRET_MASK, masker->out);
	if (!masker->is_joined)
		return end + strlen(end);
	if (starts_with_mask(secret))
		return end;
	for (const char *next; *(next = end + strspn(end, BLANKS)) && !ends_joined_secret(next);)
		end = after_word(next);
	return end;
}

static const char *mask_source(struct masker *masker, const char *source)
{
	const char *start = find_known_source(source);

	fprintf(masker->out, "%s" SECRET_MASK, start);
	if (masker->is_joined && text_starts_with(source, start) &&
	    starts_with_mask(source + strlen(start)))
		return after_word(source + strlen(start));
	return source + strlen(source);
}

/* `word` is a copy of the first word of `text`. */
static const char *put_plain(struct masker *masker, const char *text, const char *word,
			     bool is_variable)
{
	if (!secret_print_harmless_start(masker->out, word, is_variable))
		return after_word(text);
	if (!masker->is_joined || !text_ends_with(word, SECRET_MASK))
		return mask_secret(masker, text);
	fputs(SECRET_MASK, masker->out);
	return after_word(text);
}

static bool lists_ports_or_pids(const char *word)
{
	for (char *end; *word; word = end + strspn(end, ",:")) {
		if (!strchr("0123456789,:", *word) || strtoull(word, &end, 10) > PID_LIMIT)
			return false;
	}
	return true;
}

static const char *put_value(struct masker *masker, enum value_kind kind, const char *text,
			     const char *word)
{
	bool is_whole = masker->is_joined || !*after_word(text);
	bool is_url = text_starts_with(word + strspn(word, NAME_CHARS "+"), "://");
	bool is_number = !word[strspn(word, "0123456789,:")];

	if (kind == VALUE_SOURCE && (is_python(masker->program) || !is_whole || !is_setting(word)))
		return mask_source(masker, text);
	if (kind == VALUE_SOURCE) {
		fputs(word, masker->out);
		return after_word(text);
	}
	if (kind == VALUE_SECRET || kind == VALUE_SECRETS ||
	    (kind == VALUE_PASSWORD_OR_NUMBER && !(is_whole && lists_ports_or_pids(word))) ||
	    (kind == VALUE_USER && strchr(word, ':') && !is_url && !is_number))
		return mask_secret(masker, text);
	return put_plain(masker, text, word, kind == VALUE_VARIABLE);
}

static bool is_option(const struct masker *masker, const char *word)
{
	char after_name = word[strspn(word, NAME_CHARS)];
	enum value_kind unused;

	return *word == '-' && (!after_name || after_name == '=' ||
				find_short_option(masker->program, word, &unused));
}

static const char *put_option(struct masker *masker, const char *text, const char *word)
{
	enum value_kind kind;
	size_t name_sz = find_short_option(masker->program, word, &kind), value_at = name_sz;

	if (!name_sz) {
		name_sz = strspn(word, NAME_CHARS);
		kind = value_of_option(word, name_sz);
		value_at = name_sz + (word[name_sz] == '=');
		/* As in -eKEY=VALUE and -Dname=VALUE. */
		if (word[name_sz] && word[1] != '-' && kind != VALUE_SOURCE)
			kind = VALUE_SECRET;
	}
	fwrite(word, 1, value_at, masker->out);
	if (word[name_sz])
		return put_value(masker, kind, text + value_at, word + value_at);
	if (is_python(masker->program) && word[1] != '-' && strchr(word, 'm'))
		masker->program = NULL;
	/* In bash -c -e SOURCE, -e takes no variable. */
	if (kind != VALUE_PLAIN && (kind != VALUE_VARIABLE || masker->next != VALUE_SOURCE))
		masker->next = kind;
	return after_word(text);
}

static void note_operand(struct masker *masker, enum value_kind kind, const char *word)
{
	static const char *const setters[] = { "env", "sudo", "export", NULL };
	const char *name = text_base_name(word);

	if (is_any_of(name, strlen(name), setters) || (kind == VALUE_VARIABLE && strchr(word, '=')))
		masker->next = VALUE_VARIABLE;
	if (secret_is_named_by_word(word))
		masker->next = VALUE_SECRET;
	/* After Python's script, the options are the script's. */
	if (is_python(masker->program) && (strchr(word, '/') || text_ends_with(word, ".py")))
		masker->program = NULL;
	if (!text_ends_with(word, ".py"))
		masker->program = find_program(word) ?: masker->program;
}

static const char *put_word(struct masker *masker, const char *text, const char *word)
{
	enum value_kind kind = masker->next;
	bool is_long_option =
		text_starts_with(word, "--") && (!word[2] || islower((unsigned char)word[2]));

	if (kind == VALUE_MORE_SECRETS && !ends_joined_secret(text))
		return mask_secret(masker, text);

	/* In a joined line, one mask covers them all. */
	bool has_more = kind == VALUE_SECRETS && !masker->is_joined;

	kind = kind == VALUE_SECRETS	    ? VALUE_SECRET
	       : kind == VALUE_MORE_SECRETS ? VALUE_PLAIN
					    : kind;
	/* A password may start with a dash too. Source code follows all of a shell's options. */
	if (is_option(masker, word) && (kind != VALUE_SECRET || is_long_option)) {
		masker->next = kind == VALUE_SOURCE || kind == VALUE_VARIABLE ? kind : VALUE_PLAIN;
		return put_option(masker, text, word);
	}
	/* Or the option before it was a flag, and this one has a secret of its own. */
	masker->next = is_option(masker, word) ? value_of_option(word, strlen(word))
		       : has_more	       ? VALUE_MORE_SECRETS
					       : VALUE_PLAIN;
	fflush(masker->out);

	size_t start = masker->line_sz;
	const char *rest = put_value(masker, kind, text, word);

	/* Only what is left has a say, or masking the result again would give another. */
	fflush(masker->out);
	note_operand(masker, kind, masker->line + start);
	return rest;
}

static void put_text(struct masker *masker, const char *text)
{
	while (*text) {
		size_t blank_cnt = strspn(text, BLANKS);

		fwrite(text, 1, blank_cnt, masker->out);
		text += blank_cnt;
		if (!*text)
			break;

		char *word = copy_word(text);

		text = put_word(masker, text, word);
		free(word);
	}
}

static char *mask(const char *bytes, size_t size)
{
	struct masker masker = { .is_joined = !memchr(bytes, '\0', size) };

	masker.out = alloc_stream(&masker.line, &masker.line_sz);
	for (size_t at = 0; at < size;) {
		size_t argument_sz = strnlen(bytes + at, size - at);
		char *argument = text_from_bytes(bytes + at, argument_sz);

		if (at)
			fputc(' ', masker.out);
		put_text(&masker, argument);
		free(argument);
		at += argument_sz + 1;
	}
	fclose(masker.out);
	return masker.line;
}

char *command_line_mask(const void *bytes, size_t size)
{
	char *line = mask(bytes, size);

	if (!memchr(bytes, '\0', size))
		return line;

	/* It is stored joined, and must read back the same. */
	char *joined = mask(line, strlen(line));

	free(line);
	return joined;
}

char *command_line_of_arguments(const char *words, size_t size, bool is_cut)
{
	const char *last_end = memrchr(words, '\0', size);

	/* Of an argument that is cut, too little may be left to tell that it is a secret. */
	if (is_cut && last_end)
		size = last_end - words;
	while (size && !words[size - 1])
		size--;
	return size ? command_line_mask(words, size) : NULL;
}
