#include "stacks/states.h"

static enum thread_state state_of_selector(enum time_kind kind, enum wait_purpose purpose)
{
	switch (purpose) {
	case PURPOSE_EVENT_LOOP:
	case PURPOSE_NO_PYTHON:
		return STATE_IDLE;
	case PURPOSE_EPOLL_LOOP:
		return kind == TIME_EPOLL ? STATE_IDLE : STATE_IO_WAIT;
	case PURPOSE_POLL_LOOP:
		return kind == TIME_POLL ? STATE_IDLE : STATE_IO_WAIT;
	case PURPOSE_NEXT_JOB:
		return STATE_PARKED;
	case PURPOSE_UNKNOWN:
		return kind == TIME_EPOLL ? STATE_IDLE : STATE_OTHER;
	default:
		return STATE_IO_WAIT;
	}
}

enum thread_state state_of(enum time_kind kind, enum wait_purpose purpose)
{
	if (purpose == PURPOSE_SUPERVISION &&
	    (kind == TIME_EPOLL || kind == TIME_POLL || kind == TIME_LOCK || kind == TIME_IO ||
	     kind == TIME_SLEEP || kind == TIME_OTHER))
		return STATE_PARKED;
	switch (kind) {
	case TIME_CPU:
	case TIME_WAKING:
		return STATE_CPU;
	case TIME_GC_PROBED:
	case TIME_GC_INFERRED:
		return STATE_GC;
	case TIME_EPOLL:
	case TIME_POLL:
		return state_of_selector(kind, purpose);
	case TIME_GIL:
		return STATE_GIL_WAIT;
	case TIME_LOCK:
		return purpose == PURPOSE_NEXT_JOB || purpose == PURPOSE_NO_PYTHON
			       ? STATE_PARKED
			       : STATE_LOCK_WAIT;
	case TIME_IO:
		return purpose == PURPOSE_NEXT_JOB ? STATE_PARKED : STATE_IO_WAIT;
	case TIME_SLEEP:
		/* A loop that has no socket to watch sleeps until its next timer. */
		if (purpose == PURPOSE_EVENT_LOOP)
			return STATE_IDLE;
		return purpose == PURPOSE_NO_PYTHON ? STATE_PARKED : STATE_SLEEP;
	case TIME_RUNQUEUE:
		return STATE_RUNQUEUE;
	case TIME_AWAITING:
		return STATE_AWAITING;
	default:
		return STATE_OTHER;
	}
}
