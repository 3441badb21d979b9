/* The parts of a profile that a view uses, numbered anew, so that the page holds nothing else. */
#pragma once

#include "analysis/task_table.h"
#include "analysis/view.h"
#include "formats/html.h"

/* Gives new numbers, in their old order, to the parts of a list that are used. */
struct numbering {
	bool *is_used;
	uint32_t *numbers;
	VEC(uint32_t) originals;
};

/* Its node is the root if the page doesn't show its time, and needs it only in order to scale. */
struct html_sample {
	struct sample sample;
	uint32_t duration_row; /* see struct raw_row */
	bool is_excluded;   /* by --exclude, on a page that must know where that found something */
	uint32_t task_part; /* its index plus one, or 0 */
};

struct html_segment {
	uint32_t thread;
	uint32_t node; /* the root if it is not drawn */
	enum thread_state state;
	uint32_t row;	/* of the samples */
	int64_t gap_ns; /* from the end of the thread's last */
	uint64_t duration_ns;
	uint64_t weight_ns;
	struct sample_labels labels;
};

struct html_selection {
	const struct profile *profile;
	struct view view; /* on the wall clock, where the page has both */
	struct numbering processes, threads, nodes, functions;
	/* These have a part in a pool but nothing to show, and are numbered after the others. */
	struct numbering unlisted_threads;
	struct numbering label_texts; /* strings: endpoints and peers, after the empty one */
	struct numbering holders;     /* frames */
	uint8_t *owners;	      /* from application_find_owners() */
	uint32_t *own_frames;	      /* from application_find_frames() */
	bool is_raw;		      /* the samples are not scaled, so the page must scale them */
	bool keeps_excluded_rows;
	VEC(struct html_sample) samples;
	VEC(struct html_segment) segments;
	bool has_allocations;
	VEC(struct sample) allocations;
	uint64_t cpu_sample_cnt;
	struct table task_parts;
	bool has_pauses;
};

struct html_selection html_selection_make(const struct profile *profile, const struct view *view,
					  const struct html_request *request);
void html_selection_free(struct html_selection *selection);
uint32_t html_selection_thread_number(const struct html_selection *selection, uint32_t thread);
/* Its place among the holders plus one, or 0 for the root. */
uint32_t html_selection_holder_number(const struct html_selection *selection, uint32_t node);

/* Whether a part of the table of tasks is in one of the view's states. */
static inline bool html_selection_shows_part(const struct html_selection *selection,
					     const struct task_part *part)
{
	return !selection->view.states || selection->view.states >> part->key.site.state & 1;
}
