#include "formats/coverage.h"

#include "util/text.h"

char *coverage_spell(const struct coverage *coverage)
{
	return alloc_format("%s to %s, %s %zu%s %s",
			    moment_format(coverage->period.from_unix_ns).text,
			    moment_format(coverage->period.to_unix_ns).text,
			    coverage->is_cut ? "cut from" : "in", coverage->capture_cnt,
			    coverage->is_cut ? "" : " whole",
			    text_plural(coverage->capture_cnt, "capture", "captures"));
}

static void put_period(json_object *object, struct period period)
{
	json_put_amount(object, "from", period.from_unix_ns);
	json_put_amount(object, "to", period.to_unix_ns);
}

void coverage_put_json(json_object *parent, const struct coverage *coverage)
{
	if (!coverage->capture_cnt)
		return;

	json_object *range = json_put_object(parent, "range");

	put_period(range, coverage->period);
	json_put_amount(range, "captures", coverage->capture_cnt);
	json_put_bool(range, "cut", coverage->is_cut);

	json_object *gaps = json_put_array(range, "gaps");
	json_object *unreadable = json_put_array(range, "unreadable");

	vec_for_each(gap, &coverage->gaps)
		put_period(json_append_object(gaps), *gap);
	vec_for_each(path, &coverage->unreadable_paths)
		json_append_text(unreadable, *path);
}
