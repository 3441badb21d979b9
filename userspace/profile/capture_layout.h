/* The bytes around a capture's messages. All numbers are little-endian. */
#pragma once

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#define ZLIB_CONST
#include <zlib.h>

/* The first byte is not text, and a transfer that changes line ends breaks the rest. */
#define CAPTURE_MAGIC "\x89PVP\r\n\x1a\n"
#define CAPTURE_MAGIC_BYTES 8
#define CAPTURE_FIRST_CHUNKED_VERSION 6

struct capture_header {
	char magic[CAPTURE_MAGIC_BYTES];
	uint32_t version;
	union {
		/* The count is at the start, so that a copy that lacks its end still has it. */
		struct {
			uint32_t chunk_cnt;
			uint32_t checksum;
		};
		struct {
			uint32_t body_sz;
			uint32_t compressed_sz;
		} v5;
	};
};

struct chunk_header {
	uint32_t body_sz;
	uint32_t compressed_sz;
	uint32_t checksum;
};

static inline uint32_t capture_header_checksum(const struct capture_header *header)
{
	return htole32(
		crc32(0, (const uint8_t *)header, offsetof(struct capture_header, checksum)));
}

static inline uint32_t chunk_checksum(const struct chunk_header *header, const uint8_t *compressed)
{
	uLong of_sizes = crc32(0, (const uint8_t *)header, offsetof(struct chunk_header, checksum));

	return htole32(crc32(of_sizes, compressed, le32toh(header->compressed_sz)));
}
