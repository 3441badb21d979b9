/* What `pitviper heap` finds: each process's live objects by type, and who holds some of them. */
#pragma once

#include "util/alloc.h"
#include "util/string_pool.h"

#include <stdbool.h>

/* Between the steps of a holder's path. No valid UTF-8 has it. */
#define CENSUS_STEP_SEPARATOR "\xff"
#define CENSUS_NO_ROOT "<no variable>"

/* Together they make a process's resident size. The first three are its heap. */
enum memory_kind {
	MEMORY_OBJECTS,
	MEMORY_POOL_FREE,
	MEMORY_OTHER_ALLOCATIONS,
	MEMORY_MAPPED_FILES,
	MEMORY_SHARED,
	MEMORY_STACKS_AND_LIBRARY_DATA,
	MEMORY_KIND_CNT
};

struct census_row {
	uint32_t key; /* a type's name, or a holder's path */
	uint64_t count;
	uint64_t bytes;
	uint64_t resident_bytes;
	uint64_t count_margin; /* three standard errors, where pools were sampled */
	uint64_t bytes_margin;
	int64_t count_change;
	int64_t bytes_change;
};

struct census_process {
	uint32_t pid;
	uint64_t start_ticks;
	uint64_t taken_ns;
	uint32_t command;
	uint32_t python;
	uint64_t resident_bytes;
	uint64_t accounted_bytes[MEMORY_KIND_CNT];
	uint64_t sampled_one_in; /* pools; 1 if all were read */
	struct table types;	 /* these two have struct census_row */
	struct table holders;

	/* Since an earlier look. */
	uint64_t compared_ns; /* how long before; 0 if there was none */
	int64_t resident_change;
	int64_t accounted_changes[MEMORY_KIND_CNT];
};

struct census {
	struct string_pool names;
	VEC(struct census_process) processes;
	VEC(char *) notes;
};

typedef VEC(struct census_row) census_rows;

void census_init(struct census *census);
void census_free(struct census *census);
struct census_process census_process_new(uint32_t pid, uint64_t start_ticks, uint64_t taken_ns);
void census_process_free(struct census_process *process);
/* Takes the text over. A note is kept once. */
void census_add_note(struct census *census, char *text);
/* The first processes are of an earlier look. They are dropped, and the others get changes. */
void census_compare_looks(struct census *census, size_t earlier_cnt);
/* By growth if it was compared, and then by bytes. The caller frees the items. */
census_rows census_sort_rows(const struct census *census, const struct table *rows);
/* A type is asked for by its whole name, or by what follows one of its dots. */
bool census_name_matches(const char *name, const char *asked);
