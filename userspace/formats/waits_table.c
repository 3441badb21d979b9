#include "formats/waits_table.h"

#include "formats/cells.h"
#include "formats/place.h"
#include "portable.h"
#include "util/text.h"

#include <inttypes.h>

#define STATE_CELLS 10
#define INDENT_CELLS (3 * TIME_CELLS + 2 + STATE_CELLS + 2)
#define LISTED_HOLDERS_MAX 3
#define LISTED_HOLDER_MIN_PERCENT 5

static struct frame_key place_of(const struct profile *profile, uint32_t frame)
{
	return profile_frame(profile, frame)->key;
}

static void write_holders(FILE *out, const struct profile *profile, const struct wait_row *row)
{
	for (size_t i = 0; i < report_row_cnt(row->holders.count, LISTED_HOLDERS_MAX); i++) {
		const struct wait_holder *holder = &row->holders.items[i];
		double percent = cell_percent(holder->time_ns, row->time_ns);

		if (percent < LISTED_HOLDER_MIN_PERCENT)
			return;
		fprintf(out, "%*s  %.0f%% held by ", INDENT_CELLS, "", percent);
		place_write_line(out, profile, place_of(profile, holder->frame));
	}
}

static void write_row(FILE *out, const struct profile *profile, const struct wait_row *row)
{
	cell_write_amount(out, profile, TIME_CELLS, row->time_ns);
	if (row->longest_ns)
		fprintf(out, "%*" PRIu64, TIME_CELLS, row->count);
	else
		fprintf(out, "%*s", TIME_CELLS, "-");
	cell_write_time(out, TIME_CELLS, row->longest_ns);
	fprintf(out, "  %-*s  ", STATE_CELLS, state_names[row->key.state].label);
	place_write_line(out, profile, place_of(profile, row->key.frame));
	if (row->key.peer) {
		fprintf(out, "%*s  on ", INDENT_CELLS, "");
		text_print(out, profile_string(profile, row->key.peer));
		fputc('\n', out);
	}
	write_holders(out, profile, row);
}

void waits_write_text(FILE *out, const struct report *report)
{
	size_t row_cnt = report_row_cnt(report->waits.count, report->row_limit);

	fprintf(out, "\nWaits\n%*s%*s%*s  %-*s  where\n", TIME_CELLS, "time", TIME_CELLS, "count",
		TIME_CELLS, "longest", STATE_CELLS, "state");
	for (size_t i = 0; i < row_cnt; i++)
		write_row(out, report->summary->profile, &report->waits.items[i]);
	if (!row_cnt)
		fputs("  None, outside idle and parked threads and the run queue.\n", out);
	cell_write_omitted(out, report->waits.count - row_cnt, "; --top 0 shows all");
	cell_write_awaiting_remark(out, report->summary);
}

static void put_holders(json_object *object, const struct profile *profile,
			const struct wait_row *row)
{
	json_object_object_add(
		object, "holder",
		row->holders.count
			? place_new_json(profile, place_of(profile, row->holders.items->frame))
			: NULL);

	json_object *list = json_put_array(object, "holders");

	vec_for_each(holder, &row->holders)
		json_put_amount(place_append_json(list, profile, place_of(profile, holder->frame)),
				"time", holder->time_ns);
}

void waits_put_json(json_object *root, const struct report *report)
{
	const struct profile *profile = report->summary->profile;
	json_object *list = json_put_array(root, "waits");

	for (size_t i = 0; i < report_row_cnt(report->waits.count, report->row_limit); i++) {
		const struct wait_row *row = &report->waits.items[i];
		json_object *object =
			place_append_json(list, profile, place_of(profile, row->key.frame));

		json_put_text(object, "state", state_names[row->key.state].key);
		json_put_optional_text(object, "on", profile_string(profile, row->key.peer));
		json_put_amount(object, "time", row->time_ns);
		if (row->longest_ns) {
			json_put_amount(object, "count", row->count);
			json_put_amount(object, "longest", row->longest_ns);
		} else {
			json_put_null(object, "count");
			json_put_null(object, "longest");
		}
		put_holders(object, profile, row);
	}
}
