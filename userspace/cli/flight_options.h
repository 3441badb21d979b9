/* The flight recorder's options, which record and agent share. */
#pragma once

#include "cli/options.h"
#include "recorder/recorder.h"

/* Until they are settled, so that a default can be told from a choice. */
#define FLIGHT_NOT_GIVEN UINT64_MAX
#define FLIGHT_UNSETTLED_OPTIONS                                                                   \
	{                                                                                          \
		.history_ns = FLIGHT_NOT_GIVEN, .history_bytes = FLIGHT_NOT_GIVEN,                 \
		.before_ns = FLIGHT_NOT_GIVEN, .after_ns = FLIGHT_NOT_GIVEN,                       \
		.cooldown_ns = FLIGHT_NOT_GIVEN                                                    \
	}

option_reader read_triggers;	 /* struct trigger_list */
option_reader read_history_size; /* uint64_t, in bytes */

/* clang-format off */
#define HISTORY_SIZE_OPTION(flight)                                                                \
	{ 0, "history-size", "SIZE", "memory for the history (default 12M)", read_history_size,    \
	  &(flight)->history_bytes }
#define TRIGGER_OPTIONS(flight)                                                                    \
	{ 0, "trigger", "RULE", "such as 'stall>200ms' or crash; may be repeated", read_triggers,  \
	  &(flight)->triggers },                                                                   \
	{ 0, "before", "TIME", "what is kept before an incident (default 30s)",                    \
	  read_duration_or_zero, &(flight)->before_ns },                                           \
	{ 0, "after", "TIME", "what is kept after it (default 2s)", read_duration_or_zero,         \
	  &(flight)->after_ns }
/* clang-format on */

/* These fill in the defaults, or fail if the options don't go together. */
bool flight_settle_for_record(struct recorder_options *recorder, struct failure *failure);
bool flight_settle_for_agent(struct recorder_options *recorder, struct failure *failure);
