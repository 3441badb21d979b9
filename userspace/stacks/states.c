#include "stacks/states.h"

enum thread_state state_of(enum time_kind kind, enum poll_purpose poll_purpose)
{
	static const enum thread_state polls[] = {
		[POLL_FOR_IO] = STATE_IO_WAIT,
		[POLL_IN_EVENT_LOOP] = STATE_IDLE,
		[POLL_PURPOSE_UNKNOWN] = STATE_OTHER,
	};

	switch (kind) {
	case TIME_CPU:
	case TIME_WAKING:
		return STATE_CPU;
	case TIME_GC_PROBED:
	case TIME_GC_INFERRED:
		return STATE_GC;
	case TIME_IDLE:
		return STATE_IDLE;
	case TIME_POLL:
		return polls[poll_purpose];
	case TIME_GIL:
		return STATE_GIL_WAIT;
	case TIME_LOCK:
		return STATE_LOCK_WAIT;
	case TIME_IO:
		return STATE_IO_WAIT;
	case TIME_SLEEP:
		return STATE_SLEEP;
	case TIME_RUNQUEUE:
		return STATE_RUNQUEUE;
	case TIME_AWAITING:
		return STATE_AWAITING;
	default:
		return STATE_OTHER;
	}
}
