/* Estimates the memory that a capture's message takes to read, before any of it is spent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Stands for the time that even an empty chunk takes. */
#define CAPTURE_CHUNK_COST_BYTES 4096

/* The message, which need not be in memory all at once. */
struct body_reader {
	const uint8_t *next;
	const uint8_t *end;
	/* Points those two at more of it, or returns false. It is not called past the end. */
	bool (*refill)(struct body_reader *reader);
};

enum capture_cost {
	COST_IS_WITHIN_LIMIT,
	COST_IS_OVER_LIMIT,
	COST_IS_UNKNOWN, /* the message is malformed, or a refill failed */
};

/* Takes the cost from what is left of a limit. It stops as soon as the answer is certain. */
enum capture_cost capture_cost_check(struct body_reader *reader, uint64_t body_sz,
				     uint64_t *left_bytes);
