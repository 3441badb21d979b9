#include "top/tables.h"

#include "analysis/application.h"
#include "analysis/memory_trend.h"
#include "analysis/order.h"
#include "analysis/pattern.h"
#include "analysis/reshape.h"
#include "analysis/scaling.h"
#include "analysis/task_view.h"
#include "formats/cells.h"

#include <string.h>

struct process_group {
	struct subject_row row;
	VEC(struct subject_row) threads;
};

uint64_t count_losses(const struct profile *profile)
{
	uint64_t lost_cnt = 0;

	table_for_each(const struct loss, loss, &profile->losses)
		lost_cnt += loss->count;
	return lost_cnt;
}

uint64_t figure_ns(const struct function_row *row, enum figure figure)
{
	struct clock_times times =
		figure == FIGURE_SELF_CPU || figure == FIGURE_SELF_WALL ? row->self : row->total;

	return figure_is_cpu(figure) ? times.cpu_ns : times.view_ns;
}

static void add_states(struct subject_row *sum, const uint64_t *state_ns)
{
	for (int state = 0; state < STATE_CNT; state++)
		sum->state_ns[state] += state_ns[state];
}

static void add_thread(struct process_group *group, const struct profile *profile,
		       const struct thread_row *source, const struct query *query)
{
	const struct thread *thread = profile_thread(profile, source->thread);
	const struct process *process = profile_process(profile, thread->key.process);
	struct subject_row row = { .subject = { process->key.pid, thread->key.tid } };

	/* A program that is not followed has no threads, and is a row among the functions. */
	if (!process->key.pid)
		return;
	if (!group->row.name) {
		group->row.subject.pid = row.subject.pid;
		group->row.name = cell_spell_command(profile_string(profile, process->command));
	}
	add_states(&group->row, source->state_ns);
	if (query->hides_threads)
		return;
	row.name = alloc_string(profile_string(profile, thread->name));
	add_states(&row, source->state_ns);
	vec_push(&group->threads, row);
}

static int compare_groups(const void *left, const void *right, void *by_name)
{
	const struct subject_row *a = left, *b = right;
	int comparison = *(bool *)by_name
				 ? strcmp(a->name ?: "", b->name ?: "")
				 : compare_numbers(b->state_ns[STATE_CPU] + b->state_ns[STATE_GC],
						   a->state_ns[STATE_CPU] + a->state_ns[STATE_GC]);

	return comparison ?: compare_numbers(a->subject.pid, b->subject.pid);
}

static void list_subjects(struct tables *tables, struct summary *whole, const struct query *query)
{
	const struct profile *profile = tables->profile;
	struct process_group *groups = alloc_zeroed(profile->processes.count, sizeof(*groups));

	tables->process_cnt = whole->processes.count;
	tables->thread_cnt = whole->threads.count;
	if (query->by_name)
		order_threads(whole->threads.items, whole->threads.count, profile,
			      (struct order){ ORDER_NAME });
	vec_for_each(row, &whole->threads)
		add_thread(&groups[profile_thread(profile, row->thread)->key.process], profile, row,
			   query);

	memory_trends trends = memory_trends_find(profile, UINT64_MAX);

	vec_for_each(trend, &trends)
		groups[trend->process].row.resident_bytes =
			reading_resident_bytes(trend_last(trend));
	memory_trends_free(&trends);
	qsort_r(groups, profile->processes.count, sizeof(*groups), compare_groups,
		&(bool){ query->by_name });
	if (tables->process_cnt > 1) {
		vec_push(&tables->subjects,
			 (struct subject_row){ .name = alloc_string("all processes") });
		add_states(tables->subjects.items, whole->state_ns);
	}
	for (uint32_t i = 0; i < profile->processes.count; i++) {
		if (groups[i].row.name)
			vec_push(&tables->subjects, groups[i].row);
		vec_for_each(row, &groups[i].threads)
			vec_push(&tables->subjects, *row);
		free(groups[i].threads.items);
	}
	free(groups);
}

/* The first row is everything, also where that is a lone process. */
static size_t find_row(const struct tables *tables, struct subject subject)
{
	for (size_t i = 0; i < tables->subjects.count; i++) {
		struct subject own = tables->subjects.items[i].subject;

		if (!subject.pid || (own.pid == subject.pid && own.tid == subject.tid))
			return i;
	}
	return NO_ROW;
}

static bool passes_filter(const struct profile *profile, uint32_t function, const char *filter)
{
	char *spelled = *filter ? pattern_spell_function(profile, function) : NULL;
	bool passes = !spelled || strcasestr(spelled, filter);

	free(spelled);
	return passes;
}

static void list_functions(struct tables *tables, const struct query *query)
{
	static const enum order_key keys[FIGURE_CNT] = {
		[FIGURE_SELF_CPU] = ORDER_DEFAULT,
		[FIGURE_TOTAL_CPU] = ORDER_CPU,
		[FIGURE_SELF_WALL] = ORDER_SELF,
		[FIGURE_TOTAL_WALL] = ORDER_TOTAL,
	};

	vec_for_each(row, &tables->summary->functions) {
		if (passes_filter(tables->profile, row->function, query->filter))
			vec_push(&tables->functions, *row);
	}
	order_functions(tables->functions.items, tables->functions.count, tables->profile,
			(struct order){ query->by_name ? ORDER_NAME : keys[query->figure],
					query->is_reversed });
}

static void sum_view(struct tables *tables, const struct profile *raw, const struct query *query)
{
	own_code_free(&tables->own_code);
	summary_free(tables->summary);
	profile_free(tables->profile);
	tables->profile = scaling_copy(raw, &tables->view);
	task_view_apply(tables->profile);

	uint8_t *owners = application_find_owners(tables->profile, NULL);

	tables->own_code = own_code_sum(tables->profile, &tables->view, owners);
	free(owners);
	if (query->by_line)
		reshape_by_line(tables->profile);
	tables->summary = summary_new(tables->profile, &tables->view);
}

struct tables *tables_new(const struct profile *raw, const struct query *query)
{
	struct tables *tables = alloc_zeroed(1, sizeof(*tables));

	sum_view(tables, raw, query);
	list_subjects(tables, tables->summary, query);
	tables->chosen_row = find_row(tables, query->subject);
	if (query->subject.pid) {
		snprintf(tables->tid_text, sizeof(tables->tid_text), "%u", query->subject.tid);
		tables->view.pid = query->subject.pid;
		tables->view.thread = query->subject.tid ? tables->tid_text : NULL;
		sum_view(tables, raw, query);
	}
	list_functions(tables, query);
	return tables;
}

void tables_free(struct tables *tables)
{
	if (!tables)
		return;
	vec_for_each(row, &tables->subjects)
		free(row->name);
	free(tables->subjects.items);
	free(tables->functions.items);
	own_code_free(&tables->own_code);
	summary_free(tables->summary);
	profile_free(tables->profile);
	free(tables);
}
