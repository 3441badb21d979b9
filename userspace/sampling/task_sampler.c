/*
 * Samples suspended tasks, which are on no thread's stack. A round draws a few of each process's,
 * and each stands for the tasks that were passed over, from halfway since the last round until
 * halfway to the next.
 */
#include "sampling/internal.h"

#include "cpython/task_lists.h"
#include "cpython/task_walker.h"
#include "walk/futures.h"

#define DRAWS_PER_ROUND 8
/* A draw that has found many tasks to be done is made again without them. */
#define PASSES_MAX 4
/* Rounds may take 1.5% of a core at 99 Hz: more with -F, up to 15%. */
#define SHARE_PPM_PER_HZ 150
#define SHARE_MIN_PPM 5000
#define SHARE_MAX_PPM 150000
/* What waking up and looking around costs, beside a round itself. */
#define WAKE_COST_NS (60 * NS_PER_US)
/* Over several rounds, so that the pace doesn't follow what any one of them finds. */
#define COST_SMOOTHING 8
/* A round that is cheaper than this part of the mean shows that a crowd of tasks has gone. */
#define COST_SPREAD 4
/* Rounds any rarer would miss whole phases of a program, so a crowd of tasks gets a larger share.
 */
#define ROUND_INTERVAL_MAX_NS (400 * NS_PER_MS)
#define CROWD_SHARE_PPM_PER_TASK 2

struct known_loop {
	uint64_t key; /* its address */
	uint64_t thread_id;
	uint64_t checked_round;
};

struct round {
	struct sampler *sampler;
	struct followed_process *process;
	struct py_asyncio *asyncio;
	struct table *loops;
	bool has_searched_loops;
};

static uint64_t loop_of(const struct round *round, const struct followed_thread *thread)
{
	const struct py_asyncio *asyncio = round->asyncio;
	uint64_t state_addr = thread->ended ? 0 : read_once(thread->slot->python.state_addr);

	return py_running_loop(asyncio->kinds, state_addr, asyncio->own_pid);
}

static void search_loops(struct round *round)
{
	struct sampler *sampler = round->sampler;
	struct table *loops = round->loops;

	round->has_searched_loops = true;
	table_clear(loops);
	for_each_live_thread(thread, sampler->table) {
		uint64_t addr = thread->process == round->process ? loop_of(round, thread) : 0;

		if (addr)
			*(struct known_loop *)table_upsert(loops, &addr) =
				(struct known_loop){ addr, thread->id, sampler->tasks.round_cnt };
	}
}

/* Returns 0 if no thread runs it. */
static uint64_t find_loop_thread(struct round *round, uint64_t loop_addr)
{
	struct known_loop *loop = table_find(round->loops, &loop_addr);
	uint64_t round_cnt = round->sampler->tasks.round_cnt;

	if (loop && loop->checked_round != round_cnt) {
		const struct followed_thread *thread =
			thread_by_id(round->sampler->table, loop->thread_id);

		if (thread && loop_of(round, thread) == loop_addr)
			loop->checked_round = round_cnt;
		else
			loop = NULL;
	}
	if (!loop && loop_addr && !round->has_searched_loops) {
		search_loops(round);
		loop = table_find(round->loops, &loop_addr);
	}
	return loop ? loop->thread_id : 0;
}

static uint64_t any_loop_thread(struct round *round)
{
	if (!round->loops->count && !round->has_searched_loops)
		search_loops(round);

	const struct known_loop *first = round->loops->count ? table_at(round->loops, 0) : NULL;

	return first ? find_loop_thread(round, first->key) : 0;
}

static void add_drawn(struct round *round, uint64_t thread_id, uint64_t stack_id, uint64_t weight)
{
	if (thread_id)
		vec_push(&round->sampler->tasks.drawn,
			 (struct drawn_task){ { stack_id, thread_id, TIME_AWAITING }, weight });
}

static void count_drawn(struct sampler *sampler, uint64_t time_ns, bool are_new)
{
	vec_for_each(task, &sampler->tasks.drawn) {
		struct counter amount = { .event_cnt = are_new,
					  .measured_ns = { task->weight * time_ns } };

		ledger_add_counter(&sampler->ledger, &task->key, &amount);
	}
}

static bool take_task(void *context, uint64_t addr, uint64_t weight, bool was_pending)
{
	struct round *round = context;
	struct sampler *sampler = round->sampler;
	uint64_t loop_addr;
	enum task_finding finding =
		task_walker_read_suspended(stacks_walk(sampler->store), sampler->env->read_cache,
					   &round->process->interpreter->memory, addr, &loop_addr);

	if (finding == TASK_FOUND_ACTIVE || (finding == TASK_FOUND_DONE && !was_pending))
		return finding == TASK_FOUND_ACTIVE;

	uint64_t stack_id =
		finding == TASK_FOUND_SUSPENDED
			? stacks_keep_labels(sampler->store, stacks_keep_walked(sampler->store))
			: 0;

	add_drawn(round, loop_addr ? find_loop_thread(round, loop_addr) : any_loop_thread(round),
		  stack_id, weight);
	return true;
}

static struct table *loops_of(struct sampler *sampler, const struct followed_process *process)
{
	struct process_loops *known = side_table_get(sampler->process_loops, process->id);

	if (known->examination_cnt != process->examination_cnt) {
		table_clear(&known->loops);
		*known = (struct process_loops){ process->examination_cnt,
						 TABLE_OF(struct known_loop) };
	}
	return &known->loops;
}

static void sample_process(struct sampler *sampler, struct followed_process *process)
{
	struct round round = { sampler, process, tasks_of(sampler->store, process),
			       loops_of(sampler, process) };
	size_t earlier_cnt = sampler->tasks.drawn.count;
	const struct table *done = &round.asyncio->done_members;
	bool is_whole = true, has_wasted_draws = true;

	if (!tasks_enter(sampler->store, process) || !round.asyncio->tasks_addr)
		return;
	for (int pass = 0; has_wasted_draws && pass < PASSES_MAX; pass++) {
		struct task_draw draw = { DRAWS_PER_ROUND, arc4random(), take_task, &round,
					  .expects_done = pass > 0 };
		uint32_t done_cnt = done->count;

		sampler->tasks.drawn.count = earlier_cnt;
		is_whole = py_draw_tasks(round.asyncio, &draw);
		has_wasted_draws = done->count > done_cnt + 2 * DRAWS_PER_ROUND;
	}
	/* One that has just exited can't be read either. */
	if (!is_whole && interpreter_main_addr(process->interpreter))
		add_drawn(&round, any_loop_thread(&round), 0, 0);
}

/* At a random time, so that it can't fall in step with the program. */
static void plan_round(struct task_sampler *tasks, uint32_t sample_hz, uint64_t cost_ns)
{
	uint64_t share_ppm = min_u64(max_u64((uint64_t)sample_hz * SHARE_PPM_PER_HZ, SHARE_MIN_PPM),
				     SHARE_MAX_PPM);
	uint64_t crowd_share_ppm = 1;

	vec_for_each(task, &tasks->drawn)
		crowd_share_ppm = min_u64(crowd_share_ppm + task->weight * CROWD_SHARE_PPM_PER_TASK,
					  SHARE_MAX_PPM);
	cost_ns += WAKE_COST_NS;
	tasks->mean_cost_ns = ((tasks->mean_cost_ns ?: cost_ns) * (COST_SMOOTHING - 1) + cost_ns) /
			      COST_SMOOTHING;

	uint64_t paced_ns =
		min_u64(tasks->mean_cost_ns, COST_SPREAD * cost_ns) * 1000000 / share_ppm;
	uint64_t longest_ns = max_u64(ROUND_INTERVAL_MAX_NS, cost_ns * 1000000 / crowd_share_ppm);
	uint64_t mean_ns = max_u64(NS_PER_S / sample_hz, min_u64(paced_ns, longest_ns));

	tasks->next_ns = tasks->last_ns + mean_ns / 2 + (mean_ns * arc4random_uniform(1024)) / 1024;
}

void tasks_sample(struct sampler *sampler, bool now)
{
	struct task_sampler *tasks = &sampler->tasks;
	uint64_t now_ns = monotonic_ns();

	if (!sampler->env->samples_tasks || !sampler->env->start_ns)
		return;
	tasks->last_ns = tasks->last_ns ?: sampler->env->start_ns;
	if (now || now_ns >= tasks->next_ns) {
		uint64_t start_cpu_ns = thread_cpu_ns();
		uint64_t gap_ns = excess_u64(now_ns, tasks->last_ns);
		uint64_t earlier_ns = tasks->round_cnt++ ? gap_ns / 2 : 0;

		count_drawn(sampler, earlier_ns, false);
		tasks->drawn.count = 0;
		for_each_live_process(process, sampler->table) {
			if (!process->has_left_scope)
				sample_process(sampler, process);
		}
		count_drawn(sampler, gap_ns - earlier_ns, true);
		tasks->last_ns = now_ns;
		plan_round(tasks, sampler->env->sample_hz, thread_cpu_ns() - start_cpu_ns);
	}
	env_look_again_at(sampler->env, tasks->next_ns);
}

uint64_t tasks_next_round_ns(const struct sampler *sampler)
{
	return sampler->tasks.next_ns;
}
