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
/* Of an activity, for its peer or its holder to be named, and to be named without its share. */
#define CAUSE_MIN_PERCENT 50
#define SOLE_CAUSE_MIN_PERCENT 98

/* The entries or the endpoints. */
struct listing {
	const struct profile *profile;
	const struct own_code *code;
	const own_entries *rows;
	const char *title;
	const char *rest;
};

enum detail {
	DETAIL_BOTH_PLACES,
	DETAIL_BOTH_ACTIVITIES,
	DETAIL_FIRST_PLACE,
	DETAIL_FIRST_CAUSE,
	DETAIL_FIRST_ACTIVITY,
};

static bool has_endpoints(const struct listing *listing)
{
	return listing->rows == &listing->code->endpoints;
}

/* A test's id loses its file first. */
static char *spell_endpoint(const char *name, int max_cells)
{
	const char *test = strstr(name, "::");

	return alloc_string(test && text_width(name) > max_cells ? test + strlen("::") : name);
}

static char *spell_name(const struct listing *listing, const struct own_entry *entry, int max_cells)
{
	const struct profile *profile = listing->profile;

	if (has_endpoints(listing))
		return spell_endpoint(profile_string(profile, entry->key), max_cells);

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

static bool is_nearly_all(uint64_t part_ns, uint64_t whole_ns)
{
	return part_ns >= whole_ns - whole_ns / 10;
}

static void write_line(FILE *out, const struct profile *profile, const struct frame_key *frame)
{
	const char *file =
		profile_string(profile, profile_function(profile, frame->function)->short_file);

	fprintf(out, "%s:%d", text_ends_with(file, "/__init__.py") ? file : text_base_name(file),
		frame->line);
}

/* A wait for the GIL or for a CPU can come at any line, and is not that line's doing. */
static void write_place(FILE *out, const struct listing *listing, const struct own_entry *entry,
			const struct activity *activity)
{
	const struct profile *profile = listing->profile;
	const struct frame_key *frame = &profile_frame(profile, activity->frame)->key;
	const struct function *function = profile_function(profile, frame->function);
	const struct function *own =
		has_endpoints(listing) ? NULL : profile_function(profile, entry->key);
	bool has_line = profile->kind != PROFILE_TRACED && frame->line;

	if (activity->state == STATE_GIL_WAIT || activity->state == STATE_RUNQUEUE ||
	    (!has_line && function == own))
		return;
	if (!is_nearly_all(activity->frame_ns, activity->time_ns))
		fprintf(out, ", %.0f%% of it", cell_percent(activity->frame_ns, activity->time_ns));
	if (!has_line) {
		fprintf(out, " in %s", profile_string(profile, function->key.name));
	} else if (own && function->key.file == own->key.file) {
		fprintf(out, " at line %d", frame->line);
	} else {
		fputs(" at ", out);
		write_line(out, profile, frame);
	}
}

/* What it waited on, or for whom. */
static void write_cause(FILE *out, const struct profile *profile, const struct activity *activity)
{
	uint64_t cause_ns = max_u64(activity->peer_ns, activity->holder_ns);

	if (cell_percent(cause_ns, activity->time_ns) < CAUSE_MIN_PERCENT)
		return;
	fputs(",", out);
	if (cell_percent(cause_ns, activity->time_ns) < SOLE_CAUSE_MIN_PERCENT)
		fprintf(out, " %.0f%%", cell_percent(cause_ns, activity->time_ns));
	if (cause_ns == activity->peer_ns)
		fprintf(out, " on %s", profile_string(profile, activity->peer));
	else
		fprintf(out, " held by %s",
			profile_string(
				profile,
				profile_function(
					profile,
					profile_frame(profile, activity->holder)->key.function)
					->key.name));
}

static char *spell_activities(const struct listing *listing, const struct own_entry *entry,
			      enum detail detail)
{
	const struct profile *profile = listing->profile;
	char *text;
	size_t text_sz;
	FILE *out = alloc_stream(&text, &text_sz);

	for (int i = 0; i < (detail < DETAIL_FIRST_PLACE ? ENTRY_ACTIVITY_CNT : 1); i++) {
		const struct activity *activity = &entry->activities[i];
		bool is_detailed = !i || detail == DETAIL_BOTH_PLACES;
		/* Of the two, an endpoint's row keeps the cause, and a function's the line. */
		bool keeps_both = detail < DETAIL_FIRST_CAUSE;
		bool keeps_one = detail == DETAIL_FIRST_CAUSE;

		if (i && activity->time_ns <= entry->total_ns / 100 * SECOND_ACTIVITY_MIN_PERCENT)
			break;
		fprintf(out, "%s%s %s", i ? "; " : "",
			profile_state_label(profile, activity->state),
			cell_spell_amount(profile, activity->time_ns).text);
		if (activity->library)
			fprintf(out, " in %s threads",
				string_pool_at(&listing->code->pools.libraries, activity->library));
		if (is_detailed && (keeps_both || (keeps_one && !has_endpoints(listing))))
			write_place(out, listing, entry, activity);
		if (is_detailed && (keeps_both || (keeps_one && has_endpoints(listing))))
			write_cause(out, profile, activity);
	}
	fclose(out);
	return text;
}

static void write_activities(FILE *out, const struct listing *listing,
			     const struct own_entry *entry, int cell_cnt)
{
	char *text = NULL;

	for (int detail = 0;
	     detail <= DETAIL_FIRST_ACTIVITY && (!text || text_width(text) > cell_cnt); detail++) {
		free(text);
		text = spell_activities(listing, entry, detail);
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

size_t own_code_count_large(const own_entries *rows)
{
	size_t count = 0;

	vec_for_each(entry, rows)
		count += entry->total_ns >= rows->items->total_ns / ROW_MAX_RATIO;
	return count;
}

static void write_listing(FILE *out, const struct listing *listing, size_t row_limit, int width)
{
	const struct profile *profile = listing->profile;
	const own_entries *rows = listing->rows;
	size_t row_cnt = report_row_cnt(own_code_count_large(rows), row_limit);
	int max_cells = width * NAME_MAX_PERCENT / 100, name_cells = (int)strlen(listing->title);
	struct clock_times rest = listing->code->busy;

	for (size_t i = 0; i < row_cnt; i++) {
		char *name = spell_name(listing, &rows->items[i], max_cells);

		name_cells = (int)min_u64(max_u64(name_cells, text_width(name)), max_cells);
		free(name);
	}
	fprintf(out, "%*s%*s  %-*s  mostly\n", TIME_CELLS, "busy",
		profile_knows_cpu_time(profile) ? TIME_CELLS : 0,
		profile_knows_cpu_time(profile) ? "CPU" : "", name_cells, listing->title);
	for (size_t i = 0; i < row_cnt; i++) {
		const struct own_entry *entry = &rows->items[i];
		char *name = spell_name(listing, entry, max_cells);

		rest.view_ns -= entry->total_ns;
		rest.cpu_ns -= own_entry_cpu_ns(entry);
		write_times(out, profile, entry->total_ns, own_entry_cpu_ns(entry));
		text_print_column(out, name, name_cells);
		fputs("  ", out);
		write_activities(out, listing, entry,
				 (int)excess_u64(width, 2 * TIME_CELLS + 4 + name_cells));
		fputc('\n', out);
		free(name);
	}
	if (!rest.view_ns)
		return;
	write_times(out, profile, rest.view_ns, rest.cpu_ns);
	if (row_cnt < rows->count)
		fprintf(out, "(%zu more, and %s)\n", rows->count - row_cnt, listing->rest);
	else
		fprintf(out, "(%s)\n", listing->rest);
}

void own_code_write_text(FILE *out, const struct profile *profile, const struct own_code *code,
			 size_t row_limit, int width)
{
	write_listing(out,
		      &(struct listing){ profile, code, &code->entries, "your code",
					 "the rest: start-up, servers and libraries" },
		      row_limit, width);
}

void endpoints_write_text(FILE *out, const struct profile *profile, const struct own_code *code,
			  size_t row_limit, int width)
{
	write_listing(out,
		      &(struct listing){ profile, code, &code->endpoints, "endpoint",
					 "time outside any endpoint" },
		      row_limit, width);
}

struct own_words own_code_spell(const struct profile *profile, const struct own_code *code,
				const own_entries *rows, const struct own_entry *entry,
				int name_cells)
{
	struct listing listing = { profile, code, rows };

	return (struct own_words){ spell_name(&listing, entry, name_cells),
				   spell_activities(&listing, entry, DETAIL_BOTH_PLACES) };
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
