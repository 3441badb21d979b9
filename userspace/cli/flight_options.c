#include "cli/flight_options.h"

#include "util/duration.h"

#include <string.h>

/* For an incident's own length, beyond its rule's limit. */
#define INCIDENT_ROOM_NS (30 * NS_PER_S)
#define TIME_MAX_NS (86400 * NS_PER_S)

static const struct flight_options defaults = FLIGHT_DEFAULT_OPTIONS;

/* A variable can't be repeated, so commas separate rules too. */
bool read_triggers(const struct option_spec *spec, const char *text, struct failure *failure)
{
	char *copy = alloc_string(text), *rest = copy;
	bool is_read = true;

	while (is_read && rest)
		is_read = trigger_list_add(spec->out, strsep(&rest, ","), failure);
	free(copy);
	return is_read;
}

bool read_history_size(const struct option_spec *spec, const char *text, struct failure *failure)
{
	const uint64_t *bytes = spec->out;

	return (read_size(spec, text, failure) && *bytes >= FLIGHT_MIN_BYTES &&
		*bytes <= FLIGHT_MAX_BYTES) ||
	       fail(failure, "a size from %lluK to %lluG, such as 32M", FLIGHT_MIN_BYTES >> 10,
		    FLIGHT_MAX_BYTES >> 30);
}

static bool settle_time(uint64_t *time_ns, uint64_t default_ns, const char *option,
			struct failure *failure)
{
	if (*time_ns == FLIGHT_NOT_GIVEN)
		*time_ns = default_ns;
	return *time_ns <= TIME_MAX_NS || fail(failure, "%s takes at most 24h.", option);
}

static bool settle_trigger_time(const struct flight_options *flight, uint64_t *time_ns,
				uint64_t default_ns, const char *option, struct failure *failure)
{
	if (*time_ns != FLIGHT_NOT_GIVEN && !flight->triggers.count)
		return fail(failure, "%s needs --trigger RULE.", option);
	return settle_time(time_ns, default_ns, option, failure);
}

static bool settle_shared(struct flight_options *flight, uint64_t default_before_ns,
			  struct failure *failure)
{
	if (flight->history_bytes == FLIGHT_NOT_GIVEN)
		flight->history_bytes = defaults.history_bytes;
	return settle_trigger_time(flight, &flight->before_ns, default_before_ns, "--before",
				   failure) &&
	       settle_trigger_time(flight, &flight->after_ns, defaults.after_ns, "--after",
				   failure) &&
	       settle_trigger_time(flight, &flight->cooldown_ns, defaults.cooldown_ns, "--cooldown",
				   failure);
}

static void mark_requests_for_rules(struct recorder_options *recorder)
{
	if (trigger_list_limit_ns(&recorder->flight.triggers, INCIDENT_REQUEST))
		recorder->marks_requests = true;
}

bool flight_settle_for_record(struct recorder_options *recorder, struct failure *failure)
{
	struct flight_options *flight = &recorder->flight;
	bool has_history =
		flight->makes_timeline || flight->triggers.count || recorder->marks_requests;
	uint64_t longest_limit_ns = 0;

	if (flight->makes_timeline && flight->triggers.count)
		return fail(failure, "give either --timeline or --trigger, not both. An incident "
				     "has a timeline anyway.");
	if (!has_history && flight->history_bytes != FLIGHT_NOT_GIVEN)
		return fail(failure,
			    "--history-size needs --timeline, --requests or --trigger RULE.");
	if (!settle_shared(flight, defaults.before_ns, failure))
		return false;
	for (size_t i = 0; i < flight->triggers.count; i++)
		longest_limit_ns = max_u64(longest_limit_ns, flight->triggers.items[i].limit_ns);
	flight->history_ns =
		flight->before_ns + longest_limit_ns + INCIDENT_ROOM_NS + flight->after_ns;
	if (flight->makes_timeline)
		flight->history_ns = UINT64_MAX;
	mark_requests_for_rules(recorder);
	if (!has_history)
		*flight = (struct flight_options){ 0 };
	return true;
}

bool flight_settle_for_agent(struct recorder_options *recorder, struct failure *failure)
{
	struct flight_options *flight = &recorder->flight;

	if (!settle_time(&flight->history_ns, defaults.history_ns, "--history", failure) ||
	    !settle_shared(flight, min_u64(defaults.before_ns, flight->history_ns), failure))
		return false;
	if (!flight->history_ns)
		flight->history_bytes = 0;
	if (!flight->history_ns && recorder->marks_requests)
		return fail(failure, "--requests needs a history. Leave out --history 0.");
	if (!flight->triggers.count)
		return true;
	mark_requests_for_rules(recorder);
	if (!flight->history_ns)
		return fail(failure, "--trigger needs a history. Leave out --history 0.");
	for (size_t i = 0; i < flight->triggers.count; i++) {
		const struct trigger *trigger = &flight->triggers.items[i];
		uint64_t wait_ns = trigger->kind == INCIDENT_CPU
					   ? flight->after_ns
					   : max_u64(flight->after_ns, FLIGHT_END_PATIENCE_NS);

		if (trigger->kind != INCIDENT_CRASH &&
		    trigger->limit_ns + wait_ns > flight->history_ns)
			return fail(failure,
				    "%s, with the %s that is kept after it, is longer than the "
				    "history of %s. "
				    "Shorten it, or raise --history.",
				    trigger->text, duration_format(wait_ns).text,
				    duration_format(flight->history_ns).text);
	}
	/* The history would have lost the incident itself by the time it is read. */
	if (flight->after_ns >= flight->history_ns)
		return fail(failure,
			    "--after, at %s, leaves none of the history of %s for the incident. "
			    "Shorten it, or raise --history.",
			    duration_format(flight->after_ns).text,
			    duration_format(flight->history_ns).text);
	return flight->before_ns <= flight->history_ns ||
	       fail(failure,
		    "--before is longer than the history of %s. Shorten it, or raise --history.",
		    duration_format(flight->history_ns).text);
}
