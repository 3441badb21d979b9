/* Recalls the time around a firing, and says who did what in it. */
#include "triggers/internal.h"

#include "stacks/profile_export.h"
#include "timeline/thread_activity.h"

#include <signal.h>

/* Of an incident. A shorter wait for the GIL doesn't make its holder a suspect. */
#define HOLDER_MIN_PERCENT 10

struct holder_time {
	uint32_t key; /* its tag */
	uint64_t time_ns;
};

struct trial {
	struct triggers *triggers;
	const struct firing *firing;
	struct recalled recalled;
	struct conduct_range range;
};

static bool has_lived_in_range(const struct trial *trial, const struct followed_thread *thread)
{
	return thread->process == trial->firing->process &&
	       (!thread->ended || thread->slot->clock.since_ns > trial->firing->start_ns);
}

/* The thread that took a fatal signal, if it was meant for one; otherwise the busiest. */
static const struct followed_thread *choose_thread(const struct trial *trial)
{
	const struct firing *firing = trial->firing;
	struct profile *profile = trial->recalled.profile;
	uint64_t *cpu_ns = conduct_sum_cpu(profile, trial->range), most_ns = 0;
	uint32_t timed_cnt = profile->threads.count;
	const struct followed_thread *chosen = NULL;

	table_for_each(struct thread_by_id, entry, &trial->triggers->table->threads) {
		const struct followed_thread *thread = entry->thread;

		if (!has_lived_in_range(trial, thread))
			continue;

		uint32_t index = export_thread(thread, profile);
		/* Dying takes each thread a little CPU time, which must not outweigh being main. */
		uint64_t weight_ns = (index < timed_cnt ? cpu_ns[index] : 0) + 1 +
				     (thread->slot->tid == (uint32_t)thread->process->pid
					      ? env_period_ns(trial->triggers->env)
					      : 0);

		if (firing->signal && firing->signal != SIGKILL &&
		    thread->slot->watch.signal == firing->signal)
			weight_ns = UINT64_MAX;
		if (weight_ns > most_ns) {
			most_ns = weight_ns;
			chosen = thread;
		}
	}
	free(cpu_ns);
	return chosen;
}

static bool stack_has_coroutine(const struct profile *profile, uint32_t node,
				const struct function_key *task)
{
	for (; node != ROOT_NODE; node = profile_node(profile, node)->key.parent) {
		const struct function_key *function =
			&profile_function(profile, profile_node_function(profile, node))->key;

		if (function->file == task->file && function->first_line == task->first_line)
			return true;
	}
	return false;
}

/* The innermost task of a stack, unless the guilty stack is not that task's. */
static uint32_t name_task(struct profile *profile, uint32_t task_node, uint32_t guilty_node)
{
	while (task_node != ROOT_NODE && !profile_node_is_task(profile, task_node))
		task_node = profile_node(profile, task_node)->key.parent;
	if (task_node == ROOT_NODE)
		return 0;

	struct function_key task =
		profile_function(profile, profile_node_function(profile, task_node))->key;

	if (!stack_has_coroutine(profile, guilty_node, &task))
		return 0;

	const char *spelled = profile_string(profile, task.name) + strlen("<task>:");
	char *name = alloc_format("%.*s", (int)(strlen(spelled) - strlen(":0")), spelled);
	uint32_t interned = profile_intern(profile, name);

	free(name);
	return interned;
}

/* A stall may be made of many steps, and the one that was seen just one of them. */
static bool is_seen_step_guilty(const struct trial *trial, const struct incident *incident)
{
	const struct seen_step *step = &trial->firing->step;

	return incident->kind != INCIDENT_STALL ||
	       step->until_ns - step->since_ns >= incident->duration_ns / 2;
}

static uint32_t find_task(const struct trial *trial, const struct incident *incident)
{
	const struct conduct *culprit = &incident->culprit;
	struct profile *profile = trial->recalled.profile;
	const struct task_stack *tasks;
	struct exported_stack stack;
	uint32_t task_node = conduct_task_node(profile, incident->thread, culprit, trial->range);

	if (task_node == ROOT_NODE && trial->firing->task_stack_id &&
	    is_seen_step_guilty(trial, incident) &&
	    export_stack(trial->triggers->store, trial->recalled.export, profile,
			 trial->firing->process,
			 &(struct counter_key){ trial->firing->task_stack_id }, &stack, &tasks) &&
	    tasks)
		task_node = task_stack_export(tasks, stacks_catalog(trial->triggers->store),
					      trial->recalled.export, profile, stack.node)
				    .node;
	return name_task(profile, task_node, culprit->node);
}

static uint32_t state_tag_of(const struct thread_slot *slot)
{
	return slot->watch.state_tag ?: thread_state_tag(slot->python.state_addr);
}

/* Returns the tag of the thread that was waited for over half the time, or 0. */
static uint32_t count_holders(const stretch_list *gil_waits, uint32_t *out_holder_cnt)
{
	struct table holders = TABLE_OF(struct holder_time);
	uint64_t all_ns = 0;
	uint32_t tag = 0;

	vec_for_each(wait, gil_waits) {
		((struct holder_time *)table_upsert(&holders, &wait->gil_holder_tag))->time_ns +=
			wait->end_ns - wait->start_ns;
		all_ns += wait->end_ns - wait->start_ns;
	}
	table_for_each(const struct holder_time, holder, &holders) {
		if (holder->time_ns > all_ns / 2)
			tag = holder->key;
	}
	*out_holder_cnt = holders.count;
	table_clear(&holders);
	return tag;
}

static void find_holder(const struct trial *trial, struct incident *incident)
{
	const struct recalled *recalled = &trial->recalled;
	conduct_ranges ranges = { 0 };

	if (incident->culprit.state_ns[STATE_GIL_WAIT] <
	    (trial->range.to_ns - trial->range.from_ns) / 100 * HOLDER_MIN_PERCENT)
		return;

	uint32_t tag = count_holders(&recalled->gil_waits, &incident->holder_cnt);

	vec_for_each(wait, &recalled->gil_waits) {
		if (wait->gil_holder_tag == tag)
			vec_push(&ranges,
				 (struct conduct_range){ wait->start_ns - recalled->start_ns,
							 wait->end_ns - recalled->start_ns });
	}
	/* A thread state's address is used again, so of several it is the one that ran most. */
	table_for_each(struct thread_by_id, entry, &trial->triggers->table->threads) {
		if (!tag || !has_lived_in_range(trial, entry->thread) ||
		    state_tag_of(entry->thread->slot) != tag)
			continue;

		struct conduct holder = conduct_judge_holder(
			recalled->profile, export_thread(entry->thread, recalled->profile),
			&ranges);

		if (!incident->has_holder ||
		    holder.state_ns[STATE_CPU] > incident->holder.state_ns[STATE_CPU])
			incident->holder = holder;
		incident->has_holder = true;
	}
	free(ranges.items);
}

static void find_place_of_death(const struct trial *trial, const struct followed_thread *thread,
				struct conduct *culprit)
{
	const struct thread_watch *watch = &thread->slot->watch;
	struct exported_stack stack = { ROOT_NODE };

	if (watch->signal == SIGKILL || watch->signal == trial->firing->signal)
		catalog_export_stack(trial->recalled.export, watch->signal_stack_id, &stack);
	culprit->node = stack.node;
	culprit->node_ns = 0;
}

static uint64_t sum_cpu_ns(const struct profile *profile, struct conduct_range range)
{
	uint64_t *cpu_ns = conduct_sum_cpu(profile, range), sum_ns = 0;

	for (uint32_t i = 0; i < profile->threads.count; i++)
		sum_ns += cpu_ns[i];
	free(cpu_ns);
	return sum_ns;
}

static void add_incident(const struct trial *trial, uint64_t start_ns, uint64_t end_ns)
{
	static const enum thread_state presumed[] = { NO_STATE,
						      [INCIDENT_GC] = STATE_GC,
						      [INCIDENT_GIL_WAIT] = STATE_GIL_WAIT,
						      NO_STATE,
						      [INCIDENT_CPU] = STATE_CPU,
						      NO_STATE,
						      NO_STATE,
						      NO_STATE };
	const struct firing *firing = trial->firing;
	struct profile *profile = trial->recalled.profile;
	const struct followed_thread *thread = firing->thread ?: choose_thread(trial);

	if (!thread)
		return;

	struct incident incident = {
		.kind = firing->trigger->kind,
		.rule = profile_intern(profile, firing->trigger->text),
		.start_unix_ns = profile->start_unix_ns + start_ns - trial->recalled.start_ns,
		.duration_ns = end_ns - start_ns,
		.began_earlier = firing->began_earlier,
		.is_ongoing = !firing->end_ns || firing->goes_on,
		.is_estimate = firing->is_estimate,
		.thread = export_thread(thread, profile),
		.cpu_ns = firing->cpu_ns ?: sum_cpu_ns(profile, trial->range),
		.signal = firing->signal,
		.is_out_of_memory = firing->is_oom_victim,
	};

	if (firing->request)
		request_judge(trial->triggers->requests, firing->request, end_ns, profile,
			      trial->recalled.export, &incident);
	else
		incident.culprit = conduct_judge(profile, incident.thread, trial->range,
						 presumed[incident.kind]);
	if (incident.kind == INCIDENT_CRASH) {
		find_place_of_death(trial, thread, &incident.culprit);
	} else if (!firing->request) {
		incident.task = find_task(trial, &incident);
		if (*firing->trace_id.text && is_seen_step_guilty(trial, &incident))
			incident.trace_id = profile_intern(profile, firing->trace_id.text);
		incident.labels =
			conduct_labels(profile, incident.thread, &incident.culprit, trial->range);
	}
	if (incident.kind != INCIDENT_CRASH && !incident.shares_thread) {
		/* That of the GIL is known better, with all of its time. */
		if (incident.culprit.cause == STATE_GIL_WAIT)
			incident.labels.holder = ROOT_NODE;
		find_holder(trial, &incident);
	}
	profile_add_incident(profile, &incident);
}

struct profile *triggers_build_incident(struct triggers *triggers, uint64_t now_ns)
{
	const struct flight_options *options = triggers->options;
	struct firing firing = triggers->chosen;

	if (firing.request) {
		request_prepare(triggers->requests, firing.request);
		now_ns = max_u64(max_u64(now_ns, firing.request->seen_ns), firing.request->end_ns);
		firing.end_ns = firing.request->end_ns ?: firing.end_ns;
	}
	if (firing.trigger->kind == INCIDENT_CRASH)
		firing.start_ns = max_u64(firing.start_ns, firing.process->start_time_ns);

	uint64_t start_ns = firing.trigger->kind == INCIDENT_CRASH
				    ? max_u64(firing.start_ns, triggers->env->start_ns)
				    : firing.start_ns;
	uint64_t end_ns = firing.end_ns ?: now_ns;
	struct recall_request request = {
		.from_ns = excess_u64(start_ns, options->before_ns),
		.to_ns = firing.signal ? end_ns : min_u64(end_ns + options->after_ns, now_ns),
		.only = firing.process,
		.culprit = firing.thread,
		.spotlight = { start_ns, end_ns, firing.trigger->kind == INCIDENT_STALL,
			       firing.look },
	};
	struct trial trial = { triggers, &firing,
			       timeline_recall(triggers->timeline, &request, now_ns) };

	trial.range = (struct conduct_range){ excess_u64(start_ns, trial.recalled.start_ns),
					      excess_u64(end_ns, trial.recalled.start_ns) };
	add_incident(&trial, start_ns, end_ns);
	rss_watch_export_census(&firing, trial.recalled.profile);
	firings_free_census(&firing);
	if (start_ns + options->history_ns < now_ns)
		profile_add_remark(trial.recalled.profile, &trial.recalled.profile->notes,
				   "The incident began before the history does. Raise --history.");
	catalog_export_free(trial.recalled.export);
	free(trial.recalled.gil_waits.items);
	request_release(firing.request);
	export_hide_marks(trial.recalled.profile);
	return trial.recalled.profile;
}
