/* A summary as text for people and as JSON for scripts. */
#pragma once

#include "analysis/buckets.h"
#include "analysis/function_tree.h"
#include "analysis/groups.h"
#include "analysis/memory_view.h"
#include "analysis/neighbours.h"
#include "analysis/own_code.h"
#include "analysis/task_table.h"
#include "analysis/waits.h"
#include "formats/json.h"

#include <stdio.h>

#define REPORT_JSON_VERSION 1

struct report {
	const struct summary *summary;
	size_t row_limit;   /* 0 for every row */
	struct order order; /* of the threads if by_thread, otherwise of the functions */
	bool by_thread;
	neighbourhoods neighbours[DIRECTION_CNT]; /* empty unless asked for */
	bucket_list buckets;			  /* likewise */
	struct function_tree *tree;		  /* NULL unless asked for */
	task_rows tasks;			  /* empty unless the profile is by task */
	struct groups groups;
	struct own_code own_code;
	line_bytes_list own_lines; /* in its place, with --memory */
	bool has_waits;
	wait_rows waits;
	bool has_slowest;
	incident_list slowest;
	const uint8_t *owners; /* an enum code_owner for each function; NULL by line */
	bool has_own_functions;
	bool has_row_limit; /* from --top */
	bool is_folded;
	bool by_line; /* the profile's functions are lines */
};

void report_write_text(FILE *out, const struct report *report);
void report_write_json(FILE *out, const struct report *report);

/* Parts of the text report, which also close a recording. */
/* The calls, what each cost and the memory used. It prints nothing for a sampled profile. */
void report_write_tracing(FILE *out, const struct summary *summary);
void report_write_caveats(FILE *out, const struct summary *summary);

static inline size_t report_row_cnt(size_t available_cnt, size_t row_limit)
{
	return row_limit && row_limit < available_cnt ? row_limit : available_cnt;
}
