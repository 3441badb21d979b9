/* Takes the secrets out of a command line, and keeps what names the program. */
#pragma once

#include <stddef.h>

/* What is read of one. */
#define COMMAND_LINE_MAX_BYTES 2048

/*
 * Takes arguments with a NUL between them, as /proc has them, or one text in which spaces have
 * joined them. Returns one line of valid UTF-8, for the caller to free. Masking that changes
 * nothing.
 */
char *command_line_mask(const void *bytes, size_t size);
