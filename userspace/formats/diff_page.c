/* A differential flame graph, in a page that needs no network. */
#include "formats/diff_report.h"

#include "formats/cells.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

/* Of the graph's width. Narrower frames stay in their parent's. */
#define DRAWN_MIN_SHARE 0.0002
#define ROW_PX 20
#define FULL_COLOUR_POINTS 20.0

static const char page_head[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width\">\n<title>pitviper diff</title>\n"
	"<style>\n"
	":root { color-scheme: light dark; font: 14px system-ui, sans-serif }\n"
	"body { margin: 1em 1.5em }\n"
	"#graph { position: relative; overflow: hidden; font-size: 12px }\n"
	"#graph div { position: absolute; height: 19px; line-height: 19px; text-indent: 3px;\n"
	"  left: calc((var(--x) - var(--from)) / var(--span) * 100%);\n"
	"  width: calc(var(--w) / var(--span) * 100%); overflow: hidden; white-space: nowrap;\n"
	"  box-shadow: inset -1px 0 Canvas; cursor: pointer }\n"
	"#graph div.above { left: 0; width: 100% }\n"
	"span { padding: 0 .4em }\n"
	".grew { background: rgb(235 60 40 / var(--strength, 60%)) }\n"
	".shrank { background: rgb(40 120 235 / var(--strength, 60%)) }\n"
	".same { background: rgb(128 128 128 / 22%) }\n"
	"</style>\n<h1>What changed</h1>\n";

static const char page_tail[] =
	"</div>\n<script>\n"
	"const graph = document.getElementById('graph');\n"
	"const read = (frame, key) => Number(frame.style.getPropertyValue(key));\n"
	"graph.onclick = ({ target }) => {\n"
	"  if (target === graph) return;\n"
	"  const span = read(target, '--w'), from = read(target, '--x');\n"
	"  graph.style.setProperty('--from', from);\n"
	"  graph.style.setProperty('--span', span);\n"
	"  for (const frame of graph.children) {\n"
	"    const offset = from + span / 2 - read(frame, '--x'), width = read(frame, '--w');\n"
	"    frame.classList.toggle('above', width > span && offset > 0 && offset < width);\n"
	"  }\n"
	"};\n"
	"</script>\n</html>\n";

struct box {
	double start;	   /* as a share of the graph's width */
	double next_start; /* of its next child */
	uint32_t depth;
};

static void write_escaped(FILE *out, const char *text)
{
	char *printable = text_printable(text);

	for (const char *at = printable; *at; at++) {
		if (strchr("<>&\"'", *at))
			fprintf(out, "&#%d;", *at);
		else
			fputc(*at, out);
	}
	free(printable);
}

/* By the time on both sides, so that what is new and what is gone both show. */
static double width_of(const struct diff *diff, const struct change *change)
{
	double part = 0, whole = 0;

	for (int side = 0; side < SIDE_CNT; side++) {
		part += diff_normalise(diff, (double)change->time_ns[side], side);
		whole += diff_normalise(diff, (double)diff->total.time_ns[side], side);
	}
	return whole > 0 ? part / whole : 1;
}

static void write_frame(FILE *out, const struct diff *diff, const struct change *change,
			const char *name, const struct box *box)
{
	bool is_same = change_is_noise(change) || fabs(change->points) < CHANGE_SHOWN_MIN_POINTS;
	const char *direction = change->points > 0 ? "grew" : "shrank";

	fprintf(out, "<div class=\"%s\" style=\"--x:%.7f;--w:%.7f;top:%upx;--strength:%.0f%%\" ",
		is_same ? "same" : direction, box->start, width_of(diff, change),
		box->depth * ROW_PX, 20 + 60 * fmin(fabs(change->points) / FULL_COLOUR_POINTS, 1));
	fputs("title=\"", out);
	write_escaped(out, name);
	for (int side = 0; side < SIDE_CNT; side++)
		fprintf(out, "\n%s: %s", side_names[side],
			diff_spell_side(diff, change, side).text);
	fprintf(out, "\n%+.1f points%s\">", change->points,
		change_is_noise(change) ? ", which may be noise" : "");
	write_escaped(out, name);
	fputs("</div>\n", out);
}

static void write_graph(FILE *out, const struct diff *diff)
{
	struct box *boxes = alloc_zeroed(diff->branches.count, sizeof(*boxes));
	uint32_t deepest = 0;

	for (uint32_t i = 1; i < diff->branches.count; i++) {
		const struct branch_change *branch = table_at(&diff->branches, i);
		struct box *parent = &boxes[branch->key.parent];
		double width = width_of(diff, &branch->total);

		if (width < DRAWN_MIN_SHARE)
			continue;
		boxes[i] =
			(struct box){ parent->next_start, parent->next_start, parent->depth + 1 };
		parent->next_start += width;
		if (boxes[i].depth > deepest)
			deepest = boxes[i].depth;
	}
	fprintf(out, "<div id=\"graph\" style=\"--from:0;--span:1;height:%upx\">\n",
		(deepest + 1) * ROW_PX);
	write_frame(out, diff, &diff->total, "all", &boxes[0]);
	for (uint32_t i = 1; i < diff->branches.count; i++) {
		const struct branch_change *branch = table_at(&diff->branches, i);

		if (boxes[i].depth)
			write_frame(out, diff, &branch->total,
				    diff_string(diff, branch->key.spelling), &boxes[i]);
	}
	free(boxes);
}

void diff_write_page(FILE *out, const struct diff_report *report)
{
	const struct diff *diff = report->diff;

	fputs(page_head, out);
	for (int side = 0; side < SIDE_CNT; side++) {
		char *text = diff_describe_side(report, side);

		fprintf(out, "<p><b>%s:</b> ", side_names[side]);
		write_escaped(out, text);
		free(text);
	}
	fprintf(out,
		"\n<p>%s\n"
		"<p><span class=\"grew\">grew</span> <span class=\"shrank\">shrank</span> "
		"<span class=\"same\">the same, or within sampling noise</span> A frame's width is "
		"its time in both captures. Point at it for figures; click it to zoom.</p>\n",
		diff_describe_figures(diff).text);
	write_graph(out, diff);
	fputs(page_tail, out);
}
