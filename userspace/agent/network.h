/* The network half: a process with no privileges, which pushes profiles and serves HTTP. */
#pragma once

#include "util/failure.h"

/* Returns when the agent has ended. See channel.h for how it is started. */
bool network_run(struct failure *failure);
