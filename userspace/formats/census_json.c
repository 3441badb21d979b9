#include "formats/census_report.h"

#include "formats/json.h"
#include "portable.h"

#define CENSUS_JSON_VERSION 1

static const char *const kind_keys[MEMORY_KIND_CNT] = {
	[MEMORY_OBJECTS] = "objects",
	[MEMORY_POOL_FREE] = "pool_free",
	[MEMORY_OTHER_ALLOCATIONS] = "other_allocations",
	[MEMORY_MAPPED_FILES] = "mapped_files",
	[MEMORY_SHARED] = "shared",
	[MEMORY_STACKS_AND_LIBRARY_DATA] = "stacks_and_library_data",
};

static void put_path(json_object *object, const char *path)
{
	json_object *list = json_put_array(object, "path");
	char *steps = alloc_string(path);

	for (char *rest = steps; rest;)
		json_append_text(list, strsep(&rest, CENSUS_STEP_SEPARATOR));
	free(steps);
}

static void put_rows(json_object *list, const struct census *census,
		     const struct census_process *process, const struct table *table,
		     uint32_t top_cnt)
{
	census_rows rows = census_sort_rows(census, table);
	bool are_types = table == &process->types;

	rows.count = top_cnt ? min_u64(top_cnt, rows.count) : rows.count;
	vec_for_each(row, &rows) {
		json_object *object = json_append_object(list);

		if (are_types)
			json_put_text(object, "name", string_pool_at(&census->names, row->key));
		else
			put_path(object, string_pool_at(&census->names, row->key));
		json_put_amount(object, "count", row->count);
		json_put_amount(object, "bytes", row->bytes);
		if (are_types)
			json_put_amount(object, "resident", row->resident_bytes);
		if (process->compared_ns) {
			json_put_number(object, "count_change", row->count_change);
			json_put_number(object, "bytes_change", row->bytes_change);
		}
		if (are_types && process->sampled_one_in > 1) {
			json_put_amount(object, "margin", row->bytes_margin);
			json_put_amount(object, "count_margin", row->count_margin);
		}
	}
	free(rows.items);
}

static void append_process(json_object *list, const struct census *census,
			   const struct census_process *process, struct census_layout layout)
{
	json_object *object = json_append_object(list);

	json_put_number(object, "pid", process->pid);
	json_put_text(object, "command", string_pool_at(&census->names, process->command));
	json_put_text(object, "python", string_pool_at(&census->names, process->python));
	json_put_amount(object, "rss", process->resident_bytes);
	if (process->compared_ns)
		json_put_number(object, "rss_change", process->resident_change);

	json_object *accounted = json_put_object(object, "accounted");

	for (int kind = 0; kind < MEMORY_KIND_CNT; kind++)
		json_put_amount(accounted, kind_keys[kind], process->accounted_bytes[kind]);
	put_rows(json_put_array(object, "types"), census, process, &process->types, layout.top_cnt);
	if (layout.holders_of)
		put_rows(json_put_array(object, "holders"), census, process, &process->holders,
			 layout.top_cnt);
}

void census_write_json(FILE *out, const struct census *census, struct census_layout layout)
{
	json_object *document = json_object_new_object();
	bool is_sampled = false;

	vec_for_each(process, &census->processes)
		is_sampled |= process->sampled_one_in > 1;
	json_put_number(document, "version", CENSUS_JSON_VERSION);

	json_object *estimated = json_put_array(document, "estimated");
	json_object *notes = json_put_array(document, "notes");
	json_object *processes = json_put_array(document, "processes");

	if (is_sampled)
		json_append_text(estimated, "types");
	vec_for_each(note, &census->notes)
		json_append_text(notes, *note);
	vec_for_each(process, &census->processes)
		append_process(processes, census, process, layout);
	json_finish(out, document);
}
