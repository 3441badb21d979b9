/* Whole-file reading and writing. These set errno when they fail. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Reads until the buffer is full or the input ends. Returns the size read, or -1. */
ssize_t file_read_fully(int fd, void *buffer, size_t size);
bool file_write_fully(int fd, const void *data, size_t size);
/* Returns up to max_sz bytes with a NUL after them, for the caller to free, or NULL. */
char *file_read_start(const char *path, size_t max_sz, size_t *out_sz);
/* For a target's file: its owner could hold up an ordinary open for 45 s. */
char *file_read_start_unless_leased(const char *path, size_t max_sz);
