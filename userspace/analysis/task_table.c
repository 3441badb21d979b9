#include "analysis/task_table.h"

#include "analysis/task_view.h"
#include "portable.h"
#include "profile/short_file.h"
#include "util/text.h"

#define SEVERAL_FUNCTIONS (NO_FUNCTION - 1)

/* Whose code a function is. A wait is put at the innermost of a task's frames that rank highest. */
enum rank {
	RANK_ASYNCIO,
	RANK_LIBRARY,
	RANK_PACKAGE,
	RANK_APPLICATION,
};

/* What the frames of a node's own task say about a wait there. */
struct node_site {
	uint32_t place_node; /* the root if the task has no Python frame */
	enum rank rank;
	uint32_t callee;
	uint32_t boundary; /* the function of the <task> or <executor> under it */
};

static const struct function *function_at(const struct profile *profile, uint32_t node)
{
	return profile_function(profile, profile_node_function(profile, node));
}

static enum rank rank_of(const struct profile *profile, const struct function *function)
{
	const char *file = profile_string(profile, function->key.file);

	if (text_starts_with(profile_string(profile, function->short_file), "asyncio/"))
		return RANK_ASYNCIO;
	if (short_file_is_of_package(file))
		return RANK_PACKAGE;
	return *file == '<' || short_file_is_installed(file) ? RANK_LIBRARY : RANK_APPLICATION;
}

static void note_boundary(struct node_site *parent, uint32_t function)
{
	parent->boundary = parent->boundary == NO_FUNCTION || parent->boundary == function
				   ? function
				   : SEVERAL_FUNCTIONS;
}

/* Ranks above the highest count as that one. */
static struct node_site *find_sites(const struct profile *profile, enum rank highest)
{
	const struct node_site nowhere = { ROOT_NODE, RANK_ASYNCIO, NO_FUNCTION, NO_FUNCTION };
	struct node_site *sites = alloc_zeroed(profile->nodes.count, sizeof(*sites));

	sites[ROOT_NODE] = nowhere;
	for (uint32_t node = ROOT_NODE + 1; node < profile->nodes.count; node++) {
		struct node_site *parent = &sites[profile_node(profile, node)->key.parent];
		const struct function *function = function_at(profile, node);
		enum frame_kind kind = function->key.kind;
		enum rank rank = min_u64(rank_of(profile, function), highest);

		sites[node] = *parent;
		sites[node].boundary = NO_FUNCTION;
		if (kind == FRAME_TASK || profile_node_is_executor(profile, node)) {
			note_boundary(parent, profile_node_function(profile, node));
			sites[node] = nowhere;
		} else if (kind == FRAME_PYTHON &&
			   (parent->place_node == ROOT_NODE ||
			    (rank != RANK_ASYNCIO && rank >= parent->rank))) {
			sites[node] = (struct node_site){ node, rank, NO_FUNCTION, NO_FUNCTION };
		} else if ((kind == FRAME_PYTHON || kind == FRAME_BUILTIN) &&
			   parent->callee == NO_FUNCTION) {
			sites[node].callee = profile_node_function(profile, node);
		}
	}
	return sites;
}

/* A filter may have put other frames under a <task>, so its place must agree, where it has one. */
static uint32_t *find_coroutines(const struct profile *profile)
{
	uint32_t *coroutines = alloc_zeroed(profile->functions.count, sizeof(*coroutines));

	for (uint32_t i = 0; i < profile->functions.count; i++)
		coroutines[i] = NO_FUNCTION;
	for (uint32_t node = profile->nodes.count - 1; node != ROOT_NODE; node--) {
		uint32_t parent = profile_node(profile, node)->key.parent;

		if (parent == ROOT_NODE || !profile_node_is_task(profile, parent))
			continue;

		const struct function_key *task = &function_at(profile, parent)->key;
		const struct function_key *child = &function_at(profile, node)->key;

		if (child->kind == FRAME_PYTHON && child->file == task->file &&
		    child->first_line == task->first_line)
			coroutines[profile_node_function(profile, parent)] =
				profile_node_function(profile, node);
	}
	return coroutines;
}

/* A wait for the GIL or for a CPU can come at any line, and is not that line's doing. */
static bool has_site(enum thread_state state)
{
	return state != STATE_GC && state != STATE_GIL_WAIT && state != STATE_RUNQUEUE;
}

static struct task_site site_of(const struct profile *profile, const struct node_site *found,
				enum thread_state state)
{
	struct task_site site = { { NO_FUNCTION }, NO_FUNCTION, state };

	if (!has_site(state) || !found || found->place_node == ROOT_NODE)
		return site;
	site.place =
		profile_frame(profile, profile_node(profile, found->place_node)->key.frame)->key;
	site.callee = found->callee;
	if (site.callee == NO_FUNCTION && state == STATE_AWAITING &&
	    found->boundary != SEVERAL_FUNCTIONS)
		site.callee = found->boundary;
	return site;
}

struct table task_table_find_parts_of(const struct profile *profile, const struct view *view,
				      const struct sample *samples, size_t sample_cnt,
				      uint32_t *out_parts)
{
	struct table parts = TABLE_OF(struct task_part);
	struct task_owner *owners = task_view_find_owners(profile);
	struct node_site *awaits = find_sites(profile, RANK_LIBRARY);
	/* That a socket's read blocked says little. The call that led to it can be changed. */
	struct node_site *blocks = find_sites(profile, RANK_APPLICATION);
	uint32_t *coroutines = find_coroutines(profile);

	for (size_t i = 0; i < sample_cnt; i++) {
		const struct sample *sample = &samples[i];
		uint32_t node = sample->key.node;
		enum thread_state state = sample->key.state;
		struct task_owner owner = owners[node];
		const struct node_site *sites = state == STATE_AWAITING ? awaits : blocks;
		bool is_own = task_owner_has_on_clock(owner, state);

		if (node == ROOT_NODE || (!is_own && !owner.is_in_executor) ||
		    !view_has_thread(view, profile, sample->key.thread))
			continue;

		struct task_part_key key = {
			owner.task_node ? profile_node_function(profile, owner.task_node)
					: NO_FUNCTION,
			sample->key.thread,
			!is_own,
			site_of(profile, is_own ? &sites[node] : NULL, state),
		};
		struct task_part *part = table_upsert(&parts, &key);

		if (out_parts)
			out_parts[i] = part - (struct task_part *)parts.entries + 1;
		part->coroutine = owner.task_node ? coroutines[key.task] : NO_FUNCTION;
		if (!view->states || view->states >> state & 1)
			part->time_ns += sample->time_ns;
		if (is_own)
			part->longest_step_ns =
				max_u64(part->longest_step_ns, sample->longest_step_ns);
		if (node == owner.task_node)
			part->task_cnt += sample->call_cnt;
	}
	free(coroutines);
	free(blocks);
	free(awaits);
	free(owners);
	return parts;
}

struct table task_table_find_parts(const struct profile *profile, const struct view *view)
{
	return task_table_find_parts_of(profile, view, profile->task_samples.entries,
					profile->task_samples.count, NULL);
}

struct row_sum {
	uint32_t key; /* the task */
	struct task_row row;
	struct table waits;
};

static void add_part(struct row_sum *sum, const struct task_part *part)
{
	struct task_row *row = &sum->row;
	enum thread_state state = part->key.site.state;
	bool is_off_cpu = state != STATE_AWAITING && !state_is_on_cpu(state);

	row->longest_step_ns = max_u64(row->longest_step_ns, part->longest_step_ns);
	row->task_cnt += part->task_cnt;
	if (part->key.is_in_executor) {
		row->executor_ns += part->time_ns;
		return;
	}
	*(state == STATE_AWAITING ? &row->awaiting_ns : &row->running_ns) += part->time_ns;
	if (is_off_cpu)
		row->off_cpu_ns += part->time_ns;
	if (part->time_ns && !state_is_on_cpu(state) &&
	    (is_off_cpu || part->key.site.place.function != NO_FUNCTION))
		((struct task_wait *)table_upsert(&sum->waits, &part->key.site))->time_ns +=
			part->time_ns;
}

static int waits_by_time(const void *left, const void *right)
{
	const struct task_wait *a = left, *b = right;

	return compare_numbers(b->time_ns, a->time_ns)
		       ?: compare_numbers(a->key.place.function, b->key.place.function)
		       ?: compare_numbers(a->key.place.line, b->key.place.line)
		       ?: compare_numbers(a->key.callee, b->key.callee)
		       ?: compare_numbers(a->key.state, b->key.state);
}

static int rows_by_time(const void *left, const void *right)
{
	const struct task_row *a = left, *b = right;

	return compare_numbers(b->running_ns + b->executor_ns, a->running_ns + a->executor_ns)
		       ?: compare_numbers(b->awaiting_ns, a->awaiting_ns)
		       ?: compare_numbers(a->task, b->task);
}

static void list_row(task_rows *rows, struct row_sum *sum)
{
	struct task_row *row = &sum->row;

	table_for_each(const struct task_wait, wait, &sum->waits) {
		task_waits *list = wait->key.state == STATE_AWAITING ? &row->awaits : &row->blocks;

		vec_push(list, *wait);
	}
	table_clear(&sum->waits);
	vec_sort(&row->awaits, waits_by_time);
	vec_sort(&row->blocks, waits_by_time);
	if (row->running_ns || row->awaiting_ns || row->executor_ns || row->task_cnt)
		vec_push(rows, *row);
}

task_rows task_table_sum(const struct profile *profile, const struct view *view)
{
	struct table parts = task_table_find_parts(profile, view);
	struct table sums = TABLE_OF(struct row_sum);
	task_rows rows = { 0 };

	table_for_each(const struct task_part, part, &parts) {
		uint32_t old_cnt = sums.count;
		struct row_sum *sum = table_upsert(&sums, &part->key.task);

		if (sums.count > old_cnt) {
			sum->row = (struct task_row){ part->key.task, part->coroutine };
			sum->waits = TABLE_OF(struct task_wait);
		}
		add_part(sum, part);
	}
	table_for_each(struct row_sum, sum, &sums)
		list_row(&rows, sum);
	vec_sort(&rows, rows_by_time);
	table_clear(&sums);
	table_clear(&parts);
	return rows;
}

void task_table_free(task_rows *rows)
{
	vec_for_each(row, rows) {
		free(row->awaits.items);
		free(row->blocks.items);
	}
	free(rows->items);
}
