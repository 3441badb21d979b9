#include "formats/census_report.h"

#include "formats/cells.h"
#include "util/size.h"
#include "util/text.h"

#include <inttypes.h>

static const char *const kind_titles[MEMORY_KIND_CNT] = {
	[MEMORY_OBJECTS] = "Python objects and their buffers",
	[MEMORY_POOL_FREE] = "free space in Python's pools",
	[MEMORY_OTHER_ALLOCATIONS] = "other allocations, and free space in malloc",
	[MEMORY_MAPPED_FILES] = "mapped files, such as libraries",
	[MEMORY_SHARED] = "shared memory",
	[MEMORY_STACKS_AND_LIBRARY_DATA] = "stacks, and libraries' own data",
};

static void write_accounts(FILE *out, const struct census_process *process)
{
	fprintf(out, "Resident: %s", size_format(process->resident_bytes).text);
	if (process->compared_ns)
		fprintf(out, ", a change of %s in %s",
			size_format_change(process->resident_change).text,
			duration_format(process->compared_ns).text);
	fputc('\n', out);
	for (int kind = 0; kind < MEMORY_KIND_CNT; kind++) {
		uint64_t bytes = process->accounted_bytes[kind];

		if (!bytes && !process->accounted_changes[kind])
			continue;
		fprintf(out, "%10s %5.1f%%", size_format(bytes).text,
			cell_percent(bytes, process->resident_bytes));
		if (process->compared_ns)
			fprintf(out, " %10s",
				size_format_change(process->accounted_changes[kind]).text);
		fprintf(out, "  %s\n", kind_titles[kind]);
	}
}

static void write_name(FILE *out, const char *name)
{
	char *steps = alloc_string(name);

	for (char *rest = steps; rest;) {
		text_print(out, strsep(&rest, CENSUS_STEP_SEPARATOR));
		fputs(rest ? " -> " : "", out);
	}
	free(steps);
}

static void write_rows(FILE *out, const struct census *census, const struct census_process *process,
		       const struct table *table, uint32_t top_cnt)
{
	census_rows rows = census_sort_rows(census, table);
	size_t shown_cnt = top_cnt ? min_u64(top_cnt, rows.count) : rows.count;
	bool are_types = table == &process->types;
	bool has_margins = are_types && process->sampled_one_in > 1;

	fprintf(out, "%s%10s %11s%s  %s\n", process->compared_ns ? "    Growth   New count " : "",
		"Size", "Count", has_margins ? " Size margin" : "", are_types ? "Type" : "Held by");
	for (const struct census_row *row = rows.items; row < rows.items + shown_cnt; row++) {
		if (process->compared_ns)
			fprintf(out, "%10s %+11" PRId64 " ",
				size_format_change(row->bytes_change).text, row->count_change);
		fprintf(out, "%10s %11" PRIu64, size_format(row->bytes).text, row->count);
		if (has_margins)
			fprintf(out, " %11s", size_format(row->bytes_margin).text);
		fputs("  ", out);
		write_name(out, string_pool_at(&census->names, row->key));
		if (are_types && row->resident_bytes < row->bytes - row->bytes / 10)
			fprintf(out, " (%s resident)", size_format(row->resident_bytes).text);
		fputc('\n', out);
	}
	cell_write_omitted(out, rows.count - shown_cnt, "; --top 0 shows all");
	free(rows.items);
}

static void write_process(FILE *out, const struct census *census,
			  const struct census_process *process, struct census_layout layout)
{
	fprintf(out, "Process %u (Python %s): ", process->pid,
		string_pool_at(&census->names, process->python));
	text_print(out, string_pool_at(&census->names, process->command));
	fputc('\n', out);
	write_accounts(out, process);
	fputc('\n', out);
	if (layout.holders_of && !process->holders.count)
		fputs("It has no object of that type.\n", out);
	else
		write_rows(out, census, process,
			   layout.holders_of ? &process->holders : &process->types, layout.top_cnt);
	if (process->sampled_one_in > 1)
		fprintf(out,
			"Small objects are estimated from 1 pool in %" PRIu64
			". A larger --max-read counts more of them.\n",
			process->sampled_one_in);
}

void census_write_text(FILE *out, const struct census *census, struct census_layout layout)
{
	vec_for_each(process, &census->processes) {
		fputs(process == census->processes.items ? "" : "\n", out);
		write_process(out, census, process, layout);
	}
	vec_for_each(note, &census->notes) {
		fputs(note == census->notes.items ? "\nNote: " : "Note: ", out);
		text_print(out, *note);
		fputc('\n', out);
	}
}
