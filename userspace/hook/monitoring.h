/* What monitoring.c registers, and monitoring_events.c provides. */
#pragma once

#include "hook/hook.h"

#define MONITORING_EVENT_CNT 9

enum event_use {
	FOR_FUNCTIONS,
	FOR_C_CALLS,
	IMPLIED_BY_C_CALLS,
};

struct monitoring_event {
	const char *name;
	py_vectorcall *callback;
	enum event_use use;
};

extern const struct monitoring_event monitoring_events[MONITORING_EVENT_CNT];
/* sys.monitoring.MISSING, once the events are claimed. */
extern PyObject *missing_argument;
