/* Which feed a trace takes. It is decided first, since each loads its own BPF programs. */
#pragma once

#include "recorder/recorder.h"
#include "target/proc.h"

enum trace_via {
	VIA_AUTO,
	VIA_HOOK,
	VIA_USDT,
};

/* Sets *out to VIA_HOOK or VIA_USDT, or fails with what stands in the way of both. */
bool feed_choose_for_running(const struct pid_list *pids, enum trace_via wanted,
			     enum trace_via *out, struct failure *failure);
