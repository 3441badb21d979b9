/* Finds who runs a collection that was under way before anyone was watching. */
#pragma once

#include "stacks/catalog.h"

/*
 * A collector that is stuck in a finalizer has let the GIL go, so the thread that holds it now is
 * innocent. Sets *out, and returns true, if the requested thread is such a collector.
 */
bool collector_is_in_finalizer(struct catalog *catalog, struct walk *walk,
			       struct walker_request request, struct py_collector *out);
