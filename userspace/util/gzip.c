#include "util/gzip.h"

#include "util/alloc.h"

#define ZLIB_CONST
#include <zlib.h>

#define WINDOW_BITS_WITH_GZIP_HEADER (MAX_WBITS + 16)

struct gzip {
	FILE *out;
	z_stream stream;
};

static void *allocate(void *unused, unsigned int count, unsigned int size)
{
	return alloc_resize(NULL, count, size);
}

static void release(void *unused, void *block)
{
	free(block);
}

struct gzip *gzip_start(FILE *out)
{
	struct gzip *gzip = alloc_zeroed(1, sizeof(*gzip));

	*gzip = (struct gzip){ out, { .zalloc = allocate, .zfree = release } };
	/* With memory assured, only wrong arguments can fail it. */
	if (deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
			 WINDOW_BITS_WITH_GZIP_HEADER, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		abort();
	return gzip;
}

static void drain(struct gzip *gzip, int flush)
{
	unsigned char chunk[BUFSIZ];

	do {
		gzip->stream.next_out = chunk;
		gzip->stream.avail_out = sizeof(chunk);
		deflate(&gzip->stream, flush);
		fwrite(chunk, 1, sizeof(chunk) - gzip->stream.avail_out, gzip->out);
	} while (!gzip->stream.avail_out);
	gzip->stream.next_out = NULL;
}

void gzip_write(struct gzip *gzip, const void *data, size_t size)
{
	gzip->stream.next_in = data;
	gzip->stream.avail_in = size;
	drain(gzip, Z_NO_FLUSH);
}

void gzip_finish(struct gzip *gzip)
{
	drain(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	free(gzip);
}
