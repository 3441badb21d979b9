/* Tells whether the system call that a thread sleeps in would go on after a signal's handler. */
#pragma once

#include "cpython/interpreter.h"
#include "inspect/inspection.h"
#include "slots.h"

/* False wherever that isn't sure. */
bool blocked_call_resumes(const struct interpreter *interpreter, const struct process_slot *slot,
			  const struct thread_inspection *thread);
