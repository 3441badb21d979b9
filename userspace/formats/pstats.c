/*
 * One dictionary in Python's marshal format, using only what every version reads:
 *
 *   {(file, line, name): (primitive calls, calls, self, total, {caller: (calls, primitive calls,
 *                                                                        self, total)})}
 *
 * The two counts do swap places in a caller's entry.
 */
#include "formats/pstats.h"

#include "analysis/call_graph.h"
#include "portable.h"

#include <string.h>

#define MARSHAL_DICT '{'
#define MARSHAL_DICT_END '0'
#define MARSHAL_TUPLE '('
#define MARSHAL_TEXT 'u'
#define MARSHAL_INT32 'i'
#define MARSHAL_LONG 'l'
#define MARSHAL_DOUBLE 'g'
#define LONG_DIGIT_BITS 15

static void write_little_endian(FILE *out, uint64_t value, int byte_cnt)
{
	for (int i = 0; i < byte_cnt; i++)
		fputc((uint8_t)(value >> 8 * i), out);
}

static void write_tagged(FILE *out, char tag, uint32_t value)
{
	fputc(tag, out);
	write_little_endian(out, value, sizeof(value));
}

static void write_text(FILE *out, const char *text)
{
	write_tagged(out, MARSHAL_TEXT, strlen(text));
	fputs(text, out);
}

static void write_count(FILE *out, uint64_t count)
{
	uint32_t digit_cnt = 0;

	if (count <= INT32_MAX) {
		write_tagged(out, MARSHAL_INT32, count);
		return;
	}
	for (uint64_t rest = count; rest; rest >>= LONG_DIGIT_BITS)
		digit_cnt++;
	write_tagged(out, MARSHAL_LONG, digit_cnt);
	for (; count; count >>= LONG_DIGIT_BITS)
		write_little_endian(out, count % (1U << LONG_DIGIT_BITS), sizeof(uint16_t));
}

static void write_seconds(FILE *out, uint64_t time_ns)
{
	double seconds = (double)time_ns / NS_PER_S;
	uint64_t bits;

	memcpy(&bits, &seconds, sizeof(bits));
	fputc(MARSHAL_DOUBLE, out);
	write_little_endian(out, bits, sizeof(bits));
}

static void write_key(FILE *out, const struct profile *profile, uint32_t index)
{
	const struct function_key *function = &profile_function(profile, index)->key;

	write_tagged(out, MARSHAL_TUPLE, 3);
	write_text(out, profile_string(profile, function->file));
	write_tagged(out, MARSHAL_INT32, function->first_line);
	write_text(out, profile_string(profile, function->name));
}

/* To cProfile, each resume of a generator is a call. */
static void write_figures(FILE *out, const struct function_row *row, bool is_caller_entry)
{
	uint64_t call_cnt = row->calls.all + row->resumes.all;
	uint64_t primitive_cnt = row->calls.primitive + row->resumes.primitive;

	write_tagged(out, MARSHAL_TUPLE, is_caller_entry ? 4 : 5);
	write_count(out, is_caller_entry ? call_cnt : primitive_cnt);
	write_count(out, is_caller_entry ? primitive_cnt : call_cnt);
	write_seconds(out, row->self.view_ns);
	write_seconds(out, row->total.view_ns);
}

void pstats_write(FILE *out, const struct profile *profile, const struct view *view)
{
	struct call_graph *graph = call_graph_new(profile, view, "~");
	size_t at = 0;

	vec_sort(&graph->edges, edges_by_callee);
	fputc(MARSHAL_DICT, out);
	vec_for_each(row, &graph->functions) {
		write_key(out, graph->profile, row->function);
		write_figures(out, row, false);
		fputc(MARSHAL_DICT, out);
		for (;
		     at < graph->edges.count && graph->edges.items[at].key.callee == row->function;
		     at++) {
			const struct edge *edge = &graph->edges.items[at];

			if (edge->key.caller == NO_FUNCTION)
				continue;
			write_key(out, graph->profile, edge->key.caller);
			write_figures(out, &edge->row, true);
		}
		fputc(MARSHAL_DICT_END, out);
	}
	fputc(MARSHAL_DICT_END, out);
	call_graph_free(graph);
}
