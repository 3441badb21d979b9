/*
 * A view as pstats and callgrind see a program: only functions and calls, whose self times add up
 * to the total. <GC> and <idle> are functions here, called by the one that they followed. Regions
 * are gone, and their time is that of the function that they were in.
 */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/view.h"

struct call_graph {
	/* Its names are printable. Functions that are spelled alike are one. */
	struct profile *profile;
	function_rows functions; /* in order of their index */
	VEC(struct edge) edges;
	uint64_t total_ns;
};

/* `no_file` is the file of every function that isn't Python. */
struct call_graph *call_graph_new(const struct profile *profile, const struct view *view,
				  const char *no_file);
void call_graph_free(struct call_graph *graph);

/* For qsort. NO_FUNCTION comes last. */
int edges_by_caller(const void *a, const void *b);
int edges_by_callee(const void *a, const void *b);
