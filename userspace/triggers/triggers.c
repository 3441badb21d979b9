#include "triggers/internal.h"

#include <signal.h>
#include <string.h>

#define LOOP_SEARCH_INTERVAL_NS (250 * NS_PER_MS)
/* A launched program needs time to start its loop. */
#define LOOP_PATIENCE_NS (5 * NS_PER_S)
#define EVERY_CALL_NOTE                                                                            \
	"This kernel can't trace epoll alone, so watching for stalls adds a little to every "      \
	"system call on the host."

struct triggers *triggers_new(const struct flight_options *options, struct process_tracker *tracker,
			      struct stack_store *store, struct timeline *timeline,
			      struct requests *requests)
{
	if (!options->triggers.count)
		return NULL;

	struct triggers *triggers = alloc_zeroed(1, sizeof(*triggers));

	triggers->options = options;
	triggers->tracker = tracker;
	triggers->table = processes_table(tracker);
	triggers->env = triggers->table->env;
	triggers->store = store;
	triggers->timeline = timeline;
	triggers->requests = requests;
	triggers->watched_threads = side_table_new(sizeof(struct watched_thread), NULL);
	triggers->cpu_watches =
		side_table_new(options->triggers.count * sizeof(struct cpu_watch), NULL);
	triggers->rss_watches = side_table_new(sizeof(uint32_t), NULL);
	for (size_t i = 0; i < TRIGGERS_MAX; i++) {
		if (i >= options->triggers.count || options->triggers.items[i].kind != INCIDENT_CPU)
			triggers->next_cpu_check_ns[i] = NEVER_NS;
	}
	if (probe_watches_all_calls(triggers->env->probe))
		notes_add(triggers->env->notes, EVERY_CALL_NOTE);
	if (!triggers->env->shared.settings.limit_ns[EPISODE_STALL])
		triggers->next_loop_search_ns = NEVER_NS;
	return triggers;
}

void triggers_free(struct triggers *triggers)
{
	if (!triggers)
		return;
	firings_free(triggers);
	free(triggers->ended.items);
	side_table_free(triggers->watched_threads);
	side_table_free(triggers->cpu_watches);
	side_table_free(triggers->rss_watches);
	free(triggers);
}

void triggers_prune(struct triggers *triggers)
{
	side_table_prune(triggers->watched_threads, &triggers->table->threads);
	side_table_prune(triggers->cpu_watches, &triggers->table->process_ids);
	side_table_prune(triggers->rss_watches, &triggers->table->process_ids);
}

static uint64_t due_ns(const struct triggers *triggers, const struct firing *firing)
{
	if (firing->is_suppressed)
		return firing->end_ns ? 0 : NEVER_NS;
	if (firing->trigger->kind == INCIDENT_CRASH)
		return 0;
	if (!firing->end_ns)
		return firing->fired_ns +
		       max_u64(FLIGHT_END_PATIENCE_NS, triggers->options->after_ns);
	return firing->end_ns + triggers->options->after_ns;
}

uint64_t triggers_due_ns(const struct triggers *triggers)
{
	if (!triggers)
		return NEVER_NS;

	uint64_t first_ns = triggers->ended.count ? 0
						  : min_u64(triggers->next_episode_check_ns,
							    triggers->next_request_check_ns);

	for (size_t i = 0; i < TRIGGERS_MAX; i++)
		first_ns = min_u64(first_ns, triggers->next_cpu_check_ns[i]);
	for (size_t i = 0; i < triggers->held.count; i++)
		first_ns = min_u64(first_ns, due_ns(triggers, triggers->held.items[i]));
	return first_ns;
}

void triggers_mark_stacks(const struct triggers *triggers)
{
	for (size_t i = 0; i < triggers->held.count; i++) {
		stacks_mark_used(triggers->store, triggers->held.items[i]->look.stack_id);
		stacks_mark_used(triggers->store, triggers->held.items[i]->task_stack_id);
		request_mark_stacks(triggers->held.items[i]->request, triggers->store);
	}
}

void triggers_take_episode(struct triggers *triggers, const struct episode_record *record)
{
	vec_push(&triggers->ended, (struct ended_episode){ *record, monotonic_ns() });
}

void triggers_note_exit(struct triggers *triggers, struct followed_process *process)
{
	const struct trigger_list *rules = &triggers->options->triggers;
	uint64_t end_ns = 0;

	/* Python ends an orderly exit on KeyboardInterrupt by sending itself SIGINT. */
	if (!process->slot->exit_signal || process->slot->exit_signal == SIGINT ||
	    !*process->python || process->has_left_scope)
		return;
	table_for_each(struct thread_by_id, entry, &triggers->table->threads) {
		if (entry->thread->process == process)
			end_ns = max_u64(end_ns, entry->thread->slot->clock.since_ns);
	}
	for (size_t i = 0; end_ns && i < rules->count; i++) {
		if (rules->items[i].kind == INCIDENT_CRASH)
			firings_add(triggers,
				    (struct firing){
					    .trigger = &rules->items[i],
					    .process = process,
					    .start_ns = excess_u64(end_ns, LAST_MOMENTS_NS),
					    .end_ns = end_ns,
					    .signal = process->slot->exit_signal,
					    .is_oom_victim = process->slot->is_oom_victim,
				    });
	}
}

static bool is_ready(const struct triggers *triggers, const struct firing *firing, bool is_last)
{
	return !firing->is_suppressed &&
	       (is_last || !firing->process->slot || due_ns(triggers, firing) <= monotonic_ns());
}

/* The index of the first that is ready, or their count. */
static size_t find_ready(const struct triggers *triggers, bool is_last)
{
	size_t index = 0;

	while (index < triggers->held.count &&
	       !is_ready(triggers, triggers->held.items[index], is_last))
		index++;
	return index;
}

/* A rule that has nothing to watch must not pass for one that found nothing wrong. */
static void search_for_loop(struct triggers *triggers, uint64_t now_ns, bool is_last)
{
	if (triggers->next_loop_search_ns == NEVER_NS ||
	    (now_ns < triggers->next_loop_search_ns && !is_last))
		return;
	triggers->next_loop_search_ns =
		now_ns + (triggers->has_missed_loop ? LOOP_PATIENCE_NS : LOOP_SEARCH_INTERVAL_NS);
	table_for_each(struct thread_by_id, entry, &triggers->table->threads) {
		if (entry->thread->slot && read_once(entry->thread->slot->watch.selector_sp) &&
		    inspection_finds_loop(triggers, entry->thread))
			return;
	}
	if (triggers->has_missed_loop || !triggers->on_firing ||
	    (now_ns < triggers->env->start_ns + LOOP_PATIENCE_NS && !is_last))
		return;
	triggers->has_missed_loop = true;
	triggers->on_firing("warning: no event loop has been seen so far. A stall rule watches "
			    "only asyncio and uvloop, so it can't fire until one of those runs.");
}

bool triggers_check(struct triggers *triggers, uint64_t now_ns)
{
	search_for_loop(triggers, now_ns, false);
	if (now_ns >= triggers->next_episode_check_ns)
		triggers->next_episode_check_ns = episodes_check_open(triggers, now_ns);
	if (triggers->next_episode_check_ns == NEEDS_LOOK || !episodes_judge_ended(triggers))
		return false;
	if (now_ns >= triggers->next_request_check_ns)
		triggers->next_request_check_ns = request_watch_check(triggers);
	for (size_t i = 0; i < TRIGGERS_MAX; i++) {
		if (now_ns >= triggers->next_cpu_check_ns[i])
			triggers->next_cpu_check_ns[i] =
				cpu_watch_check(triggers, &triggers->options->triggers.items[i]);
	}
	firings_retire_suppressed(triggers, false);
	return true;
}

bool triggers_settle(struct triggers *triggers, uint64_t now_ns)
{
	search_for_loop(triggers, now_ns, true);
	request_watch_check(triggers);
	return episodes_judge_ended(triggers) &&
	       episodes_check_open(triggers, now_ns) != NEEDS_LOOK;
}

bool triggers_have_incident(const struct triggers *triggers)
{
	return find_ready(triggers, false) < triggers->held.count;
}

void triggers_watch(struct triggers *triggers, void (*on_firing)(const char *text))
{
	if (!triggers)
		return;
	triggers->on_firing = on_firing;
	if (on_firing && probe_watches_all_calls(triggers->env->probe))
		on_firing("warning: " EVERY_CALL_NOTE);
}

bool triggers_choose_incident(struct triggers *triggers, bool is_last)
{
	firings_retire_suppressed(triggers, is_last);

	size_t index = find_ready(triggers, is_last);

	if (index == triggers->held.count)
		return false;

	struct firing **held = &triggers->held.items[index];
	struct firing firing = **held;

	free(*held);
	memmove(held, held + 1, (--triggers->held.count - index) * sizeof(void *));
	/* An episode ends with its thread at the latest. */
	if (!firing.end_ns && firing.thread->ended)
		firing.end_ns = firing.thread->slot->clock.since_ns;
	if (!firing.end_ns && !is_last)
		firings_follow_on(triggers, firing);
	firing.process->pin_cnt--;
	triggers->chosen = firing;
	return true;
}

struct trigger_counts triggers_count(const struct triggers *triggers, size_t index)
{
	return triggers ? triggers->counts[index] : (struct trigger_counts){ 0 };
}
