/*
 * The viewer scales again for each choice of threads and each range, and so needs the weights that
 * scaling uses up. Filters and folding come after scaling, and would merge or drop rows. Here they
 * only change where a row's time is shown: see reshape(). So the rows keep their weights and their
 * order, and the viewer rounds each share as scaling.c does.
 */
#include "analysis/raw_rows.h"

#include "analysis/scaling.h"
#include "analysis/task_view.h"

struct row_number {
	struct sample_key key;
};

/* Segments that agree in these count for the same row. */
struct segment_kind {
	struct segment_kind_key {
		uint32_t thread;
		uint32_t node;
		uint32_t task_node;
		uint8_t state;
		uint8_t has_weight;
		uint16_t account;
		struct sample_labels labels;
	} key;
	uint32_t row;
};

struct keeping {
	struct profile *profile;
	struct table *samples; /* the profile's table that the view shows */
	struct table row_numbers;
};

static uint32_t add_row(struct keeping *keeping, const struct sample *sample)
{
	uint32_t row = table_intern(&keeping->row_numbers, &sample->key);

	if (row == keeping->profile->raw_rows.count)
		vec_push(&keeping->profile->raw_rows,
			 (struct raw_row){ *sample, sample->key.node, row });
	return row;
}

/* Counts the segment alone, as a cut would. The first row that this makes has its duration. */
static uint32_t add_rows_of_segment(struct keeping *keeping, const struct segment *segment)
{
	struct profile *profile = keeping->profile;
	uint32_t duration_row = 0, row = 0;

	profile_count_segment(profile, segment, GC_GENERATION_UNKNOWN, 0);
	table_for_each(const struct sample, sample, keeping->samples) {
		row = add_row(keeping, &(struct sample){ sample->key });
		if (sample == keeping->samples->entries)
			duration_row = row;
	}
	profile->raw_rows.items[row].duration_row = duration_row;
	table_clear(&profile->samples);
	table_clear(&profile->task_samples);
	return row;
}

static void keep_segments(struct keeping *keeping)
{
	struct profile *profile = keeping->profile;
	struct table samples = profile->samples, task_samples = profile->task_samples;
	struct table kinds = TABLE_OF(struct segment_kind);

	profile->samples = profile->task_samples = TABLE_OF(struct sample);
	vec_for_each(segment, &profile->timeline) {
		struct segment_kind_key key = { segment->thread,	 segment->node,
						segment->task_node,	 segment->state,
						segment->weight_ns != 0, segment->account,
						segment->labels };
		uint32_t old_cnt = kinds.count;
		struct segment_kind *kind = table_upsert(&kinds, &key);

		if (kinds.count > old_cnt)
			kind->row = add_rows_of_segment(keeping, segment);
		vec_push(&profile->raw_segments,
			 (struct raw_segment){ kind->row, segment->duration_ns,
					       segment->weight_ns });
	}
	profile->samples = samples;
	profile->task_samples = task_samples;
	table_clear(&kinds);
}

/* As task_view_apply() and task_view_apply_task_clock() choose among the scaled samples. */
static void hide_rows_off_clock(struct profile *profile, enum view_clock clock)
{
	struct task_owner *owners = task_view_find_owners(profile);

	vec_for_each(row, &profile->raw_rows) {
		struct sample_key key = row->sample.key;

		if (clock == VIEW_CLOCK_TASK ? !task_owner_has_on_clock(owners[key.node], key.state)
					     : key.state == STATE_AWAITING)
			row->shown_node = ROOT_NODE;
	}
	free(owners);
}

void raw_rows_keep(struct profile *profile, const struct view *view, bool shows_tasks)
{
	bool is_by_task = shows_tasks || view->clock == VIEW_CLOCK_TASK;
	struct keeping keeping = { profile, is_by_task ? &profile->task_samples : &profile->samples,
				   TABLE_OF(struct row_number) };

	if (!scaling_is_needed(profile))
		return;
	table_for_each(const struct sample, sample, keeping.samples)
		add_row(&keeping, sample);
	if (view->clock != VIEW_CLOCK_TASK)
		keep_segments(&keeping);
	if (is_by_task)
		hide_rows_off_clock(profile, view->clock);
	table_clear(&keeping.row_numbers);
}
