#include "formats/snapshot_tasks.h"

#include "analysis/task_tree.h"
#include "formats/place.h"
#include "portable.h"
#include "util/text.h"

/* Past this, a task gives its depth as a number. */
#define INDENT_MAX_LEVELS 20
#define LISTED_NAMES_MAX 10

struct page {
	FILE *out;
	const struct profile *profile;
	const struct snapshot_process *process;
};

static void indent(const struct page *page, uint32_t depth, bool is_under_task)
{
	for (uint32_t level = 0; level < min_u64(depth, INDENT_MAX_LEVELS); level++)
		fputs("|   ", page->out);
	fputs(is_under_task ? "    " : "", page->out);
}

static void write_name(const struct page *page, uint32_t task)
{
	text_print(page->out, profile_string(page->profile, page->process->tasks.items[task].name));
}

static void write_thread(const struct page *page, uint32_t tid)
{
	vec_for_each(thread, &page->process->threads) {
		if (thread->tid == tid)
			text_print(page->out, profile_string(page->profile, thread->name));
	}
	fprintf(page->out, " (TID %u)", tid);
}

static void write_other_awaiters(const struct page *page, const struct snapshot_task *task,
				 uint32_t parent)
{
	size_t count = 0;

	vec_for_each(awaiter, &task->awaiters) {
		if (*awaiter == parent || ++count > LISTED_NAMES_MAX)
			continue;
		fputs(count > 1		  ? ", "
		      : parent == NO_TASK ? "; awaited by "
					  : "; also awaited by ",
		      page->out);
		write_name(page, *awaiter);
	}
	if (count > LISTED_NAMES_MAX)
		fprintf(page->out, " and %zu more", count - LISTED_NAMES_MAX);
}

static void write_heading(const struct page *page, const struct task_row *row)
{
	static const char *const states[TASK_STATE_CNT] = {
		[TASK_NEW] = "not started",
		[TASK_READY] = "ready to run",
		[TASK_RUNNING] = "running",
		[TASK_AWAITING] = "awaiting",
		[TASK_CHANGING] = "kept changing while it was read",
	};
	const struct snapshot_task *tasks = page->process->tasks.items, *task = &tasks[row->task];
	FILE *out = page->out;

	indent(page, row->depth, false);
	if (row->depth > INDENT_MAX_LEVELS)
		fprintf(out, "(%u) ", row->depth);
	write_name(page, row->task);
	if (row->alike_cnt > 1)
		fprintf(out, " and %u more like it", row->alike_cnt - 1);
	fprintf(out, ": %s", states[task->state]);
	if (row->parent == NO_TASK || tasks[row->parent].tid != task->tid) {
		fputs(task->tid ? ", in " : ", in a loop that is not running", out);
		if (task->tid)
			write_thread(page, task->tid);
	}
	write_other_awaiters(page, task, row->parent);
	if (task->state != TASK_CHANGING && !task->stack_is_steady)
		fputs("; what it has called could not be read", out);
	if (task->state != TASK_CHANGING && !task->awaiters_are_whole)
		fputs("; some that await it may be left out", out);
	fputc('\n', out);
}

static void write_task(const struct page *page, const struct task_row *row)
{
	const struct snapshot_task *task = &page->process->tasks.items[row->task];
	frame_list frames = profile_list_frames(page->profile, task->node);

	if (!row->depth)
		fputc('\n', page->out);
	write_heading(page, row);
	vec_for_each(frame, &frames) {
		indent(page, row->depth, true);
		place_write_line(page->out, page->profile,
				 profile_frame(page->profile, *frame)->key);
	}
	vec_for_each(tid, &task->worker_tids) {
		indent(page, row->depth, true);
		fputs("-> work in ", page->out);
		write_thread(page, *tid);
		fputc('\n', page->out);
	}
	free(frames.items);
}

static void write_cycle(const struct page *page, const task_cycle *cycle)
{
	fputs("  Cycle: ", page->out);
	for (size_t i = 0; i < min_u64(cycle->count, LISTED_NAMES_MAX); i++) {
		write_name(page, cycle->items[i]);
		fputs(i ? ", which awaits " : " awaits ", page->out);
	}
	if (cycle->count > LISTED_NAMES_MAX)
		fprintf(page->out, "%zu more in turn, and the last awaits ",
			cycle->count - LISTED_NAMES_MAX);
	write_name(page, cycle->items[0]);
	fputc('\n', page->out);
}

void snapshot_write_tasks(FILE *out, const struct profile *profile,
			  const struct snapshot_process *process)
{
	struct page page = { out, profile, process };
	struct task_tree tree = task_tree_grow(profile, process);
	uint32_t skipped_depth = UINT32_MAX;

	if (tree.rows.count)
		fprintf(out,
			"\n%zu asyncio %s, outermost call first, each under one that awaits it\n",
			tree.rows.count, text_plural(tree.rows.count, "task", "tasks"));
	else
		fputs("\nNo asyncio tasks\n", out);
	for (uint32_t task = 0; task < process->tasks.count; task++) {
		if (process->tasks.items[task].state != TASK_RUNNING)
			continue;
		fputs("  Running: ", out);
		write_name(&page, task);
		fputc('\n', out);
	}
	vec_for_each(cycle, &tree.cycles)
		write_cycle(&page, cycle);
	vec_for_each(row, &tree.rows) {
		if (row->depth > skipped_depth)
			continue;
		skipped_depth = row->alike_cnt ? UINT32_MAX : row->depth;
		if (row->alike_cnt)
			write_task(&page, row);
	}
	task_tree_free(&tree);
}
