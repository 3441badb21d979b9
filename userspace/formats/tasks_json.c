#include "formats/tasks.h"

#include "formats/place.h"

static json_object *append_place(json_object *list, const struct profile *profile,
				 const struct task_site *site)
{
	if (site->place.function != NO_FUNCTION)
		return place_append_json(list, profile, site->place);

	json_object *object = place_new_label_json(state_names[site->state].frame);

	json_object_array_add(list, object);
	return object;
}

static void append_waits(json_object *list, const struct report *report, const task_waits *waits)
{
	const struct profile *profile = report->summary->profile;

	for (size_t i = 0; i < report_row_cnt(waits->count, report->row_limit); i++) {
		const struct task_wait *wait = &waits->items[i];
		json_object *object = append_place(list, profile, &wait->key);

		json_object_object_add(object, "callee",
				       place_new_function_json(profile, wait->key.callee));
		json_put_text(object, "state", state_names[wait->key.state].key);
		json_put_amount(object, "time", wait->time_ns);
	}
}

void tasks_put_json(json_object *root, const struct report *report)
{
	const struct profile *profile = report->summary->profile;
	json_object *list = json_put_array(root, "tasks");

	for (size_t i = 0; i < report_row_cnt(report->tasks.count, report->row_limit); i++) {
		const struct task_row *row = &report->tasks.items[i];
		json_object *object = place_new_function_json(profile, row->task)
					      ?: place_new_label_json(FRAME_NAME_UNKNOWN);

		json_object_object_add(object, "coroutine",
				       place_new_function_json(profile, row->coroutine));
		json_put_amount(object, "running", row->running_ns);
		json_put_amount(object, "off_cpu", row->off_cpu_ns);
		if (profile->coverage.is_cut)
			json_put_null(object, "awaiting");
		else
			json_put_amount(object, "awaiting", row->awaiting_ns);
		json_put_amount(object, "executor", row->executor_ns);
		json_put_amount(object, "longest_step", row->longest_step_ns);
		if (profile_has_counts(profile))
			json_put_amount(object, "count", row->task_cnt);
		append_waits(json_put_array(object, "awaits"), report, &row->awaits);
		append_waits(json_put_array(object, "blocks"), report, &row->blocks);
		json_object_array_add(list, object);
	}
}
