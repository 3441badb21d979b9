/* The failure of a line is worded to follow "line N". */
#include "formats/import.h"

#include "formats/import_format.h"
#include "formats/import_limits.h"
#include "formats/import_pprof.h"
#include "formats/import_speedscope.h"
#include "util/input_limits.h"
#include "util/line_reader.h"
#include "util/text.h"
#include "util/text_file.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LINE_MAX_MIB 8
#define WHOLE_FILE_MAX_MIB 64
#define WHOLE_FILE_MEMORY_MAX_BYTES (2ULL << 30)
#define DIGITS "0123456789"
#define LINE_FORM "A line is FRAME;FRAME;... and then a space and a number."

struct importer {
	struct import_sums sums;
	uint64_t stack_line_cnt;
	uint64_t two_count_line_cnt; /* whose last frame ends in a number too */
	bool has_mode;
};

struct figures {
	uint64_t value;
	uint64_t thousandths;
	bool is_off_cpu;
	bool has_flag;
};

/* Too large a number saturates. */
static const char *after_number(const char *text, uint64_t *out)
{
	size_t digit_cnt = strspn(text, DIGITS);

	*out = min_u64(strtoull(text, NULL, 10), PROFILE_MAX_SUM + 1);
	return digit_cnt ? text + digit_cnt : NULL;
}

static bool read_mode(struct importer *importer, const char *mode, struct failure *failure)
{
	enum profile_clocks clocks = CLOCKS_BOTH;

	if (!strcmp(mode, "wall"))
		clocks = CLOCKS_WALL_ONLY;
	else if (!strcmp(mode, "cpu"))
		clocks = CLOCKS_CPU_ONLY;
	else if (!strcmp(mode, "memory"))
		return fail(failure, "says that its figures are bytes of memory, not times. Run "
				     "Austin without -m.");
	else if (strcmp(mode, "full") != 0)
		return true;
	if (importer->has_mode && clocks != importer->sums.clocks)
		return fail(failure, "starts a recording on another clock, whose times can't be "
				     "added to those before it. Keep each in a file of its own.");
	importer->has_mode = true;
	importer->sums.clocks = clocks;
	return true;
}

/* Austin's headers are "# KEY: VALUE". Any other comment is passed over. */
static bool read_comment(struct importer *importer, char *comment, struct failure *failure)
{
	struct import_sums *sums = &importer->sums;
	char *value = comment;
	const char *key = text_file_trim(strsep(&value, ":"));
	uint64_t number;

	if (!value)
		return true;
	value = text_file_trim(value);
	if (!strcmp(key, "mode"))
		return read_mode(importer, value, failure);

	const char *rest = after_number(value, &number);

	if (rest && !*rest && !strcmp(key, "interval"))
		sums->interval_us = number;
	if (rest && !*rest && !strcmp(key, "duration"))
		sums->duration_us = min_u64(sums->duration_us + number, PROFILE_MAX_SUM);
	return true;
}

/* A number, or in Austin's full mode TIME,IDLE,BYTES. */
static bool parse_figures(const char *text, struct figures *out)
{
	const char *rest = after_number(text, &out->value);
	uint64_t byte_cnt;

	out->thousandths = 0;
	if (rest && rest[0] == '.' && rest[1] && !rest[1 + strspn(rest + 1, DIGITS)]) {
		out->thousandths = llround(strtod(rest, NULL) * IMPORT_FRACTION_SCALE);
		rest += strlen(rest);
	}
	out->is_off_cpu = rest && text_starts_with(rest, ",1,");
	out->has_flag = out->is_off_cpu || (rest && text_starts_with(rest, ",0,"));
	if (out->has_flag)
		rest = after_number(rest + 3 + (rest[3] == '-'), &byte_cnt);
	return rest && !*rest;
}

static bool check_unit(struct importer *importer, bool is_austin, const struct figures *figures,
		       struct failure *failure)
{
	struct import_sums *sums = &importer->sums;

	if (!importer->stack_line_cnt++) {
		sums->is_austin = is_austin;
		if (figures->has_flag && !importer->has_mode)
			sums->clocks = CLOCKS_BOTH;
	}
	if (is_austin != sums->is_austin)
		return fail(
			failure,
			"is %s Austin's form, P1;T0:1;... MICROSECONDS, and the lines before it "
			"are%s. Keep each profiler's stacks in a file of their own.",
			is_austin ? "in" : "not in", is_austin ? " not" : "");
	return figures->has_flag == (sums->clocks == CLOCKS_BOTH) ||
	       fail(failure, "doesn't have as many figures as the file's mode gives each line. "
			     "Mend or delete it.");
}

/* From the first fraction on, all counts are in thousandths. Returns false if they can't be. */
static bool scale_for_fractions(struct import_sums *sums, struct figures *figures)
{
	if (!figures->thousandths && !sums->is_in_thousandths)
		return true;
	if (max_u64(figures->value, sums->is_in_thousandths ? 0 : sums->total) >
	    PROFILE_MAX_SUM / IMPORT_FRACTION_SCALE)
		return false;
	figures->value = figures->value * IMPORT_FRACTION_SCALE + figures->thousandths;
	if (sums->is_in_thousandths)
		return true;
	sums->is_in_thousandths = true;
	sums->total *= IMPORT_FRACTION_SCALE;
	table_for_each(struct imported_stack, stack, &sums->stacks.stacks) {
		stack->value *= IMPORT_FRACTION_SCALE;
		stack->off_cpu_value *= IMPORT_FRACTION_SCALE;
	}
	return true;
}

static bool ends_in_count(const char *stack)
{
	const char *last = strrchr(stack, ' ');
	struct figures figures;

	return last && parse_figures(last + 1, &figures);
}

/* py-spy writes a sample with no frames as a space and a number. */
static bool read_stack(struct importer *importer, char *text, bool is_indented,
		       struct failure *failure)
{
	struct import_sums *sums = &importer->sums;
	char *last = text + strlen(text);
	struct figures figures;

	while (last > text && last[-1] != ' ' && last[-1] != '\t')
		last--;
	if (!parse_figures(last, &figures) || (last == text && !is_indented))
		return fail(failure, "ends in '%s%s', not in a count. " LINE_FORM,
			    strlen(last) > 40 ? "..." : "", last + excess_u64(strlen(last), 40));
	if (!scale_for_fractions(sums, &figures) || figures.value > PROFILE_MAX_SUM - sums->total)
		return fail(failure, "has an impossibly large count. Mend or delete it.");
	*last = '\0';
	text = text_file_trim(text);
	importer->two_count_line_cnt += ends_in_count(text);

	struct imported_stack *stack = imported_stacks_add(&sums->stacks, text, failure);

	if (!stack || !check_unit(importer, stack->dialect == DIALECT_AUSTIN, &figures, failure))
		return false;
	import_sums_add(sums, stack, figures.value);
	stack->off_cpu_value += figures.is_off_cpu ? figures.value : 0;
	/* Austin writes a line for each sample, with the time since the last. */
	stack->sample_cnt += sums->is_austin;
	return true;
}

/* A frame may start with # too. */
static bool is_comment(const char *text)
{
	const char *last = strrchr(text, ' ');
	struct figures figures;

	return *text == '#' && (text[1] == ' ' || !last || !parse_figures(last + 1, &figures));
}

static bool read_line(struct importer *importer, enum line_status status, char *line,
		      struct failure *failure)
{
	if (status == LINE_TOO_LONG)
		return fail(failure, "is longer than the limit of %d MiB. " LINE_FORM,
			    LINE_MAX_MIB);
	if (status == LINE_HAS_NUL && importer->stack_line_cnt)
		return fail(failure, "has a zero byte. py-spy --nonblocking can write one in a "
				     "name that it misread. Delete the line, or take such bytes "
				     "out with tr -d '\\000'.");
	if (status == LINE_HAS_NUL)
		return fail(failure, "has a zero byte, so it is not UTF-8 text. If it is UTF-16, "
				     "convert it with iconv.");

	bool is_indented = *line == ' ';
	char *text = text_file_trim(line);

	if (is_comment(text))
		return read_comment(importer, text + 1, failure);
	return !*text || read_stack(importer, text, is_indented, failure);
}

static bool read_lines(struct importer *importer, struct line_reader *reader,
		       struct failure *failure)
{
	const char *name = input_stream_name(reader->stream);
	enum line_status status;
	char *line = NULL;

	while ((status = line_reader_next(reader, &line, failure)) != LINE_NO_MORE) {
		if (status == LINE_UNREADABLE ||
		    !import_limits_check(reader, &importer->sums.stacks, failure))
			return false;

		bool had_content = importer->stack_line_cnt || importer->has_mode;

		if (!read_line(importer, status, line, failure))
			return fail(failure, "%s%s line %" PRIu64 " %s", name,
				    had_content ? ","
						: " is neither a pitviper capture nor "
						  "collapsed stacks that it can read:",
				    reader->number, failure->text);
	}
	return !importer->stack_line_cnt ||
	       importer->two_count_line_cnt < importer->stack_line_cnt ||
	       fail(failure,
		    "%s is a differential file, with two counts on each line, as difffolded.pl "
		    "writes. Give the two files that it was made from to 'pitviper diff'.",
		    name);
}

static bool read_whole_file(struct importer *importer, struct line_reader *reader,
			    enum file_format format, struct failure *failure)
{
	const char *name = input_stream_name(reader->stream);
	size_t size;
	char *bytes =
		line_reader_take_all(reader, (size_t)WHOLE_FILE_MAX_MIB << 20, &size, failure);
	uint64_t memory_bytes =
		min_u64(input_memory_limit_bytes(input_stream_stored_bytes(reader->stream)),
			WHOLE_FILE_MEMORY_MAX_BYTES);

	if (!bytes)
		return false;

	bool is_read = (format == FORMAT_PPROF ? import_pprof : import_speedscope)(
		&importer->sums, bytes, size, memory_bytes, failure);

	free(bytes);
	return is_read || fail(failure, "%s %s", name, failure->text);
}

static bool read_file(struct importer *importer, struct line_reader *reader,
		      struct failure *failure)
{
	const char *name = input_stream_name(reader->stream);
	enum file_format format;

	if (!line_reader_fill(reader, failure) ||
	    !import_format_find(reader->next, reader->end - reader->next, name, &format, failure))
		return false;
	if (!(format == FORMAT_COLLAPSED ? read_lines(importer, reader, failure)
					 : read_whole_file(importer, reader, format, failure)))
		return false;
	return importer->sums.total ||
	       fail(failure, "%s %s. Make a capture with 'pitviper record'.", name,
		    reader->read_sz ? "has no samples" : "is empty");
}

struct profile *import_read(struct input_stream *stream, uint32_t rate_hz, struct failure *failure)
{
	const char *name = input_stream_name(stream);
	struct profile *profile = profile_new();
	struct importer importer = { .sums.clocks = CLOCKS_UNSTATED };
	struct line_reader reader;

	line_reader_init(&reader, stream, (size_t)LINE_MAX_MIB << 20);
	imported_stacks_init(&importer.sums.stacks, profile);

	bool is_read = import_limits_check_file(stream, failure) &&
		       read_file(&importer, &reader, failure) &&
		       (import_sums_settle(&importer.sums, rate_hz) ||
			fail(failure, "%s adds up to over a century. Check its counts, and --rate.",
			     name));

	imported_stacks_free(&importer.sums.stacks);
	line_reader_free(&reader);
	if (is_read)
		return profile;
	profile_free(profile);
	return NULL;
}
