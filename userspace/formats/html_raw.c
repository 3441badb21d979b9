/*
 * A row that a filter dropped still takes its share of its account. So the page gets that row's
 * figures without its stack, and the times of its segments. Of an account in which the page shows
 * nothing, it gets only the rows that --exclude dropped.
 */
#include "formats/html_raw.h"

#define LEFT_OUT UINT32_MAX

static bool is_shown(const struct html_selection *selection, const struct raw_row *row)
{
	return row->shown_node != ROOT_NODE &&
	       view_has_state(&selection->view, row->sample.key.state);
}

/* Returns each raw row's part plus one, or 0 if its time is in none. */
static uint32_t *find_task_parts(struct html_selection *selection)
{
	const struct profile *profile = selection->profile;
	size_t count = profile->raw_rows.count;
	uint32_t *parts = alloc_zeroed(count, sizeof(*parts));

	if (!profile->is_by_task)
		return parts;

	struct sample *samples = alloc_zeroed(count, sizeof(*samples));

	for (size_t i = 0; i < count; i++) {
		samples[i] = profile->raw_rows.items[i].sample;
		samples[i].time_ns = 0; /* the page adds it, once it has scaled it */
	}
	selection->task_parts =
		task_table_find_parts_of(profile, &selection->view, samples, count, parts);
	for (size_t i = 0; i < count; i++) {
		if (parts[i] && !html_selection_shows_part(
					selection, table_at(&selection->task_parts, parts[i] - 1)))
			parts[i] = 0;
	}
	free(samples);
	return parts;
}

/* Returns a bit for each account that some figure of the page depends on. */
static uint32_t find_needed_accounts(const struct html_selection *selection, const uint32_t *parts)
{
	const uint32_t scaled_together = 1U << ACCOUNT_CPU | 1U << ACCOUNT_WAKING;
	const struct profile *profile = selection->profile;
	uint32_t accounts = 0;

	for (size_t i = 0; i < profile->raw_rows.count; i++) {
		const struct raw_row *row = &profile->raw_rows.items[i];

		if ((is_shown(selection, row) || parts[i]) &&
		    view_has_thread(&selection->view, profile, row->sample.key.thread))
			accounts |= 1U << row->sample.key.account;
	}
	if (accounts & scaled_together)
		accounts |= scaled_together;
	return accounts & ~(1U << ACCOUNT_NONE);
}

/* Returns each raw row's index among the selection's samples, or LEFT_OUT. */
static uint32_t *choose_rows(struct html_selection *selection)
{
	const struct profile *profile = selection->profile;
	uint32_t *parts = find_task_parts(selection);
	uint32_t accounts = find_needed_accounts(selection, parts);
	uint32_t *numbers = alloc_zeroed(profile->raw_rows.count, sizeof(*numbers));

	for (size_t i = 0; i < profile->raw_rows.count; i++) {
		const struct raw_row *row = &profile->raw_rows.items[i];
		struct sample_key key = row->sample.key;
		bool is_excluded = selection->keeps_excluded_rows && key.node == ROOT_NODE;

		numbers[i] = LEFT_OUT;
		if (!(is_shown(selection, row) || is_excluded || parts[i] ||
		      accounts >> key.account & 1) ||
		    !view_has_thread(&selection->view, profile, key.thread))
			continue;
		key.node = row->shown_node;
		if (!is_shown(selection, row) && !is_excluded)
			key = (struct sample_key){ key.thread, ROOT_NODE, key.state,
						   .account = key.account };
		if (!is_shown(selection, row))
			key.labels =
				(struct sample_labels){ parts[i] ? row->sample.key.labels.endpoint
								 : 0 };
		numbers[i] = selection->samples.count;
		vec_push(&selection->samples,
			 (struct html_sample){ { key, row->sample.time_ns,
						 .weight_ns = row->sample.weight_ns,
						 .wait_cnt = row->sample.wait_cnt,
						 .longest_wait_ns = row->sample.longest_wait_ns,
						 .carried_ns = row->sample.carried_ns },
					       .is_excluded = is_excluded,
					       .task_part = parts[i] });
	}
	for (size_t i = 0; i < profile->raw_rows.count; i++) {
		uint32_t duration_row = numbers[profile->raw_rows.items[i].duration_row];

		/* An excluded row may be all that the page has of its account. */
		if (numbers[i] != LEFT_OUT)
			selection->samples.items[numbers[i]].duration_row =
				duration_row == LEFT_OUT ? numbers[i] : duration_row;
	}
	free(parts);
	return numbers;
}

/* They keep their exact times, overlaps included, since a range counts them as a cut does. */
static void choose_segments(struct html_selection *selection, const uint32_t *row_numbers)
{
	const struct profile *profile = selection->profile;
	uint64_t *ends_ns = alloc_zeroed(profile->threads.count, sizeof(*ends_ns));

	for (size_t i = 0; i < profile->raw_segments.count; i++) {
		const struct raw_segment *raw = &profile->raw_segments.items[i];
		const struct segment *segment = &profile->timeline.items[i];
		bool is_drawn = segment->node != ROOT_NODE &&
				view_has_state(&selection->view, segment->state);

		if (row_numbers[raw->row] == LEFT_OUT)
			continue;
		if (is_drawn && profile_segment_is_pause(profile, segment)) {
			selection->has_pauses = true;
			continue;
		}
		vec_push(&selection->segments,
			 (struct html_segment){
				 segment->thread, is_drawn ? segment->node : ROOT_NODE,
				 is_drawn ? segment->state : STATE_CPU, row_numbers[raw->row],
				 (int64_t)(segment->start_ns - ends_ns[segment->thread]),
				 raw->duration_ns, raw->weight_ns });
		ends_ns[segment->thread] = segment->start_ns + raw->duration_ns;
	}
	free(ends_ns);
}

void html_raw_choose(struct html_selection *selection)
{
	uint32_t *row_numbers = choose_rows(selection);

	choose_segments(selection, row_numbers);
	free(row_numbers);
}
