/* Reads the samples, timeline and incidents of formats 1 to 5, which had a table for each. */
#pragma once

#include "profile/capture_unpacker.h"

void capture_unpack_v5(struct unpacker *unpacker);
