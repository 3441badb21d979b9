#include "formats/html_panels.h"

#include "analysis/request_figures.h"
#include "formats/html_json.h"
#include "formats/incidents.h"
#include "formats/own_code_table.h"
#include "formats/requests_table.h"
#include "formats/resident.h"
#include "formats/states_text.h"
#include "portable.h"

#define SUMMARY_ROWS_MAX 50
#define SUMMARY_NAME_CELLS 60
#define SLOWEST_PER_ENDPOINT 5

static void put_findings(json_object *object, const struct profile *profile,
			 const struct view *view, const struct own_code *code)
{
	struct summary *summary = summary_new(profile, view);
	char *text;
	size_t text_sz;
	FILE *out = alloc_stream(&text, &text_sz);

	states_write_findings(out, summary, code->pools.unshared_cpu_ns);
	resident_write_finding(out, summary);
	fclose(out);
	json_put_text(object, "findings", text);
	free(text);
	summary_free(summary);
}

static void append_entries(json_object *list, const struct html_selection *selection,
			   const struct own_code *code, const own_entries *rows)
{
	const struct numbering *numbering =
		rows == &code->endpoints ? &selection->label_texts : &selection->functions;

	for (size_t i = 0; i < min_u64(own_code_count_large(rows), SUMMARY_ROWS_MAX); i++) {
		const struct own_entry *entry = &rows->items[i];
		struct own_words words =
			own_code_spell(selection->profile, code, rows, entry, SUMMARY_NAME_CELLS);
		json_object *row = json_append_object(list);

		json_put_amount(row, "number", numbering->numbers[entry->key]);
		json_put_amount(row, "busy", entry->total_ns);
		json_put_amount(row, "cpu", own_entry_cpu_ns(entry));
		html_json_put_printable(row, "name", words.name);
		html_json_put_printable(row, "mostly", words.mostly);
		free(words.name);
		free(words.mostly);
	}
}

static void put_summary(json_object *object, const struct html_selection *selection,
			const struct view *view)
{
	struct own_code code = own_code_sum(selection->profile, view, selection->owners);

	put_findings(object, selection->profile, view, &code);
	append_entries(json_put_array(object, "endpoints"), selection, &code, &code.endpoints);
	append_entries(json_put_array(object, "entries"), selection, &code, &code.entries);
	own_code_free(&code);
}

static void append_verdict(json_object *list, const struct html_selection *selection,
			   const struct incident *incident)
{
	json_object *row = json_append_object(list);

	incident_put_verdict(row, selection->profile, incident, selection->owners);
	html_json_put_printable(row, "endpoint",
				profile_string(selection->profile, incident->labels.endpoint));
	if (selection->threads.is_used[incident->thread])
		json_put_amount(row, "thread", selection->threads.numbers[incident->thread]);
	else
		json_put_null(row, "thread");
}

static void append_incidents(json_object *list, const struct html_selection *selection)
{
	vec_for_each(incident, &selection->profile->incidents) {
		if (incident_is_shown(selection->profile, &selection->view, incident))
			append_verdict(list, selection, incident);
	}
}

static void put_requests(json_object *object, const struct html_selection *selection)
{
	const struct profile *profile = selection->profile;
	request_rows rows = request_rows_sum(profile, &selection->view);
	incident_list slowest = request_list_slowest(profile, &selection->view, SIZE_MAX);
	uint32_t *listed_cnts = alloc_zeroed(profile->strings.entries.count, sizeof(*listed_cnts));
	json_object *endpoints = json_put_array(object, "endpoints");
	json_object *verdicts = json_put_array(object, "slowest");

	vec_for_each(row, &rows) {
		json_object *entry = json_append_object(endpoints);

		html_json_put_printable(entry, "name", profile_string(profile, row->endpoint));
		json_put_amount(entry, "time", row->time_ns);
		requests_put_figures(entry, row);
	}
	vec_for_each(request, &slowest) {
		if (listed_cnts[request->labels.endpoint]++ < SLOWEST_PER_ENDPOINT)
			append_verdict(verdicts, selection, request);
	}
	free(listed_cnts);
	free(slowest.items);
	free(rows.items);
}

static void append_trends(json_object *list, const struct html_selection *selection)
{
	const struct profile *profile = selection->profile;
	memory_trends trends = memory_trends_find(profile, UINT64_MAX);

	vec_for_each(trend, &trends) {
		if (!selection->processes.is_used[trend->process])
			continue;

		json_object *row = json_append_object(list);
		json_object *moments = json_put_array(row, "atNs");
		json_object *sizes = json_put_array(row, "bytes");

		json_put_amount(row, "process", selection->processes.numbers[trend->process]);
		resident_put_json(row, trend);
		vec_for_each(reading, &trend->readings) {
			json_object_array_add(
				moments, json_object_new_uint64(excess_u64(
						 reading->at_unix_ns, profile->start_unix_ns)));
			json_object_array_add(
				sizes, json_object_new_uint64(reading_resident_bytes(reading)));
		}
	}
	memory_trends_free(&trends);
}

static void append_sources(json_object *list, const struct profile *profile,
			   const source_files *sources)
{
	vec_for_each(source, sources) {
		json_object *row = json_append_object(list);

		html_json_put_printable(row, "file", profile_string(profile, source->file));
		json_put_optional_text(row, "problem", source->problem ?: "");
		json_put_text(row, "text", source->text ?: "");
		json_put_bool(row, "isNewer", source->is_newer);
	}
}

void html_panels_put(json_object *about, const struct html_selection *selection,
		     const struct view *view, const source_files *sources)
{
	if (!selection->profile->counts_bytes)
		put_summary(json_put_object(about, "summary"), selection, view);
	if (selection->profile->has_requests)
		put_requests(json_put_object(about, "requests"), selection);
	append_incidents(json_put_array(about, "incidents"), selection);
	append_trends(json_put_array(about, "trends"), selection);
	append_sources(json_put_array(about, "sources"), selection->profile, sources);
}
