#include "formats/html_diff.h"

#include "formats/coverage.h"
#include "formats/html_json.h"
#include "portable.h"

/* In the unit of the text's columns: nanoseconds, bytes, samples, or billionths of the total. */
static double scale(double normalised)
{
	return normalised * NS_PER_S;
}

/* Before, after and the margin. */
static json_object *new_change(const struct diff *diff, const struct change *change)
{
	json_object *figures = json_object_new_array();

	for (int side = 0; side < SIDE_CNT; side++) {
		double amount = diff_normalise(diff, (double)change->time_ns[side], side);

		json_object_array_add(figures, json_object_new_double(scale(amount)));
	}
	json_object_array_add(
		figures, json_object_new_double(scale(change->noise_points * diff_point(diff))));
	return figures;
}

static void append_side(json_object *list, const struct diff_report *report, enum side side)
{
	const struct coverage *coverage = &report->diff->profiles[side]->coverage;
	json_object *row = json_append_object(list);
	char *text = diff_describe_side(report, side);
	char *range = coverage->capture_cnt ? coverage_spell(coverage) : NULL;

	html_json_put_printable(row, "path", report->paths[side]);
	html_json_put_printable(row, "text", text);
	json_put_text(row, "range", range ?: "");
	free(range);
	free(text);
}

static void append_function(json_object *list, const struct diff *diff, uint32_t spelling)
{
	const struct diff_function *known = table_find(&diff->known_functions, &spelling);
	const struct function_change *changes = table_find(&diff->functions, &spelling);
	json_object *row = json_append_object(list);

	/* Any other is a wait, which the page knows by its name. */
	html_json_put_printable(row, "name", diff_string(diff, known ? known->name : spelling));
	if (!known)
		return;
	html_json_put_printable(row, "shortFile", diff_string(diff, known->short_file));
	html_json_put_printable(row, "file", diff_string(diff, known->file));
	html_json_put_traits(row, known->kind, known->owner, known->is_plumbing);
	if (!changes)
		return;
	json_object_object_add(row, "self", new_change(diff, &changes->self));
	json_object_object_add(row, "total", new_change(diff, &changes->total));
}

/* Only functions that are on a branch get in, so the page has no name that a filter left out. */
static void put_tree(json_object *object, const struct diff *diff)
{
	json_object *functions = json_put_array(object, "functions");
	json_object *parents = json_put_array(object, "branchParent");
	json_object *numbers = json_put_array(object, "branchFunction");
	json_object *changes = json_put_array(object, "branchChange");
	struct table spellings = SET_OF(uint32_t);

	for (uint32_t i = 0; i < diff->branches.count; i++) {
		const struct branch_change *branch = table_at(&diff->branches, i);
		uint32_t number = i ? table_intern(&spellings, &branch->key.spelling) : 0;

		json_object_array_add(parents, json_object_new_uint64(i ? branch->key.parent : 0));
		json_object_array_add(numbers, json_object_new_uint64(number));
		json_object_array_add(changes, new_change(diff, i ? &branch->total : &diff->total));
	}
	table_for_each(const uint32_t, spelling, &spellings)
		append_function(functions, diff, *spelling);
	table_clear(&spellings);
}

void html_diff_write(FILE *out, const struct diff_report *report,
		     const struct html_request *request)
{
	const struct diff *diff = report->diff;
	const struct profile *before = diff->profiles[SIDE_BEFORE];
	json_object *object = json_object_new_object();
	json_object *sides = json_put_array(object, "sides");
	json_object *states = json_put_array(object, "stateChanges");

	json_put_text(object, "version", PITVIPER_VERSION);
	json_put_text(object, "figuresText", diff_describe_figures(diff).text);
	json_put_bool(object, "countsShares", diff->divisor == DIVISOR_TOTAL);
	json_put_bool(object, "countsBytes", before->counts_bytes);
	json_put_bool(object, "countsSamples", before->counts_samples);
	json_object_object_add(object, "point", json_object_new_double(scale(diff_point(diff))));
	for (int side = 0; side < SIDE_CNT; side++)
		append_side(sides, report, side);
	html_json_put_filters(object, diff->view, request);
	html_json_put_states(object, before, diff->view);
	for (int state = 0; state < view_state_cnt(diff->view); state++)
		json_object_array_add(states, new_change(diff, &diff->states[state]));
	put_tree(object, diff);
	fputc('{', out);
	html_json_finish(out, "diff", object);
	fputc('}', out);
}
