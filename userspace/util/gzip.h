/* Compresses a stream as gzip does. A failed write shows in the file's error flag. */
#pragma once

#include <stdio.h>

struct gzip;

struct gzip *gzip_start(FILE *out);
void gzip_write(struct gzip *gzip, const void *data, size_t size);
/* Frees it, and leaves the file open. */
void gzip_finish(struct gzip *gzip);
