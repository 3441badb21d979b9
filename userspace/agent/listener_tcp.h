/* The listener's TCP side. */
#pragma once

#include "agent/listener.h"

bool listener_bind_port(struct listener *listener, const char *address, struct failure *failure);
