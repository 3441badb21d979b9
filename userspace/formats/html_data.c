/*
 * The page gets the model, not a report, since it filters and adds up for itself. json-c can't
 * stream, so it writes only what has text, and the long columns of numbers are printed here.
 */
#include "formats/html_data.h"

#include "formats/html_about.h"

#include <inttypes.h>

/* The value is an expression of `item`, which points at each of the vector's in turn. */
#define WRITE_COLUMN(out, key, vec, value)                                                         \
	do {                                                                                       \
		fputs(",\"" key "\":[", out);                                                      \
		vec_for_each(item, vec)                                                            \
			write_cell(out, item == (vec)->items, (int64_t)(value));                   \
		fputc(']', out);                                                                   \
	} while (0)

static void write_cell(FILE *out, bool is_first, int64_t value)
{
	fprintf(out, "%s%" PRId64, is_first ? "" : ",", value);
}

struct node_row {
	uint32_t parent_distance; /* compresses far better than the parent's number */
	uint32_t function;
	int32_t line;
};

static void write_nodes(FILE *out, const struct html_selection *selection)
{
	const uint32_t *numbers = selection->nodes.numbers;
	VEC(struct node_row) rows = { 0 };

	vec_push(&rows, (struct node_row){ 0 });
	for (size_t i = ROOT_NODE + 1; i < selection->nodes.originals.count; i++) {
		struct node_key node =
			profile_node(selection->profile, selection->nodes.originals.items[i])->key;
		struct frame_key frame = profile_frame(selection->profile, node.frame)->key;

		vec_push(&rows, (struct node_row){ i - numbers[node.parent],
						   selection->functions.numbers[frame.function],
						   frame.line });
	}
	WRITE_COLUMN(out, "nodeParentDistance", &rows, item->parent_distance);
	WRITE_COLUMN(out, "nodeFunction", &rows, item->function);
	WRITE_COLUMN(out, "nodeLine", &rows, item->line);
	free(rows.items);
}

#define WRITE_LABELS(out, prefix, selection, vec, labels)                                          \
	do {                                                                                       \
		if ((selection)->label_texts.originals.count > 1) {                                \
			WRITE_COLUMN(out, prefix "Endpoint", vec,                                  \
				     (selection)->label_texts.numbers[(labels).endpoint]);         \
			WRITE_COLUMN(out, prefix "Peer", vec,                                      \
				     (selection)->label_texts.numbers[(labels).peer]);             \
		}                                                                                  \
		if ((selection)->holders.originals.count)                                          \
			WRITE_COLUMN(out, prefix "Holder", vec,                                    \
				     html_selection_holder_number(selection, (labels).holder));    \
	} while (0)

static void write_samples(FILE *out, const struct html_selection *selection)
{
	const uint32_t *nodes = selection->nodes.numbers;

	WRITE_COLUMN(out, "sampleThread", &selection->samples,
		     html_selection_thread_number(selection, item->sample.key.thread));
	WRITE_COLUMN(out, "sampleNode", &selection->samples, nodes[item->sample.key.node]);
	WRITE_COLUMN(out, "sampleState", &selection->samples, item->sample.key.state);
	WRITE_COLUMN(out, "sampleGeneration", &selection->samples, item->sample.key.gc_generation);
	WRITE_COLUMN(out, "sampleTime", &selection->samples, item->sample.time_ns);
	WRITE_COLUMN(out, "sampleCalls", &selection->samples, item->sample.call_cnt);
	WRITE_COLUMN(out, "sampleResumes", &selection->samples, item->sample.resume_cnt);
	WRITE_COLUMN(out, "sampleLongestCall", &selection->samples, item->sample.longest_call_ns);
	WRITE_COLUMN(out, "sampleWaits", &selection->samples, item->sample.wait_cnt);
	WRITE_COLUMN(out, "sampleLongestWait", &selection->samples, item->sample.longest_wait_ns);
	WRITE_COLUMN(out, "sampleCarriedWait", &selection->samples, item->sample.carried_ns);
	WRITE_LABELS(out, "sample", selection, &selection->samples, item->sample.key.labels);
	if (selection->view.clock == VIEW_CLOCK_TASK)
		WRITE_COLUMN(out, "sampleSpawned", &selection->samples, item->sample.spawned_ns);
}

static void write_segments(FILE *out, const struct html_selection *selection)
{
	const uint32_t *nodes = selection->nodes.numbers;

	WRITE_COLUMN(out, "segmentThread", &selection->segments,
		     html_selection_thread_number(selection, item->thread));
	WRITE_COLUMN(out, "segmentNode", &selection->segments, nodes[item->node]);
	WRITE_COLUMN(out, "segmentState", &selection->segments, item->state);
	WRITE_COLUMN(out, "segmentGapNs", &selection->segments, item->gap_ns);
	WRITE_COLUMN(out, "segmentDurationNs", &selection->segments, item->duration_ns);
	/* A recording's segments have those of their rows. */
	if (!selection->is_raw)
		WRITE_LABELS(out, "segment", selection, &selection->segments, item->labels);
}

static void write_allocations(FILE *out, const struct html_selection *selection)
{
	WRITE_COLUMN(out, "allocationThread", &selection->allocations,
		     html_selection_thread_number(selection, item->key.thread));
	WRITE_COLUMN(out, "allocationNode", &selection->allocations,
		     selection->nodes.numbers[item->key.node]);
	WRITE_COLUMN(out, "allocationLive", &selection->allocations, item->bytes[MEMORY_LIVE]);
	WRITE_COLUMN(out, "allocationPeak", &selection->allocations, item->bytes[MEMORY_PEAK]);
	WRITE_COLUMN(out, "allocationAllocated", &selection->allocations,
		     item->bytes[MEMORY_ALLOCATED]);
	WRITE_LABELS(out, "allocation", selection, &selection->allocations, item->key.labels);
}

static void write_what_scaling_needs(FILE *out, const struct html_selection *selection)
{
	WRITE_COLUMN(out, "sampleAccount", &selection->samples, item->sample.key.account);
	WRITE_COLUMN(out, "sampleWeight", &selection->samples, item->sample.weight_ns);
	WRITE_COLUMN(out, "sampleDurationRow", &selection->samples, item->duration_row);
	WRITE_COLUMN(out, "sampleIsExcluded", &selection->samples, item->is_excluded);
	WRITE_COLUMN(out, "sampleTaskPart", &selection->samples, item->task_part);
	WRITE_COLUMN(out, "segmentRow", &selection->segments, item->row);
	WRITE_COLUMN(out, "segmentWeight", &selection->segments, item->weight_ns);
}

void html_data_write(FILE *out, const struct profile *profile, const struct view *view,
		     const struct html_request *request)
{
	struct html_selection selection = html_selection_make(profile, view, request);

	fputc('{', out);
	html_about_write(out, &selection, view, request);
	write_nodes(out, &selection);
	write_samples(out, &selection);
	write_segments(out, &selection);
	if (selection.has_allocations)
		write_allocations(out, &selection);
	if (selection.is_raw)
		write_what_scaling_needs(out, &selection);
	fputc('}', out);
	html_selection_free(&selection);
}
