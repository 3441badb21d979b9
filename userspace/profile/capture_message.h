/* Converts between the model and the protobuf message. */
#pragma once

#include "profile/profile.h"

#define CAPTURE_FAULT_MALFORMED "its contents are not valid protobuf"

/* Returns the packed message for the caller to free. */
uint8_t *capture_message_pack(const struct profile *profile, size_t *out_sz);
/* Returns NULL, and sets what is wrong with it, unless the message is valid. */
struct profile *capture_message_unpack(const uint8_t *body, size_t size, const char **out_fault);
