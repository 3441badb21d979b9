/* record --trigger: waits for a rule to fire, and saves that incident alone. */
#pragma once

#include "cli/destination.h"
#include "cli/session.h"

/* The output is reserved. Ends the session, and returns the exit status. */
int first_incident_record(struct session *session, struct destination *destination);
