/* Reads a small text file as editors save it: with any line ending, a BOM, or in UTF-16. */
#pragma once

#include <stddef.h>

/* Returns its text, without a BOM, for the caller to free; or NULL if it isn't text. */
char *text_file_decode(const char *bytes, size_t size);
/* Cuts the next line out of the text, and moves on. Returns NULL at the end. */
char *text_file_next_line(char **text);
/* In place. No-break spaces go too, which pasting from a web page brings. */
char *text_file_trim(char *text);
/* Of the UTF-8 byte order mark that starts the bytes, or 0. */
size_t text_file_bom_size(const char *bytes, size_t size);
/* Puts a NUL in place of a line's ending, and returns where the next line starts. */
char *text_file_end_line(char *end);
