/* The message that a path and a TCP port share. */
#pragma once

#include "agent/listener.h"

/* Fails, with what errno says about the address. */
bool listener_explain(const struct listener *listener, const char *address,
		      struct failure *failure);
