/* How far the hook has got into the live processes. */
#pragma once

#include <stdint.h>

struct marking_progress {
	uint32_t marked_process_cnt;
	uint32_t invited_process_cnt; /* that have not loaded the hook yet */
	const char *refusal;	      /* why the first that can't take it can't; or NULL */
};
