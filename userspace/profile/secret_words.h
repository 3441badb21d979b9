/* What tells a secret in one word of a command line: its name, its shape, or its place in a URL. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define SECRET_MASK "***"

/* Of an option or a header, such as --db-password or X-Api-Key. */
bool secret_is_named(const char *name, size_t size);
/* The same for a plain word, which must be clearer, since "auth" may be a module. */
bool secret_is_named_by_word(const char *word);
/*
 * Prints what is harmless of a word that nothing before it marks as a secret. Returns whether the
 * rest of the word is secret, which the caller then masks. A variable's value is, whatever its
 * name.
 */
bool secret_print_harmless_start(FILE *out, const char *word, bool is_variable);
