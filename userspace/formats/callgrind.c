/*
 * Readers take a function's inclusive cost to be the sum of the calls to it. So a call carries only
 * the time in which its callee wasn't already on the stack, and each thread's outermost function
 * is called by <root>: the sum is then the function's total, whatever the recursion.
 */
#include "formats/callgrind.h"

#include "analysis/call_graph.h"

#include <inttypes.h>

/* callgrind_annotate looks for the source of any other file. */
#define NO_FILE "???"
#define ROOT_NAME "<root>"

struct namesakes {
	struct namesakes_key {
		uint32_t file;
		uint32_t name;
	} key;
	uint32_t count;
};

struct writer {
	FILE *out;
	const struct profile *profile; /* the call graph's */
	bool is_traced;
	struct table namesakes;
	/* The first use of a number gives its text. */
	struct table given_files;
	struct table given_functions;
};

struct given {
	uint32_t key;
};

/* Returns whether this is the first use. */
static bool write_number(struct writer *writer, const char *field, struct table *given,
			 uint32_t index)
{
	uint32_t old_cnt = given->count;

	fprintf(writer->out, "%s=(%u)", field, table_intern(given, &index) + 1);
	return given->count > old_cnt;
}

/* Readers skip the spaces before a name, and take nothing there for a number's second use. */
static void write_text(FILE *out, const char *prefix, const char *text)
{
	if (*text == ' ')
		fprintf(out, " %s\\x20%s", prefix, text + 1);
	else
		fprintf(out, " %s%s", prefix, *text ? text : "\"\"");
}

/*
 * callgrind_annotate cuts its working folder from the path of a function, but not from that of a
 * callee, and then takes them for two functions. No working folder starts with "/./".
 */
static void write_file(struct writer *writer, const char *field, uint32_t file)
{
	const char *path = profile_string(writer->profile, file);

	if (write_number(writer, field, &writer->given_files, file))
		write_text(writer->out, *path == '/' ? "/." : "", path);
	fputc('\n', writer->out);
}

/* Readers know a function by its file and name alone, so namesakes need their lines. */
static void write_name(struct writer *writer, const char *field, uint32_t index)
{
	const struct function_key *function = &profile_function(writer->profile, index)->key;

	if (write_number(writer, field, &writer->given_functions, index)) {
		const struct namesakes *namesakes =
			table_find(&writer->namesakes,
				   &(struct namesakes_key){ function->file, function->name });

		write_text(writer->out, "", profile_string(writer->profile, function->name));
		if (namesakes->count > 1)
			fprintf(writer->out, ":%d", function->first_line);
	}
	fputc('\n', writer->out);
}

/* A sign would make a position relative to the one before. */
static int32_t line_of(const struct function_key *function)
{
	return function->first_line > 0 ? function->first_line : 0;
}

static void write_call(struct writer *writer, const struct function_key *caller,
		       const struct edge *edge)
{
	const struct function_key *callee =
		&profile_function(writer->profile, edge->key.callee)->key;
	uint64_t call_cnt =
		writer->is_traced ? edge->row.calls.all + edge->row.resumes.all : edge->sample_cnt;

	if (callee->file != caller->file)
		write_file(writer, "cfl", callee->file);
	write_name(writer, "cfn", edge->key.callee);
	/* After calls=0, callgrind_annotate takes the cost for the caller's own. */
	fprintf(writer->out, "calls=%" PRIu64 " %d\n%d %" PRIu64 "\n", call_cnt ? call_cnt : 1,
		line_of(callee), line_of(caller), edge->outermost_ns);
}

static void write_header(FILE *out, const struct profile *profile, const struct view *view)
{
	fputs("# callgrind format\nversion: 1\ncreator: pitviper " PITVIPER_VERSION "\n", out);
	if (profile->kind != PROFILE_TRACED)
		fputs("desc: Calls: not counted; these are numbers of samples and waits\n", out);
	else if (profile_is_estimated(profile, "calls"))
		fputs("desc: Calls: not exact\n", out);
	if (profile->kind != PROFILE_TRACED || profile_is_estimated(profile, "functions"))
		fputs("desc: Times: estimated from samples\n", out);
	if (profile->counts_samples)
		fprintf(out, "positions: line\nevents: %s\n",
			profile->counts_bytes ? "bytes" : "samples");
	else
		fprintf(out, "positions: line\nevent: ns : %s time in nanoseconds\nevents: ns\n",
			profile->clocks == CLOCKS_UNSTATED ? "Sampled"
			: view->clock == VIEW_CLOCK_CPU	   ? "CPU"
			: view->clock == VIEW_CLOCK_TASK   ? "Task"
							   : "Wall");
}

/* It has the highest index, so the functions stay in order. */
static void add_root(struct call_graph *graph)
{
	/* Its kind keeps it apart from every function of the program. */
	struct function root = { .key = { FRAME_NAMED, profile_intern(graph->profile, ROOT_NAME),
					  profile_intern(graph->profile, NO_FILE) } };
	uint32_t frame = profile_add_frame(graph->profile, &root, 0);
	uint32_t function = profile_frame(graph->profile, frame)->key.function;

	vec_push(&graph->functions, (struct function_row){ .function = function });
	vec_for_each(edge, &graph->edges) {
		if (edge->key.caller == NO_FUNCTION)
			edge->key.caller = function;
	}
}

static void count_namesakes(struct writer *writer, const struct call_graph *graph)
{
	vec_for_each(row, &graph->functions) {
		const struct function_key *function =
			&profile_function(graph->profile, row->function)->key;
		struct namesakes *namesakes =
			table_upsert(&writer->namesakes,
				     &(struct namesakes_key){ function->file, function->name });

		namesakes->count++;
	}
}

void callgrind_write(FILE *out, const struct profile *profile, const struct view *view)
{
	struct call_graph *graph = call_graph_new(profile, view, NO_FILE);
	struct writer writer = {
		.out = out,
		.profile = graph->profile,
		.is_traced = profile->kind == PROFILE_TRACED,
		.namesakes = TABLE_OF(struct namesakes),
		.given_files = TABLE_OF(struct given),
		.given_functions = TABLE_OF(struct given),
	};
	size_t at = 0;

	add_root(graph);
	count_namesakes(&writer, graph);
	vec_sort(&graph->edges, edges_by_caller);
	write_header(out, profile, view);
	vec_for_each(row, &graph->functions) {
		const struct function_key *function =
			&profile_function(graph->profile, row->function)->key;

		fputc('\n', out);
		write_file(&writer, "fl", function->file);
		write_name(&writer, "fn", row->function);
		fprintf(out, "%d %" PRIu64 "\n", line_of(function), row->self.view_ns);
		while (at < graph->edges.count &&
		       graph->edges.items[at].key.caller == row->function)
			write_call(&writer, function, &graph->edges.items[at++]);
	}
	fprintf(out, "\ntotals: %" PRIu64 "\n", graph->total_ns);
	table_clear(&writer.namesakes);
	table_clear(&writer.given_files);
	table_clear(&writer.given_functions);
	call_graph_free(graph);
}
