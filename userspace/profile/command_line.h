/* Takes the secrets out of a command line, and keeps what names the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What is read of one. */
#define COMMAND_LINE_MAX_BYTES 2048

/*
 * Takes arguments with a NUL between them, as /proc has them, or one text in which spaces have
 * joined them. Returns one line of valid UTF-8, for the caller to free. Masking that changes
 * nothing.
 */
char *command_line_mask(const void *bytes, size_t size);
/* From the first `size` bytes of a process's arguments, as the kernel has them. NULL if empty. */
char *command_line_of_arguments(const char *words, size_t size, bool is_cut);
