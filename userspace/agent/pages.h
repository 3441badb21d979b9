/* The bodies of /healthz and /metrics: the agent's status, and the network half's own part. */
#pragma once

#include "agent/channel.h"
#include "agent/push.h"

#include <stdio.h>

/* The pusher may be NULL. */
/* Returns whether all is well. */
bool pages_write_health(FILE *out, const struct status *status, struct pusher *pusher);
void pages_write_metrics(FILE *out, const struct status *status, struct pusher *pusher);
