#include "analysis/labels.h"

#include "analysis/stack_filter.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>

#define LISTED_MAX_BYTES 600

char *labels_value(const struct profile *profile, uint32_t index, const char *name)
{
	const struct process *process = profile_process(profile, index);

	if (!strcmp(name, LABEL_PID))
		return process->key.pid ? alloc_format("%" PRIu64, process->key.pid)
					: alloc_string("");
	if (!strcmp(name, LABEL_COMMAND))
		return alloc_string(profile_string(profile, process->command));
	if (!strcmp(name, LABEL_PYTHON))
		return alloc_string(profile_string(profile, process->python));
	return alloc_string(profile_label(profile, index, name) ?: "");
}

void labels_shorten(const char *name, char *value)
{
	if (!strcmp(name, LABEL_CONTAINER) && strlen(value) > SHORT_CONTAINER_CHARS &&
	    !value[strspn(value, "0123456789abcdef")])
		value[SHORT_CONTAINER_CHARS] = '\0';
}

static int by_text(const void *left, const void *right)
{
	return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* Ends the failure's sentence with the texts that fit, and frees them. */
static void append_list(struct failure *failure, struct string_pool *texts)
{
	VEC(const char *) sorted = { 0 };
	size_t listed_cnt = 0;

	for (uint32_t i = 1; i < texts->entries.count; i++)
		vec_push(&sorted, string_pool_at(texts, i));
	vec_sort(&sorted, by_text);
	for (; listed_cnt < sorted.count && strlen(failure->text) < LISTED_MAX_BYTES; listed_cnt++)
		failure_set(failure, "%s%s '%.200s'", failure->text, listed_cnt ? "," : "",
			    sorted.items[listed_cnt]);
	if (listed_cnt < sorted.count)
		failure_set(failure, "%s and %zu more", failure->text, sorted.count - listed_cnt);
	failure_set(failure, "%s%s.", failure->text, sorted.count ? "" : " none");
	free(sorted.items);
	string_pool_free(texts);
}

bool labels_is_endpoint(const struct profile *profile, const char *name)
{
	if (strcmp(name, LABEL_ENDPOINT) != 0)
		return false;
	for (uint32_t process = 0; process < profile->processes.count; process++) {
		if (profile_label(profile, process, name))
			return false;
	}
	return true;
}

bool labels_check_name(const struct profile *profile, const char *name, struct failure *failure)
{
	struct string_pool names;

	string_pool_init(&names);
	string_pool_intern(&names, LABEL_PID);
	string_pool_intern(&names, LABEL_COMMAND);
	string_pool_intern(&names, LABEL_PYTHON);
	table_for_each(const struct label, label, &profile->labels)
		string_pool_intern(&names, profile_string(profile, label->key.name));

	if (profile_has_endpoints(profile))
		string_pool_intern(&names, LABEL_ENDPOINT);

	bool is_known = string_pool_find(&names, name) || labels_is_endpoint(profile, name);

	failure_set(failure, "no process has the label '%.100s'. The labels are", name);
	append_list(failure, &names);
	if (!profile->processes.count)
		failure_set(failure, "no process was recorded, so none has the label '%.100s'.",
			    name);
	return is_known;
}

static bool value_meets(const struct label_condition *condition, const char *value)
{
	size_t size = strlen(condition->value);

	if (!text_starts_with(value, condition->value))
		return false;
	if (!value[size])
		return true;
	if (!strcmp(condition->name, LABEL_CONTAINER))
		return size >= SHORT_CONTAINER_CHARS;
	return size && !strcmp(condition->name, LABEL_PYTHON) && value[size] == '.';
}

static bool meets(const struct profile *profile, uint32_t process,
		  const struct label_condition *condition)
{
	char *value = labels_value(profile, process, condition->name);
	bool is_met = value_meets(condition, value);

	free(value);
	return is_met;
}

static bool check_condition(const struct profile *profile, const struct label_condition *condition,
			    struct failure *failure)
{
	struct string_pool values;

	if (labels_is_endpoint(profile, condition->name))
		return true;
	if (!labels_check_name(profile, condition->name, failure))
		return false;
	for (uint32_t process = 0; process < profile->processes.count; process++) {
		if (meets(profile, process, condition))
			return true;
	}
	string_pool_init(&values);
	for (uint32_t process = 0; process < profile->processes.count; process++) {
		char *value = labels_value(profile, process, condition->name);

		labels_shorten(condition->name, value);
		string_pool_intern(&values, value);
		free(value);
	}
	failure_set(failure, "--where %.100s=%.200s matches no process. The values are",
		    condition->name, condition->value);
	append_list(failure, &values);
	return false;
}

bool labels_are_met(const struct profile *profile, uint32_t process,
		    const label_conditions *conditions)
{
	vec_for_each(condition, conditions) {
		bool is_met = labels_is_endpoint(profile, condition->name);

		vec_for_each(other, conditions)
			is_met |= !strcmp(other->name, condition->name) &&
				  meets(profile, process, other);
		if (!is_met)
			return false;
	}
	return true;
}

bool labels_filter(struct profile *profile, const label_conditions *conditions,
		   struct failure *failure)
{
	if (!conditions->count)
		return true;
	vec_for_each(condition, conditions) {
		if (!check_condition(profile, condition, failure))
			return false;
	}

	bool *are_wanted = alloc_zeroed(profile->threads.count, sizeof(*are_wanted));

	for (uint32_t i = 0; i < profile->threads.count; i++)
		are_wanted[i] = labels_are_met(profile, profile_thread(profile, i)->key.process,
					       conditions);
	profile_keep_threads(profile, are_wanted);
	free(are_wanted);
	return profile->threads.count ||
	       fail(failure, "no process matches every --where at once. Give one, and see the "
			     "other's values with 'report --by LABEL'.");
}

bool labels_choose_endpoints(const struct profile *profile, const label_conditions *conditions)
{
	vec_for_each(condition, conditions) {
		if (labels_is_endpoint(profile, condition->name))
			return true;
	}
	return false;
}

bool labels_allow_endpoint(const struct profile *profile, uint32_t endpoint,
			   const label_conditions *conditions)
{
	vec_for_each(condition, conditions) {
		if (!strcmp(condition->name, LABEL_ENDPOINT) &&
		    !strcmp(condition->value, profile_string(profile, endpoint)))
			return true;
	}
	return !labels_choose_endpoints(profile, conditions);
}

static bool check_endpoint(const struct profile *profile, const char *value,
			   struct failure *failure)
{
	const struct table *tables[] = { &profile->samples, &profile->task_samples };
	struct string_pool values;

	string_pool_init(&values);
	for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
		table_for_each(const struct sample, sample, tables[i])
			string_pool_intern(&values,
					   profile_string(profile, sample->key.labels.endpoint));
	}
	table_for_each(const struct request_bucket, bucket, &profile->request_buckets)
		string_pool_intern(&values, profile_string(profile, bucket->key.endpoint));

	bool is_known = !*value || string_pool_find(&values, value);

	failure_set(failure, "--where endpoint=%.200s matches no time. The endpoints are", value);
	append_list(failure, &values);
	return is_known;
}

bool labels_filter_endpoints(struct profile *profile, const label_conditions *conditions,
			     struct failure *failure)
{
	if (!labels_choose_endpoints(profile, conditions))
		return true;

	bool *are_wanted = alloc_zeroed(profile->strings.entries.count, sizeof(*are_wanted));
	bool are_known = true;

	vec_for_each(condition, conditions) {
		if (!are_known || strcmp(condition->name, LABEL_ENDPOINT) != 0)
			continue;
		are_known = check_endpoint(profile, condition->value, failure);
		are_wanted[string_pool_find(&profile->strings, condition->value)] = true;
	}
	if (are_known)
		stack_filter_endpoints(profile, are_wanted);
	free(are_wanted);
	return are_known;
}
