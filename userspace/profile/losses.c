#include "profile/losses.h"

#include "util/alloc.h"

#include <string.h>

const char *loss_explanation(const char *cause)
{
	static const char *const explanations[][2] = {
		{ LOST_UNREADABLE_MEMORY, "a frame was swapped out or just freed" },
		{ LOST_INCONSISTENT_FRAMES, "the sample fell inside a change of frames" },
		{ LOST_PROCESS_NOT_UNDERSTOOD,
		  "taken as a program started, where a few are normal, or in a refused Python" },
		{ LOST_STACK_TOO_DEEP, "over 1,024 frames; the outer ones are <truncated>" },
		{ LOST_NAMES, "a function was freed before its names could be read" },
		{ LOST_RING_FULL, "pitviper fell behind; lower -F or give it more CPU" },
		{ LOST_WAIT_STACK, "a wait ended before its stack could be read" },
		{ LOST_COUNTERS_FULL, "the kernel's counter map filled up; raise --max-stacks" },
		{ LOST_THREADS_FULL, "threads that were not recorded; raise --max-threads" },
		{ LOST_TREE_FULL, "calls folded into <tree full>; raise --max-stacks" },
		{ LOST_CALLS_TOO_DEEP, "calls over 1,024 frames deep, folded into <truncated>" },
		{ LOST_EVENTS_UNREAD, "calls and returns whose memory could not be read" },
		{ LOST_ENTRIES_MISSED,
		  "calls that fired no probe, so others may have gone unseen" },
		{ LOST_STATE_UNKNOWN, "it ran Python code, but shows as <no Python frame>" },
		{ LOST_TASKS_FULL,
		  "no room for more tasks or their stacks; task times are too low" },
		{ LOST_TIMELINE_FULL,
		  "the timeline ends early; raise --max-timeline, or record's --history-size" },
		{ LOST_TASK_CHANGED,
		  "a task ran or ended while it was read; its time is <unknown>" },
		{ LOST_PROCESSES_PUT_OFF,
		  "one of many, which ended before the agent had time to look at it" },
		{ LOST_EPISODES, "pitviper fell behind, so a trigger may not have fired" },
		{ LOST_REQUEST_MARKS,
		  "pitviper fell behind, so the counts of requests are too low" },
		{ LOST_ALLOCATIONS, "pitviper fell behind, or too many sampled blocks were alive, "
				    "so live bytes may be off" },
		{ LOST_NATIVE,
		  "native frames are missing at <unknown native>; the Python ones are whole" },
		{ LOST_AWAITERS, "who awaits a task is <unknown>, or over 64 tasks away" },
	};

	for (size_t i = 0; i < ARRAY_LEN(explanations); i++) {
		if (!strcmp(cause, explanations[i][0]))
			return explanations[i][1];
	}
	return "";
}
