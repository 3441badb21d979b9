#include "formats/functions.h"

#include "formats/place.h"

static void put_figures(json_object *object, const struct profile *profile,
			const struct function_row *row)
{
	json_put_amount(object, "self", row->self.view_ns);
	json_put_amount(object, "total", row->total.view_ns);
	json_put_amount(object, "cpu_self", row->self.cpu_ns);
	json_put_amount(object, "cpu_total", row->total.cpu_ns);
	if (!profile_has_counts(profile))
		return;
	json_put_amount(object, "calls", row->calls.all);
	json_put_amount(object, "primitive_calls", row->calls.primitive);
	json_put_amount(object, "resumes", row->resumes.all);
	json_put_amount(object, "primitive_resumes", row->resumes.primitive);
	if (row->longest_ns)
		json_put_amount(object, "longest", row->longest_ns);
	else
		json_put_null(object, "longest");
	if (row->calls.primitive) {
		json_put_amount(object, "average", function_row_average(row).view_ns);
		json_put_amount(object, "cpu_average", function_row_average(row).cpu_ns);
	} else {
		json_put_null(object, "average");
		json_put_null(object, "cpu_average");
	}
}

static json_object *append_row(json_object *list, const struct profile *profile,
			       const struct function_row *row)
{
	json_object *object = row->label ? place_new_label_json(row->label)
					 : place_new_function_json(profile, row->function);

	put_figures(object, profile, row);
	json_object_array_add(list, object);
	return object;
}

static struct order function_order(const struct report *report)
{
	struct order order = report->by_thread ? (struct order){ ORDER_DEFAULT } : report->order;

	if (order.key == ORDER_DEFAULT && report->summary->view->clock == VIEW_CLOCK_TASK)
		order.key = ORDER_SELF;
	return order;
}

static void put_functions(json_object *root, const struct report *report)
{
	const struct profile *profile = report->summary->profile;
	size_t row_cnt = report->summary->functions.count;
	struct function_row *rows =
		alloc_copy(report->summary->functions.items, row_cnt * sizeof(*rows));
	json_object *list = json_put_array(root, "functions");

	order_functions(rows, row_cnt, profile, function_order(report));
	for (size_t i = 0; i < report_row_cnt(row_cnt, report->row_limit); i++)
		json_put_bool(append_row(list, profile, &rows[i]), "hides_traceback",
			      profile_function(profile, rows[i].function)->hides_traceback);
	free(rows);
}

/* Edges share one object for each function: most of their memory would go to places. */
static void put_shared_place(json_object *object, const char *key, const struct profile *profile,
			     uint32_t function, json_object **places)
{
	places[function] = places[function] ? json_object_get(places[function])
					    : place_new_function_json(profile, function);
	json_object_object_add(object, key, places[function]);
}

static void put_edges(json_object *root, const struct report *report)
{
	const struct profile *profile = report->summary->profile;
	struct table table =
		call_tree_sum_edges(profile, report->summary->nodes, REGIONS_TRANSPARENT);
	json_object **places = alloc_zeroed(profile->functions.count, sizeof(void *));
	json_object *list = json_put_array(root, "edges");
	VEC(struct edge) edges = { 0 };

	table_for_each(const struct edge, edge, &table) {
		if (edge->key.caller != NO_FUNCTION)
			vec_push(&edges, *edge);
	}
	table_clear(&table);
	order_edges(edges.items, edges.count, profile, function_order(report));
	vec_for_each(edge, &edges) {
		json_object *object = json_append_object(list);

		put_shared_place(object, "caller", profile, edge->key.caller, places);
		put_shared_place(object, "callee", profile, edge->key.callee, places);
		put_figures(object, profile, &edge->row);
	}
	free(edges.items);
	free(places);
}

static void put_share(json_object *object, const char *key, uint64_t part_ns, uint64_t whole_ns)
{
	double share = whole_ns ? (double)part_ns / (double)whole_ns : 0;

	json_object_object_add(object, key, json_object_new_double(share));
}

static void append_neighbourhood(json_object *list, const struct report *report,
				 const struct neighbourhood *found)
{
	const struct summary *summary = report->summary;
	json_object *rows =
		json_put_array(append_row(list, summary->profile, &found->centre), "rows");
	size_t edge_cnt =
		report_row_cnt(found->rows.count - found->labelled_cnt, report->row_limit);

	for (size_t i = 0; i < found->labelled_cnt + edge_cnt; i++) {
		const struct function_row *row = &found->rows.items[i];
		json_object *object = append_row(rows, summary->profile, row);

		put_share(object, "share_of_all", row->total.view_ns, summary->total_ns);
		put_share(object, "share_of_function", row->total.view_ns,
			  found->centre.total.view_ns);
	}
}

void functions_put_json(json_object *root, const struct report *report)
{
	static const char *const keys[DIRECTION_CNT] = { "callers", "children" };

	put_functions(root, report);
	if (report->summary->profile->kind == PROFILE_TRACED)
		put_edges(root, report);
	for (int direction = 0; direction < DIRECTION_CNT; direction++) {
		if (!report->neighbours[direction].count)
			continue;

		json_object *list = json_put_array(root, keys[direction]);

		vec_for_each(found, &report->neighbours[direction])
			append_neighbourhood(list, report, found);
	}
}
