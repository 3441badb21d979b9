/*
 * Samples suspended tasks, which are on no thread's stack. A round draws a few of each process's,
 * and each stands for the tasks that were passed over, from halfway since the last round until
 * halfway to the next.
 */
#include "recorder/internal.h"

#include "cpython/task_lists.h"
#include "cpython/task_walker.h"
#include "util/duration.h"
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
	struct recorder *recorder;
	struct followed_process *process;
	bool has_searched_loops;
};

void tasks_forget(struct followed_process *process)
{
	table_clear(&process->loops);
	table_clear(&process->asyncio.done_members);
	process->asyncio = (struct py_asyncio){ 0 };
}

void tasks_enter_walk(struct recorder *recorder, struct followed_process *process)
{
	if (!process->asyncio.interpreter) {
		process->asyncio.interpreter = process->interpreter;
		process->loops = TABLE_OF(struct known_loop);
	}
	task_walker_enter(recorder->walk, &process->asyncio,
			  hash_pair(process->image_id, recorder->next_tick_ns));
}

bool tasks_enter(struct recorder *recorder, struct followed_process *process)
{
	const struct interpreter *interpreter = process_interpreter(process);

	if (!recorder_samples_tasks(recorder) || !interpreter)
		return false;

	struct task_runtime *runtime =
		&recorder->shared.task_runtimes[process->slot - recorder->shared.processes];

	if (!process->asyncio.interpreter) {
		runtime->heap = interpreter->heap;
		runtime->heap.memory = NULL;
		tasks_enter_walk(recorder, process);
	}
	py_asyncio_find(&process->asyncio);
	runtime->running_tasks_addr = process->asyncio.running_tasks_addr;
	runtime->own_pid = process->asyncio.own_pid;
	__atomic_store_n(&runtime->image_id, process->image_id, __ATOMIC_RELEASE);
	tasks_enter_walk(recorder, process);
	return true;
}

static uint64_t loop_of(const struct round *round, const struct followed_thread *thread)
{
	const struct py_asyncio *asyncio = &round->process->asyncio;
	uint64_t state_addr = thread->ended ? 0 : read_once(thread->slot->python.state_addr);

	return py_running_loop(asyncio->kinds, state_addr, asyncio->own_pid);
}

static void search_loops(struct round *round)
{
	struct recorder *recorder = round->recorder;
	struct table *loops = &round->process->loops;

	round->has_searched_loops = true;
	table_clear(loops);
	for (uint32_t i = 0; i < probe_thread_slot_cnt(recorder->probe); i++) {
		const struct followed_thread *thread = recorder->thread_in_slot[i];
		uint64_t addr =
			thread && thread->process == round->process ? loop_of(round, thread) : 0;

		if (addr)
			*(struct known_loop *)table_upsert(loops, &addr) =
				(struct known_loop){ addr, thread->id,
						     recorder->task_sampler.round_cnt };
	}
}

/* Returns 0 if no thread runs it. */
static uint64_t find_loop_thread(struct round *round, uint64_t loop_addr)
{
	struct known_loop *loop = table_find(&round->process->loops, &loop_addr);
	uint64_t round_cnt = round->recorder->task_sampler.round_cnt;

	if (loop && loop->checked_round != round_cnt) {
		const struct thread_by_id *entry =
			table_find(&round->recorder->threads, &loop->thread_id);

		if (entry && loop_of(round, entry->thread) == loop_addr)
			loop->checked_round = round_cnt;
		else
			loop = NULL;
	}
	if (!loop && loop_addr && !round->has_searched_loops) {
		search_loops(round);
		loop = table_find(&round->process->loops, &loop_addr);
	}
	return loop ? loop->thread_id : 0;
}

static uint64_t any_loop_thread(struct round *round)
{
	if (!round->process->loops.count && !round->has_searched_loops)
		search_loops(round);

	const struct known_loop *first =
		round->process->loops.count ? table_at(&round->process->loops, 0) : NULL;

	return first ? find_loop_thread(round, first->key) : 0;
}

static void add_drawn(struct round *round, uint64_t thread_id, uint64_t stack_id, uint64_t weight)
{
	if (thread_id)
		vec_push(&round->recorder->task_sampler.drawn,
			 (struct drawn_task){ { stack_id, thread_id, TIME_AWAITING }, weight });
}

static void count_drawn(struct recorder *recorder, uint64_t time_ns, bool are_new)
{
	vec_for_each(task, &recorder->task_sampler.drawn) {
		struct counter amount = { .event_cnt = are_new,
					  .measured_ns = { task->weight * time_ns } };

		ledger_add_counter(&recorder->ledger, &task->key, &amount);
	}
}

static bool take_task(void *context, uint64_t addr, uint64_t weight, bool was_pending)
{
	struct round *round = context;
	struct recorder *recorder = round->recorder;
	uint64_t loop_addr;
	enum task_finding finding =
		task_walker_read_suspended(recorder->walk, recorder->glance,
					   &round->process->interpreter->memory, addr, &loop_addr);

	if (finding == TASK_FOUND_ACTIVE || (finding == TASK_FOUND_DONE && !was_pending))
		return finding == TASK_FOUND_ACTIVE;

	uint64_t stack_id =
		finding == TASK_FOUND_SUSPENDED ? recorder_keep_walked_stack(recorder) : 0;

	add_drawn(round, loop_addr ? find_loop_thread(round, loop_addr) : any_loop_thread(round),
		  stack_id, weight);
	return true;
}

static void sample_process(struct recorder *recorder, struct followed_process *process)
{
	struct round round = { recorder, process };
	size_t earlier_cnt = recorder->task_sampler.drawn.count;
	const struct table *done = &process->asyncio.done_members;
	bool is_whole = true, has_wasted_draws = true;

	if (!tasks_enter(recorder, process) || !process->asyncio.tasks_addr)
		return;
	for (int pass = 0; has_wasted_draws && pass < PASSES_MAX; pass++) {
		struct task_draw draw = { DRAWS_PER_ROUND, arc4random(), take_task, &round,
					  .expects_done = pass > 0 };
		uint32_t done_cnt = done->count;

		recorder->task_sampler.drawn.count = earlier_cnt;
		is_whole = py_draw_tasks(&process->asyncio, &draw);
		has_wasted_draws = done->count > done_cnt + 2 * DRAWS_PER_ROUND;
	}
	/* One that has just exited can't be read either. */
	if (!is_whole && interpreter_main_addr(process->interpreter))
		add_drawn(&round, any_loop_thread(&round), 0, 0);
}

/* At a random time, so that it can't fall in step with the program. */
static void plan_round(struct task_sampler *sampler, uint32_t sample_hz, uint64_t cost_ns)
{
	uint64_t share_ppm = min_u64(max_u64((uint64_t)sample_hz * SHARE_PPM_PER_HZ, SHARE_MIN_PPM),
				     SHARE_MAX_PPM);
	uint64_t crowd_share_ppm = 1;

	vec_for_each(task, &sampler->drawn)
		crowd_share_ppm = min_u64(crowd_share_ppm + task->weight * CROWD_SHARE_PPM_PER_TASK,
					  SHARE_MAX_PPM);
	cost_ns += WAKE_COST_NS;
	sampler->mean_cost_ns =
		((sampler->mean_cost_ns ?: cost_ns) * (COST_SMOOTHING - 1) + cost_ns) /
		COST_SMOOTHING;

	uint64_t paced_ns =
		min_u64(sampler->mean_cost_ns, COST_SPREAD * cost_ns) * 1000000 / share_ppm;
	uint64_t longest_ns = max_u64(ROUND_INTERVAL_MAX_NS, cost_ns * 1000000 / crowd_share_ppm);
	uint64_t mean_ns = max_u64(NS_PER_S / sample_hz, min_u64(paced_ns, longest_ns));

	sampler->next_ns =
		sampler->last_ns + mean_ns / 2 + (mean_ns * arc4random_uniform(1024)) / 1024;
}

void tasks_sample(struct recorder *recorder, bool now)
{
	struct task_sampler *sampler = &recorder->task_sampler;
	uint64_t now_ns = monotonic_ns();

	if (!recorder_samples_tasks(recorder) || !recorder->start_ns)
		return;
	sampler->last_ns = sampler->last_ns ?: recorder->start_ns;
	if (now || now_ns >= sampler->next_ns) {
		uint64_t start_cpu_ns = thread_cpu_ns();
		uint64_t gap_ns = excess_u64(now_ns, sampler->last_ns);
		uint64_t earlier_ns = sampler->round_cnt++ ? gap_ns / 2 : 0;

		count_drawn(recorder, earlier_ns, false);
		sampler->drawn.count = 0;
		for (uint32_t i = 0; i < probe_process_slot_cnt(recorder->probe); i++) {
			if (recorder->process_in_slot[i] &&
			    !recorder->process_in_slot[i]->has_left_scope)
				sample_process(recorder, recorder->process_in_slot[i]);
		}
		count_drawn(recorder, gap_ns - earlier_ns, true);
		sampler->last_ns = now_ns;
		plan_round(sampler, recorder->options.sample_hz, thread_cpu_ns() - start_cpu_ns);
	}
	recorder_look_again_at(recorder, sampler->next_ns);
}
