#include "agent/incidents.h"

#include "util/duration.h"
#include "util/say.h"
#include "util/text.h"

#include <inttypes.h>

#define SUPPRESSED_LOG_PAUSE_NS (60 * NS_PER_S)

static void log_firing(const char *text)
{
	say("%s", text);
}

void incidents_begin(const struct incidents *incidents)
{
	recorder_watch_firings(incidents->recorder, log_firing);
}

static void save_ready(const struct incidents *incidents, bool is_last)
{
	for (struct profile *profile;
	     (profile = recorder_take_incident(incidents->recorder, is_last));
	     profile_free(profile)) {
		const struct incident *incident = &profile->incidents.items[0];

		stamp_apply(incidents->stamp, profile);

		struct capture_id id = {
			incident_time_unix_ns(incident) / NS_PER_MS,
			incident_kind_names[incident->kind],
			profile->processes.count ? profile_process(profile, 0)->key.pid : 0,
		};

		capture_writer_add(incidents->writer, id, profile);
	}
}

static void log_suppressed(struct incidents *incidents, size_t rule)
{
	uint64_t new_cnt = recorder_count_firings(incidents->recorder, rule).suppressed_cnt -
			   incidents->logged_suppressed_cnt[rule];

	if (!new_cnt)
		return;
	if (say_with_pause(&incidents->suppressions[rule], SUPPRESSED_LOG_PAUSE_NS,
			   "%" PRIu64 " more %s of %s suppressed, as like an earlier one or "
			   "one of too many. To list them, report the folder with --incidents.",
			   new_cnt, text_plural(new_cnt, "firing", "firings"),
			   incidents->triggers->items[rule].text))
		incidents->logged_suppressed_cnt[rule] += new_cnt;
}

void incidents_work(struct incidents *incidents)
{
	save_ready(incidents, false);
	for (size_t i = 0; i < incidents->triggers->count; i++)
		log_suppressed(incidents, i);
}

void incidents_end(const struct incidents *incidents)
{
	save_ready(incidents, true);
	for (size_t i = 0; i < incidents->triggers->count; i++) {
		struct trigger_counts counts = recorder_count_firings(incidents->recorder, i);

		say("in all, %s fired %" PRIu64 " %s, and %" PRIu64 " more %s suppressed.",
		    incidents->triggers->items[i].text, counts.fired_cnt,
		    text_plural(counts.fired_cnt, "time", "times"), counts.suppressed_cnt,
		    text_plural(counts.suppressed_cnt, "was", "were"));
	}
}
