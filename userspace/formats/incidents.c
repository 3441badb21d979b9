#include "formats/incidents.h"

#include "formats/place.h"
#include "formats/report.h"
#include "formats/resident.h"
#include "formats/states_json.h"
#include "formats/verdict.h"
#include "portable.h"

/* Beyond these, each gets only its headline. */
#define WHOLE_VERDICTS_MAX 3
#define LABEL_CELLS 9

bool incident_is_shown(const struct profile *profile, const struct view *view,
		       const struct incident *incident)
{
	struct incident_range range = verdict_range(profile, incident);

	return view_has_thread(view, profile, incident->thread) &&
	       (!profile->coverage.is_cut || range.from_ns < range.to_ns);
}

void incident_write_text(FILE *out, const struct profile *profile, const struct incident *incident,
			 const uint8_t *owners)
{
	struct verdict verdict = verdict_spell(profile, incident, owners);
	struct incident_range range = verdict_range(profile, incident);

	fprintf(out, "%s\n", verdict.headline);
	vec_for_each(fact, &verdict.facts) {
		fprintf(out, "  %-*s  %s\n", LABEL_CELLS, fact->label, fact->text);
		vec_for_each(frame, &fact->frames)
			fprintf(out, "  %*s    %s\n", LABEL_CELLS, "", *frame);
	}
	if (range.from_ns < range.to_ns && profile->timeline.count &&
	    !profile->coverage.capture_cnt)
		fprintf(out, "  %-*s  --from %.6fs --to %.6fs\n", LABEL_CELLS, "Range",
			(double)range.from_ns / NS_PER_S, (double)range.to_ns / NS_PER_S);
	verdict_free(&verdict);
}

void incidents_write_view(FILE *out, const struct profile *profile, const struct view *view)
{
	size_t count = 0;

	vec_for_each(incident, &profile->incidents) {
		if (!incident_is_shown(profile, view, incident))
			continue;
		if (++count <= WHOLE_VERDICTS_MAX) {
			incident_write_text(out, profile, incident, NULL);
			fputc('\n', out);
			continue;
		}

		struct verdict verdict = verdict_spell(profile, incident, NULL);

		fprintf(out, "%s, at %s\n", verdict.headline,
			moment_format(incident_time_unix_ns(incident)).text);
		verdict_free(&verdict);
	}
	if (count > WHOLE_VERDICTS_MAX)
		fputs("For these last, use --json, or report their own captures.\n\n", out);
}

static void put_conduct(json_object *row, const struct profile *profile,
			const struct conduct *conduct, enum view_clock clock)
{
	json_put_amount(row, "tid", conduct->tid);
	json_put_text(row, "thread", profile_string(profile, conduct->thread_name));
	states_put_json(row, &(struct view){ clock }, conduct->state_ns);
	json_put_text(row, "cause", state_names[conduct->cause].key);
	place_put_stack(row, "stack", profile, conduct->node);
	json_put_amount(row, "stack_time", conduct->node_ns);
}

static void put_process(json_object *row, const struct profile *profile, uint32_t index)
{
	json_put_amount(row, "pid", profile_process(profile, index)->key.pid);
	json_put_text(row, "command",
		      profile_string(profile, profile_process(profile, index)->command));

	json_object *labels = json_put_object(row, "labels");

	table_for_each(const struct label, label, &profile->labels) {
		if (label->key.process == index)
			json_put_text(labels, profile_string(profile, label->key.name),
				      profile_string(profile, label->value));
	}
}

static void put_memory(json_object *row, const struct profile *profile,
		       const struct incident *incident)
{
	memory_trends trends = verdict_memory_trends(profile, incident);

	resident_put_json(
		row,
		memory_trend_of(&trends, profile_thread(profile, incident->thread)->key.process));
	memory_trends_free(&trends);

	json_object *heap = json_put_array(row, "heap");

	vec_for_each(type, &profile->heap_types) {
		if (!verdict_has_heap_type(profile, incident, type))
			continue;

		json_object *entry = json_append_object(heap);

		json_put_text(entry, "name", profile_string(profile, type->type));
		json_put_amount(entry, "count", type->object_cnt);
		json_put_amount(entry, "bytes", type->object_bytes);
	}
}

void incident_put_json(json_object *row, const struct profile *profile,
		       const struct incident *incident)
{
	json_put_optional_text(row, "rule", profile_string(profile, incident->rule));
	json_put_text(row, "kind", incident_kind_names[incident->kind]);
	json_put_amount(row, "start", incident->start_unix_ns);
	json_put_number(row, "offset",
			(int64_t)incident->start_unix_ns - (int64_t)profile->start_unix_ns);
	json_put_amount(row, "duration", incident->duration_ns);
	json_put_bool(row, "began_earlier", incident->began_earlier);
	json_put_bool(row, "ongoing", incident->is_ongoing);
	json_put_bool(row, "estimated", incident->is_estimate);
	json_put_bool(row, "shares_thread", incident->shares_thread);
	put_process(row, profile, profile_thread(profile, incident->thread)->key.process);
	put_conduct(row, profile, &incident->culprit,
		    incident->kind == INCIDENT_REQUEST ? VIEW_CLOCK_TASK : VIEW_CLOCK_WALL);
	json_put_optional_text(row, "task", profile_string(profile, incident->task));
	json_put_optional_text(row, "endpoint", profile_string(profile, incident->labels.endpoint));
	json_put_optional_text(row, "trace_id", profile_string(profile, incident->trace_id));
	json_put_optional_text(row, "on", profile_string(profile, incident->labels.peer));
	place_put_stack(row, "waker_stack", profile, incident->labels.holder);
	if (incident->has_holder)
		put_conduct(json_put_object(row, "holder"), profile, &incident->holder,
			    VIEW_CLOCK_WALL);
	else
		json_put_null(row, "holder");
	if (!incident->rule)
		return;
	json_put_amount(row, "holder_count", incident->holder_cnt);
	json_put_amount(row, "cpu_time", incident->cpu_ns);
	json_put_amount(row, "signal", incident->signal);
	json_put_bool(row, "out_of_memory", incident->is_out_of_memory);
	if (incident->kind == INCIDENT_RSS || incident->is_out_of_memory)
		put_memory(row, profile, incident);
}

void incidents_put_json(json_object *root, const struct profile *profile, const struct view *view)
{
	json_object *list = json_put_array(root, "incidents");

	vec_for_each(incident, &profile->incidents) {
		if (incident_is_shown(profile, view, incident))
			incident_put_json(json_append_object(list), profile, incident);
	}
}

void incident_put_verdict(json_object *row, const struct profile *profile,
			  const struct incident *incident, const uint8_t *owners)
{
	struct verdict verdict = verdict_spell(profile, incident, owners);
	struct incident_range range = verdict_range(profile, incident);
	json_object *facts = json_put_array(row, "facts");

	json_put_text(row, "headline", verdict.headline);
	json_put_amount(row, "fromNs", range.from_ns);
	json_put_amount(row, "toNs", range.to_ns);
	vec_for_each(fact, &verdict.facts) {
		json_object *entry = json_append_object(facts);
		json_object *frames = json_put_array(entry, "frames");

		json_put_text(entry, "label", fact->label);
		json_put_text(entry, "text", fact->text);
		vec_for_each(frame, &fact->frames)
			json_append_text(frames, *frame);
	}
	verdict_free(&verdict);
}
