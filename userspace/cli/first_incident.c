#include "cli/first_incident.h"

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/recording.h"
#include "formats/incidents.h"
#include "util/duration.h"

static void log_firing(const char *text)
{
	say("%s", text);
}

static void announce(const struct trigger_list *triggers)
{
	char *rules = alloc_string(triggers->items[0].text);

	for (size_t i = 1; i < triggers->count; i++) {
		char *more = alloc_format("%s or %s", rules, triggers->items[i].text);

		free(rules);
		rules = more;
	}
	say("armed, and waiting for %s.", rules);
	free(rules);
}

static void summarise(const struct profile *profile, const struct destination *destination)
{
	incidents_write_text(stderr, profile);
	if (!destination_is_stdout(destination))
		say("saved the incident, in %s of recording. Read it with: pitviper report %s",
		    duration_format(profile->duration_ns).text, destination->path);
}

/* A wait for an incident may last for days, and needs only the history. */
static void drop_window(struct session *session, void *context)
{
	profile_free(recorder_close_window(session->recorder));
}

int first_incident_record(struct session *session, struct destination *destination)
{
	struct recorder *recorder = session->recorder;

	recorder_watch_firings(recorder, log_firing);
	announce(&session->plan->recorder.flight.triggers);
	session_run(session, (struct session_chore){ drop_window });

	struct profile *profile =
		recorder_take_incident(recorder, false) ?: recorder_take_incident(recorder, true);

	if (!profile) {
		say("nothing fired in %s, so no capture was written.",
		    duration_format(recorder_progress(recorder).elapsed_ns).text);
		return recording_end(session, true) ?: STATUS_FAILED;
	}

	/* The incident is what was asked for, even if it is the command's crash. */
	bool saved = recording_save(profile, destination, NULL);

	if (saved)
		summarise(profile, destination);
	profile_free(profile);
	return recording_end(session, saved);
}
