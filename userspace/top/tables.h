/* The rows that top shows of one profile: processes with their threads, and functions. */
#pragma once

#include "analysis/own_code.h"
#include "analysis/summary.h"

#define TYPED_MAX_BYTES 1024

enum figure {
	FIGURE_SELF_CPU,
	FIGURE_TOTAL_CPU,
	FIGURE_SELF_WALL,
	FIGURE_TOTAL_WALL,
	FIGURE_CNT,
};

/* A thread; with no tid a process; with neither, everything. */
struct subject {
	uint32_t pid;
	uint32_t tid;
};

/* All zeroes is the default. */
struct query {
	struct subject subject; /* whose functions are listed */
	enum figure figure;	/* which they are sorted by */
	bool by_name;		/* in place of the figure, and for threads too */
	bool is_reversed;
	bool by_line;
	bool hides_threads;
	char filter[TYPED_MAX_BYTES];
};

struct subject_row {
	struct subject subject;
	char *name;
	uint64_t state_ns[STATE_CNT];
	uint64_t resident_bytes; /* of a process, at its latest reading */
};

#define NO_ROW SIZE_MAX

struct tables {
	struct profile *profile; /* scaled for the subject */
	size_t process_cnt;
	size_t thread_cnt;
	VEC(struct subject_row) subjects;
	size_t chosen_row;	  /* NO_ROW if the query's subject has none */
	struct summary *summary;  /* of that subject */
	struct own_code own_code; /* likewise */
	function_rows functions;  /* those that pass the filter */
	struct view view;
	char tid_text[16];
};

struct tables *tables_new(const struct profile *raw, const struct query *query);
void tables_free(struct tables *tables);

uint64_t count_losses(const struct profile *profile);
uint64_t figure_ns(const struct function_row *row, enum figure figure);

static inline bool figure_is_cpu(enum figure figure)
{
	return figure == FIGURE_SELF_CPU || figure == FIGURE_TOTAL_CPU;
}
