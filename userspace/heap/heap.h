/* Takes a census of running processes' heaps. It needs ptrace rights and no BPF. */
#pragma once

#include "cpython/interpreter.h"
#include "profile/census.h"
#include "target/resident.h"
#include "target/scope.h"

#define HEAP_DEFAULT_MOST_READ_BYTES (2ULL << 30)

struct heap_options {
	const char *holders_of;	  /* a type's name, or NULL */
	uint64_t most_read_bytes; /* of a process's pools. If it has more, they are sampled */
};

/* Of these processes and their descendants, or else of the scope. Appends to `out`. */
bool heap_take_census(const struct pid_list *pids, const struct scope *scope,
		      const struct heap_options *options, struct census *out,
		      struct failure *failure);
/* Without its descendants. If it fails, a note says why. */
void heap_take_census_of_one(pid_t pid, const struct heap_options *options, struct census *out);
/* The part of that which reads nothing but the memory that it is given. */
void heap_survey(const struct interpreter *interpreter, const struct memory_reader *memory,
		 const address_range_list *resident_runs, const struct heap_options *options,
		 struct string_pool *names, struct census_process *out);
