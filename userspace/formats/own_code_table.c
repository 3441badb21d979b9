#include "formats/own_code_table.h"

#include "formats/cells.h"
#include "formats/place.h"
#include "formats/report.h"
#include "formats/states_json.h"
#include "util/text.h"

#include <string.h>

#define NAME_MAX_PERCENT 38 /* of the width */
#define ROW_MAX_RATIO 2000  /* between the first row and the last */
#define SECOND_ACTIVITY_MIN_PERCENT 5

enum detail {
	DETAIL_BOTH_PLACES,
	DETAIL_BOTH_ACTIVITIES,
	DETAIL_FIRST_PLACE,
	DETAIL_FIRST_ACTIVITY,
};

static char *spell_name(const struct profile *profile, const struct own_entry *entry, int max_cells)
{
	const struct function *function = profile_function(profile, entry->key);
	const char *file = profile_string(profile, function->short_file);
	const char *name = profile_string(profile, function->key.name);
	char *text = alloc_format("%s:%s%s", file, name, entry->is_remainder ? " itself" : "");
	const char *start = text;

	/* The folders go first, then the file, and then the classes. */
	if (text_width(start) > max_cells)
		start += text_base_name(file) - file;
	if (text_width(start) > max_cells)
		start = text + strlen(file) + 1;
	while (text_width(start) > max_cells && strchr(start, '.'))
		start = strchr(start, '.') + 1;
	return memmove(text, start, strlen(start) + 1);
}

/* A wait for the GIL or for a CPU can come at any line, and is not that line's doing. */
static void write_place(FILE *out, const struct profile *profile, const struct own_entry *entry,
			const struct activity *activity)
{
	const struct frame_key *frame = &profile_frame(profile, activity->frame)->key;
	const struct function *function = profile_function(profile, frame->function);
	const char *file = profile_string(profile, function->short_file);
	bool has_line = profile->kind != PROFILE_TRACED && frame->line;

	if (activity->state == STATE_GIL_WAIT || activity->state == STATE_RUNQUEUE ||
	    (!has_line && frame->function == entry->key))
		return;
	if (activity->frame_ns < activity->time_ns - activity->time_ns / 10)
		fprintf(out, ", %.0f%% of it", cell_percent(activity->frame_ns, activity->time_ns));
	if (!has_line)
		fprintf(out, " in %s", profile_string(profile, function->key.name));
	else if (function->key.file == profile_function(profile, entry->key)->key.file)
		fprintf(out, " at line %d", frame->line);
	else
		fprintf(out, " at %s:%d",
			text_ends_with(file, "/__init__.py") ? file : text_base_name(file),
			frame->line);
}

static char *spell_activities(const struct profile *profile, const struct own_code *code,
			      const struct own_entry *entry, enum detail detail)
{
	char *text;
	size_t text_sz;
	FILE *out = alloc_stream(&text, &text_sz);

	for (int i = 0; i < (detail < DETAIL_FIRST_PLACE ? ENTRY_ACTIVITY_CNT : 1); i++) {
		const struct activity *activity = &entry->activities[i];

		if (i && activity->time_ns <= entry->total_ns / 100 * SECOND_ACTIVITY_MIN_PERCENT)
			break;
		fprintf(out, "%s%s %s", i ? "; " : "",
			profile_state_label(profile, activity->state),
			cell_spell_amount(profile, activity->time_ns).text);
		if (activity->library)
			fprintf(out, " in %s threads",
				string_pool_at(&code->pools.libraries, activity->library));
		if (detail == DETAIL_BOTH_PLACES || (!i && detail != DETAIL_FIRST_ACTIVITY))
			write_place(out, profile, entry, activity);
	}
	fclose(out);
	return text;
}

static void write_activities(FILE *out, const struct profile *profile, const struct own_code *code,
			     const struct own_entry *entry, int cell_cnt)
{
	char *text = NULL;

	for (int detail = 0;
	     detail <= DETAIL_FIRST_ACTIVITY && (!text || text_width(text) > cell_cnt); detail++) {
		free(text);
		text = spell_activities(profile, code, entry, detail);
	}
	text_print_column(out, text, (int)min_u64(text_width(text), cell_cnt));
	free(text);
}

static void write_times(FILE *out, const struct profile *profile, uint64_t busy_ns, uint64_t cpu_ns)
{
	cell_write_amount(out, profile, TIME_CELLS, busy_ns);
	if (profile_knows_cpu_time(profile))
		cell_write_amount(out, profile, TIME_CELLS, cpu_ns);
	fputs("  ", out);
}

static size_t count_large_entries(const struct own_code *code)
{
	size_t count = 0;

	vec_for_each(entry, &code->entries)
		count += entry->total_ns >= code->entries.items->total_ns / ROW_MAX_RATIO;
	return count;
}

void own_code_write_text(FILE *out, const struct profile *profile, const struct own_code *code,
			 size_t row_limit, int width)
{
	size_t row_cnt = report_row_cnt(count_large_entries(code), row_limit);
	int max_cells = width * NAME_MAX_PERCENT / 100, name_cells = (int)strlen("your code");
	uint64_t rest_ns = code->outside_ns, rest_cpu_ns = code->outside_cpu_ns;

	for (size_t i = 0; i < row_cnt; i++) {
		char *name = spell_name(profile, &code->entries.items[i], max_cells);

		name_cells = (int)min_u64(max_u64(name_cells, text_width(name)), max_cells);
		free(name);
	}
	fprintf(out, "%*s%*s  %-*s  mostly\n", TIME_CELLS, "busy",
		profile_knows_cpu_time(profile) ? TIME_CELLS : 0,
		profile_knows_cpu_time(profile) ? "CPU" : "", name_cells, "your code");
	vec_for_each(entry, &code->entries) {
		if (entry >= code->entries.items + row_cnt) {
			rest_ns += entry->total_ns;
			rest_cpu_ns += own_entry_cpu_ns(entry);
			continue;
		}

		char *name = spell_name(profile, entry, max_cells);

		write_times(out, profile, entry->total_ns, own_entry_cpu_ns(entry));
		text_print_column(out, name, name_cells);
		fputs("  ", out);
		write_activities(out, profile, code, entry,
				 (int)excess_u64(width, 2 * TIME_CELLS + 4 + name_cells));
		fputc('\n', out);
		free(name);
	}
	if (!rest_ns)
		return;
	write_times(out, profile, rest_ns, rest_cpu_ns);
	if (row_cnt < code->entries.count)
		fprintf(out, "(%zu more, and ", code->entries.count - row_cnt);
	fprintf(out, "%sthe rest: start-up, servers and libraries)\n",
		row_cnt < code->entries.count ? "" : "(");
}

void own_code_put_json(json_object *root, const struct profile *profile, const struct view *view,
		       const struct own_code *code, size_t row_limit)
{
	json_object *list = json_put_array(root, "own_code");

	for (size_t i = 0; i < report_row_cnt(code->entries.count, row_limit); i++) {
		const struct own_entry *entry = &code->entries.items[i];
		json_object *row = place_new_function_json(profile, entry->key);

		json_put_amount(row, "total", entry->total_ns);
		json_put_amount(row, "cpu_total", own_entry_cpu_ns(entry));
		json_put_amount(row, "native_threads", entry->pool_cpu_ns);
		json_put_bool(row, "is_remainder", entry->is_remainder);
		states_put_json(row, view, entry->state_ns);
		json_object_array_add(list, row);
	}
}
