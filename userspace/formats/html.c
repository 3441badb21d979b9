/* The data is gzipped and in base64, so no name ever meets the HTML parser. */
#include "formats/html.h"

#include "formats/html_data.h"
#include "formats/html_diff.h"
#include "portable.h"
#include "util/alloc.h"
#include "util/gzip.h"

#include <string.h>

#define DATA_BLANK "@DATA@"

/* scripts/inline-viewer makes the file. */
__asm__(".pushsection .rodata\nviewer_page:\n.incbin \"" VIEWER_PAGE_PATH
	"\"\n.byte 0\n.popsection");
extern const char viewer_page[] __attribute__((visibility("hidden")));

struct buffer {
	FILE *file;
	char *bytes;
	size_t size;
};

/* Only a lack of memory fails it, and that ends the program everywhere. */
static void buffer_close(struct buffer *buffer)
{
	if (ferror(buffer->file) || fclose(buffer->file))
		abort();
}

static void write_base64(FILE *out, const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		size_t byte_cnt = min_u64(size - at, 3);
		uint32_t bits = 0;

		for (size_t i = 0; i < byte_cnt; i++)
			bits |= (uint32_t)bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			fputc(i <= byte_cnt ? digits[bits >> (18 - 6 * i) & 63] : '=', out);
	}
}

/* Closes the buffer, and frees it. */
static void write_page(FILE *out, struct buffer *json)
{
	const char *blank = strstr(viewer_page, DATA_BLANK);
	struct buffer compressed;

	buffer_close(json);
	compressed.file = alloc_stream(&compressed.bytes, &compressed.size);

	struct gzip *gzip = gzip_start(compressed.file);

	gzip_write(gzip, json->bytes, json->size);
	gzip_finish(gzip);
	buffer_close(&compressed);

	fwrite(viewer_page, 1, blank - viewer_page, out);
	write_base64(out, (const uint8_t *)compressed.bytes, compressed.size);
	fputs(blank + strlen(DATA_BLANK), out);
	free(compressed.bytes);
	free(json->bytes);
}

void html_write(FILE *out, const struct profile *profile, const struct view *view,
		const struct html_request *request)
{
	struct buffer json;

	json.file = alloc_stream(&json.bytes, &json.size);
	html_data_write(json.file, profile, view, request);
	write_page(out, &json);
}

void html_write_diff(FILE *out, const struct diff_report *report,
		     const struct html_request *request)
{
	struct buffer json;

	json.file = alloc_stream(&json.bytes, &json.size);
	html_diff_write(json.file, report, request);
	write_page(out, &json);
}
