#include "profile/census.h"

#include "util/text.h"

#include <math.h>
#include <string.h>

void census_init(struct census *census)
{
	*census = (struct census){ 0 };
	string_pool_init(&census->names);
}

struct census_process census_process_new(uint32_t pid, uint64_t start_ticks, uint64_t taken_ns)
{
	return (struct census_process){ pid, start_ticks, taken_ns,
					.types = TABLE_OF(struct census_row),
					.holders = TABLE_OF(struct census_row) };
}

void census_process_free(struct census_process *process)
{
	table_clear(&process->types);
	table_clear(&process->holders);
}

void census_free(struct census *census)
{
	vec_for_each(process, &census->processes)
		census_process_free(process);
	vec_for_each(note, &census->notes)
		free(*note);
	free(census->processes.items);
	free(census->notes.items);
	string_pool_free(&census->names);
}

void census_add_note(struct census *census, char *text)
{
	vec_for_each(note, &census->notes) {
		if (!strcmp(*note, text)) {
			free(text);
			return;
		}
	}
	vec_push(&census->notes, text);
}

static uint64_t join_margins(uint64_t a, uint64_t b)
{
	return llround(hypot((double)a, (double)b));
}

static void compare_rows(const struct table *before, struct table *after)
{
	table_for_each(const struct census_row, earlier, before)
		table_intern(after, &earlier->key);
	table_for_each(struct census_row, row, after) {
		const struct census_row *earlier =
			table_find(before, &row->key) ?: &(struct census_row){ 0 };

		row->count_change = (int64_t)(row->count - earlier->count);
		row->bytes_change = (int64_t)(row->bytes - earlier->bytes);
		row->count_margin = join_margins(row->count_margin, earlier->count_margin);
		row->bytes_margin = join_margins(row->bytes_margin, earlier->bytes_margin);
	}
}

static void compare_process(const struct census_process *before, struct census_process *after)
{
	after->compared_ns = after->taken_ns - before->taken_ns;
	after->resident_change = (int64_t)(after->resident_bytes - before->resident_bytes);
	for (int kind = 0; kind < MEMORY_KIND_CNT; kind++)
		after->accounted_changes[kind] =
			(int64_t)(after->accounted_bytes[kind] - before->accounted_bytes[kind]);
	compare_rows(&before->types, &after->types);
	compare_rows(&before->holders, &after->holders);
}

static struct census_process *find_later(struct census *census, size_t earlier_cnt,
					 const struct census_process *before)
{
	for (size_t i = earlier_cnt; i < census->processes.count; i++) {
		struct census_process *after = &census->processes.items[i];

		if (after->pid == before->pid && after->start_ticks == before->start_ticks)
			return after;
	}
	return NULL;
}

void census_compare_looks(struct census *census, size_t earlier_cnt)
{
	struct census_process *processes = census->processes.items;
	size_t kept_cnt = 0;

	for (size_t i = 0; i < census->processes.count; i++) {
		struct census_process *after =
			i < earlier_cnt ? find_later(census, earlier_cnt, &processes[i]) : NULL;

		if (after) {
			compare_process(&processes[i], after);
			census_process_free(&processes[i]);
			continue;
		}
		if (!processes[i].compared_ns)
			census_add_note(
				census,
				alloc_format("Process %u was there only at the %s look, so it "
					     "shows no change.",
					     processes[i].pid,
					     i < earlier_cnt ? "first" : "second"));
		processes[kept_cnt++] = processes[i];
	}
	census->processes.count = kept_cnt;
}

static int largest_first(const void *left, const void *right, void *names)
{
	const struct census_row *a = left, *b = right;

	return compare_numbers(b->bytes_change, a->bytes_change) ?: compare_numbers(b->bytes, a->bytes)
		       ?: strcmp(string_pool_at(names, a->key), string_pool_at(names, b->key));
}

census_rows census_sort_rows(const struct census *census, const struct table *rows)
{
	census_rows sorted = { 0 };

	table_for_each(const struct census_row, row, rows)
		vec_push(&sorted, *row);
	if (sorted.count)
		qsort_r(sorted.items, sorted.count, sizeof(*sorted.items), largest_first,
			(void *)&census->names);
	return sorted;
}

bool census_name_matches(const char *name, const char *asked)
{
	size_t before_cnt = strlen(name) - strlen(asked);

	return text_ends_with(name, asked) && (!before_cnt || name[before_cnt - 1] == '.');
}
