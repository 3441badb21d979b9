/* Reads the samples and the events, with their label sets. */
#pragma once

#include "profile/capture_unpacker.h"

/* Call it after the stacks and the threads. */
void capture_unpack_rows(struct unpacker *unpacker);
