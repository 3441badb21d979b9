/* Converts between the model and the protobuf message. */
#pragma once

#include "profile/profile.h"

#define CAPTURE_FAULT_MALFORMED "its contents are not valid protobuf"

/* What is limited for a whole file, over the messages that have been read so far. */
struct capture_sums {
	uint64_t figure_sum;
	uint64_t incident_cnt;
	uint64_t incident_frame_cnt;
};

/* Returns the packed message for the caller to free. */
uint8_t *capture_message_pack(const struct profile *profile, size_t *out_sz);
/* Returns NULL, and sets what is wrong with it, unless the message is valid. */
struct profile *capture_message_unpack(const uint8_t *body, size_t size, struct capture_sums *sums,
				       const char **out_fault);
