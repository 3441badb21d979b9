#include "scripted_scheduler.h"

#include "analysis/scaling.h"
#include "sampling/thread_tally.h"
#include "stacks/states.h"
#include "timekeeping.h"
#include "timeline/stretches.h"

#include <stdio.h>

#define START_NS NS_PER_S
#define TICK_NS (4 * NS_PER_MS)

struct actor {
	struct thread_slot slot;
	struct thread_tally tally;
	VEC(struct history_entry) entries;
	struct act act;
	uint64_t act_cnt;
	uint64_t act_end_ns;
	uint64_t next_sample_ns;
	/* The scheduler's counters, as of the start of the present run. */
	uint64_t exec_ns;
	uint64_t delay_ns;
	uint64_t resumed_ns;
	bool is_returning; /* from a wait, where no sample falls */
	bool is_counted;
};

struct control control;
struct settings settings;

static struct stage {
	const struct script *script;
	struct actor *actors;
	struct ledger window;
	struct ledger whole;
	struct outcome outcome;
	uint64_t now_ns;
	uint64_t random;
} stage;

__u64 read_time_ns(void)
{
	return stage.now_ns;
}

__u32 read_random(void)
{
	return hash_step(0, ++stage.random) >> 32;
}

int count_time(struct thread_slot *thread, const struct counter_key *key,
	       const struct counter *amount, __u32 epoch)
{
	ledger_add_counter(&stage.window, key, amount);
	ledger_add_counter(&stage.whole, key, amount);
	return 0;
}

int history_write(const struct thread_slot *thread, const struct history_entry *entry)
{
	vec_push(&stage.actors[thread->id].entries, *entry);
	return 0;
}

static void advance(struct actor *actor, bool is_switch)
{
	uint64_t run_ns = stage.now_ns - actor->resumed_ns;
	struct sched_counters counters = {
		actor->exec_ns + (is_switch ? run_ns : run_ns / TICK_NS * TICK_NS),
		actor->delay_ns,
		is_switch ? 0 : EXEC_STALENESS_NS,
	};

	timekeeping_advance(&actor->slot, &counters);
}

static void switch_out(struct actor *actor, enum time_kind kind)
{
	advance(actor, true);
	actor->exec_ns += stage.now_ns - actor->resumed_ns;
	timekeeping_begin_wait(&actor->slot);
	actor->slot.clock.wait_kind = kind;
}

static void play(struct actor *actor, struct act act)
{
	struct function_times *truth = &stage.outcome.truth;

	truth->cpu_ns[act.function] +=
		act.kind == TIME_CPU ? act.length_ns : stage.script->charged_ns;
	truth->wall_ns[act.function] += act.length_ns;
	stage.outcome.lifetimes_ns += act.length_ns;
	actor->act = act;
	actor->act_end_ns = stage.now_ns + act.length_ns;
}

static void begin_act(struct actor *actor)
{
	const struct script *script = stage.script;
	struct act act = script->act(actor->slot.id, actor->act_cnt++);

	if (!act.length_ns || stage.now_ns >= START_NS + script->length_ns) {
		switch_out(actor, TIME_OTHER);
		timekeeping_close_entry(&actor->slot);
		actor->slot.clock.ended = true;
		return;
	}
	act.length_ns =
		act.length_ns / 4 * 3 + (act.length_ns / 2 >> 8) * (read_random() >> 16) / 256;
	if (act.kind != TIME_CPU) {
		switch_out(actor, act.kind);
		act.length_ns += script->queued_ns + script->charged_ns;
	}
	play(actor, act);
}

static void resume(struct actor *actor)
{
	const struct script *script = stage.script;
	struct thread_slot *slot = &actor->slot;

	actor->delay_ns += script->queued_ns;
	actor->exec_ns += script->charged_ns;
	actor->resumed_ns = stage.now_ns;
	if (script->missed_every && !(read_random() % script->missed_every))
		return;
	if (script->polls_waits) {
		timekeeping_end_unwalked_wait(slot, stage.now_ns);
		return;
	}

	uint64_t weight_ns = timekeeping_draw_wait(slot, stage.now_ns);

	if (weight_ns) {
		slot->clock.stack_id = actor->act.function;
		stage.outcome.walk_cnt++;
	}
	timekeeping_end_wait(slot, stage.now_ns, weight_ns);
}

static void read_if_blocked(struct actor *actor)
{
	if (actor->act.kind != TIME_CPU)
		actor->slot.blocked =
			(struct blocked_stack){ actor->slot.clock.left_ns, actor->act.function };
}

static void take_sample(struct actor *actor)
{
	struct counter_key key = { actor->act.function, actor->slot.id, TIME_CPU };

	if (stage.script->polls_waits)
		read_if_blocked(actor);
	if (actor->act.kind != TIME_CPU || actor->is_returning)
		return;
	advance(actor, false);
	timekeeping_count_sample(&actor->slot, &key, 0);
}

static void start(struct actor *actor)
{
	stage.now_ns = actor->resumed_ns = actor->act_end_ns;
	actor->next_sample_ns = stage.now_ns + read_random() % settings.period_ns;
	timekeeping_start(&actor->slot, &(struct sched_counters){ 0 });
	actor->slot.clock.resumed_ns = stage.now_ns;
	actor->slot.clock.wait_kind = TIME_RUNQUEUE;
	begin_act(actor);
}

/* Threads share nothing but the cuts, so each can be played by itself up to the next. */
static void play_until(struct actor *actor, uint64_t until_ns)
{
	if (!actor->act_cnt && actor->act_end_ns < until_ns)
		start(actor);
	while (actor->act_cnt && !actor->slot.clock.ended) {
		stage.now_ns = min_u64(actor->next_sample_ns, actor->act_end_ns);
		if (stage.now_ns >= until_ns)
			return;
		if (stage.now_ns < actor->act_end_ns) {
			take_sample(actor);
			actor->next_sample_ns += settings.period_ns;
			continue;
		}
		actor->is_returning = actor->act.kind != TIME_CPU;
		if (actor->is_returning) {
			resume(actor);
			play(actor, (struct act){ actor->act.function, TIME_CPU,
						  stage.script->unseen_ns });
		} else {
			begin_act(actor);
		}
	}
}

static struct profile *new_profile(void)
{
	struct profile *profile = profile_new();

	profile->sample_hz = stage.script->sample_hz;
	profile->window_cnt = 1;
	return profile;
}

static uint32_t add_thread(struct profile *profile, uint32_t id)
{
	uint32_t process = table_intern(&profile->processes, &(struct process_key){ 0, id + 1 });

	((struct process *)table_at(&profile->processes, process))->python =
		profile_intern(profile, "3");
	return table_intern(&profile->threads, &(struct thread_key){ 0, process, id + 1 });
}

static uint32_t add_stack(struct profile *profile, uint64_t function)
{
	char name[] = { (char)('0' + function), '\0' };

	return profile_add_named_node(profile, ROOT_NODE, function ? name : FRAME_NAME_UNKNOWN);
}

uint32_t script_function_of(const struct profile *profile, uint32_t node)
{
	const struct function *function =
		profile_function(profile, profile_node_function(profile, node));

	return (uint32_t)strtoul(profile_string(profile, function->key.name), NULL, 10);
}

static void take_row(void *profile, const struct ledger_row *row)
{
	struct sample sample = {
		.key = { add_thread(profile, row->key.thread_id),
			 add_stack(profile, row->key.stack_id),
			 state_of(row->key.kind, PURPOSE_WORK), .account = row->account },
		.time_ns = row->time_ns,
		.weight_ns = row->weight_ns,
	};

	profile_add_sample(profile, &sample);
}

static void count_thread(struct actor *actor, uint64_t last_cut_ns, uint64_t cut_ns)
{
	struct thread_tally tally = actor->tally;
	struct thread_clock clock = actor->slot.clock, same_clock = clock;

	read_if_blocked(actor);
	thread_tally_cut(&tally, &actor->slot, &clock, last_cut_ns, cut_ns, &stage.whole);
	thread_tally_cut(&actor->tally, &actor->slot, &same_clock, last_cut_ns, cut_ns,
			 &stage.window);
	actor->is_counted = clock.ended;
}

/* Returns whether any thread is left. */
static bool play_window(uint64_t start_ns, uint64_t end_ns)
{
	struct actor *actors = stage.actors, *end = actors + stage.script->thread_cnt;
	struct profile *window = new_profile();
	bool goes_on = false;

	for (struct actor *actor = actors; actor < end; actor++)
		play_until(actor, end_ns);
	control.cut_ns[++control.epoch % 2] = end_ns;
	for (struct actor *actor = actors; actor < end; actor++) {
		if (actor->act_cnt && !actor->is_counted)
			count_thread(actor, start_ns, end_ns);
		goes_on |= !actor->is_counted;
	}
	ledger_visit_rows(&stage.window, take_row, window);
	ledger_clear(&stage.window);
	profile_append(stage.outcome.windows, window);
	profile_free(window);
	return goes_on;
}

static void add_history(struct profile *profile, struct actor *actor)
{
	stretch_list stretches = { 0 };

	stretches_lay_out(actor->entries.items, actor->entries.count, &(struct spotlight){ 0 },
			  settings.period_ns, &stretches);
	vec_for_each(stretch, &stretches) {
		struct segment segment = {
			add_thread(profile, actor->slot.id),
			add_stack(profile, stretch->stack_id),
			state_of(stretch->kind, PURPOSE_WORK),
			.duration_ns = stretch->end_ns - stretch->start_ns,
			.account = stretch->account,
			.weight_ns = stretch->weight_ns,
		};

		profile_count_segment(profile, &segment, 0, 0);
	}
	free(stretches.items);
	free(actor->entries.items);
}

struct outcome script_play(const struct script *script, uint64_t seed)
{
	control = (struct control){ .polls_waits = script->polls_waits };
	settings = (struct settings){ NS_PER_S / script->sample_hz, .history_capacity = 1 };
	stage = (struct stage){ script, alloc_zeroed(script->thread_cnt, sizeof(struct actor)),
				.random = hash_step(0, seed) };
	stage.outcome = (struct outcome){ .windows = profile_new(),
					  .one_window = new_profile(),
					  .history = new_profile() };
	ledger_init(&stage.window);
	ledger_init(&stage.whole);
	for (uint32_t i = 0; i < script->thread_cnt; i++) {
		stage.actors[i].slot.id = i;
		stage.actors[i].act_end_ns = START_NS + i * script->start_interval_ns;
	}
	for (uint64_t at_ns = START_NS; play_window(at_ns, at_ns + script->window_ns);)
		at_ns += script->window_ns;
	ledger_visit_rows(&stage.whole, take_row, stage.outcome.one_window);
	ledger_clear(&stage.whole);
	for (uint32_t i = 0; i < script->thread_cnt; i++)
		add_history(stage.outcome.history, &stage.actors[i]);
	free(stage.actors);
	return stage.outcome;
}

void outcome_free(struct outcome *outcome)
{
	profile_free(outcome->windows);
	profile_free(outcome->one_window);
	profile_free(outcome->history);
}

struct function_times script_read(struct profile *profile)
{
	struct function_times times = { 0 };

	scaling_apply_to_all(profile);
	table_for_each(const struct sample, sample, &profile->samples) {
		uint32_t function = script_function_of(profile, sample->key.node);

		times.wall_ns[function] += sample->time_ns;
		times.cpu_ns[function] += state_is_on_cpu(sample->key.state) ? sample->time_ns : 0;
	}
	return times;
}
