/*
 * Holds and announces firings. After an incident, its rule cools down for that service: a further
 * firing is suppressed unless it is twice as bad. How bad it is shows only as it goes on, so a
 * suppressed firing is followed to its end like any other, and then listed in a window's profile.
 * An incident that outlasts its capture is listed too, in each window that it lasts into.
 */
#include "triggers/internal.h"

#include "stacks/profile_export.h"
#include "util/text.h"

#define WORSE_FACTOR 2
#define NEVER_BAD_ENOUGH UINT64_MAX
#define LISTED_PER_WINDOW_MAX 10000

static size_t rule_of(const struct triggers *triggers, const struct firing *firing)
{
	return firing->trigger - triggers->options->triggers.items;
}

/* By service, since the processes of a crash loop or a worker pool are one storm. */
static uint64_t hash_service(const struct firing *firing)
{
	const struct followed_process *process = firing->process;

	return hash_text(0, process->labels.values[FOUND_SERVICE] ?: process->command ?: "");
}

static uint64_t known_end_ns(const struct firing *firing)
{
	return firing->end_ns ?: max_u64(firing->seen_open_ns, firing->start_ns);
}

/* It compares only within one rule. All crashes are alike, as are all rises in memory. */
static uint64_t severity_of(const struct firing *firing)
{
	uint64_t length_ns = known_end_ns(firing) - firing->start_ns;

	if (firing->trigger->kind == INCIDENT_CRASH || firing->trigger->kind == INCIDENT_RSS)
		return 1;
	return firing->trigger->kind == INCIDENT_CPU ? firing->cpu_ns : length_ns;
}

static void forget_old_cooldowns(struct triggers *triggers, uint64_t now_ns)
{
	size_t kept_cnt = 0;

	vec_for_each(cooldown, &triggers->cooldowns) {
		if (cooldown->until_ns > now_ns)
			triggers->cooldowns.items[kept_cnt++] = *cooldown;
	}
	triggers->cooldowns.count = kept_cnt;
}

static struct cooldown *find_cooldown(const struct triggers *triggers, const struct firing *firing)
{
	uint64_t service_hash = hash_service(firing);

	vec_for_each(cooldown, &triggers->cooldowns) {
		if (cooldown->trigger == rule_of(triggers, firing) &&
		    cooldown->signal == firing->signal && cooldown->service_hash == service_hash)
			return cooldown;
	}
	return NULL;
}

static void start_cooldown(struct triggers *triggers, const struct firing *firing)
{
	if (!find_cooldown(triggers, firing))
		vec_push(&triggers->cooldowns,
			 (struct cooldown){ rule_of(triggers, firing), firing->signal,
					    hash_service(firing) });

	struct cooldown *cooldown = find_cooldown(triggers, firing);

	cooldown->until_ns = firing->fired_ns + triggers->options->cooldown_ns;
	cooldown->severity = severity_of(firing);
}

static char *describe(const struct firing *firing)
{
	if (firing->is_oom_victim)
		return alloc_string(", which was killed for lack of memory");
	if (firing->signal)
		return alloc_format(", which died of signal %u", firing->signal);
	if (!firing->thread)
		return alloc_string("");

	char *name = thread_name(firing->thread);
	char *text = alloc_format(", in thread %u (%s)", firing->thread->slot->tid, name);

	free(name);
	return text;
}

static void announce(const struct triggers *triggers, const struct firing *firing)
{
	const struct followed_process *process = firing->process;
	char *detail = describe(firing);
	char *text =
		alloc_format("%s fired for process %d (%s)%s.", firing->trigger->text, process->pid,
			     process->labels.values[FOUND_SERVICE] ?: process->comm, detail);

	triggers->on_firing(text);
	free(text);
	free(detail);
}

static bool has_room(const struct triggers *triggers, const struct trigger *trigger)
{
	size_t alike_cnt = 0;

	vec_for_each(held, &triggers->held)
		alike_cnt += (*held)->trigger == trigger && !(*held)->is_suppressed;
	return alike_cnt < HELD_MAX;
}

bool firings_reconsider(struct triggers *triggers, struct firing *firing)
{
	struct cooldown *cooldown = find_cooldown(triggers, firing);

	/* An incident that goes on raises the bar for the others. */
	if (cooldown && !firing->is_suppressed)
		cooldown->severity = max_u64(cooldown->severity, severity_of(firing));
	if (!firing->is_suppressed)
		return false;
	if (cooldown)
		firing->needed_severity =
			max_u64(firing->needed_severity, WORSE_FACTOR * cooldown->severity);
	if (severity_of(firing) < firing->needed_severity)
		return false;
	if (!has_room(triggers, firing->trigger)) {
		firing->needed_severity = NEVER_BAD_ENOUGH;
		return false;
	}
	firing->is_suppressed = false;
	firing->fired_ns = monotonic_ns();
	triggers->counts[rule_of(triggers, firing)].fired_cnt++;
	start_cooldown(triggers, firing);
	if (triggers->on_firing)
		announce(triggers, firing);
	return true;
}

struct firing *firings_add(struct triggers *triggers, struct firing firing)
{
	struct firing *held = alloc_copy(&firing, sizeof(firing));

	held->process->pin_cnt++;
	held->is_suppressed = true;
	vec_push(&triggers->held, held);
	forget_old_cooldowns(triggers, monotonic_ns());
	firings_reconsider(triggers, held);
	return held;
}

void firings_follow_on(struct triggers *triggers, struct firing firing)
{
	firing.is_suppressed = firing.was_saved = true;
	firing.needed_severity = NEVER_BAD_ENOUGH;
	firing.process->pin_cnt++;
	if (firing.request)
		request_retain(firing.request);
	vec_push(&triggers->held, alloc_copy(&firing, sizeof(firing)));
}

static void release(struct firing *firing)
{
	firing->process->pin_cnt--;
	free(firing);
}

void firings_retire_suppressed(struct triggers *triggers, bool is_last)
{
	size_t kept_cnt = 0;

	vec_for_each(held, &triggers->held) {
		struct firing *firing = *held;

		/* An episode ends with its thread at the latest. */
		if (firing->is_suppressed && !firing->end_ns && firing->thread->ended)
			firing->end_ns =
				max_u64(firing->thread->slot->clock.since_ns, known_end_ns(firing));
		firings_reconsider(triggers, firing);
	}
	vec_for_each(held, &triggers->held) {
		struct firing *firing = *held;

		if (!firing->is_suppressed || (!firing->end_ns && !is_last)) {
			triggers->held.items[kept_cnt++] = firing;
			continue;
		}
		triggers->counts[rule_of(triggers, firing)].suppressed_cnt += !firing->was_saved;
		request_release(firing->request);
		if (triggers->suppressed.count < LISTED_PER_WINDOW_MAX) {
			vec_push(&triggers->suppressed, firing);
		} else {
			triggers->unlisted_cnt++;
			release(firing);
		}
	}
	triggers->held.count = kept_cnt;
}

/* Its main thread, if that is still known. A process with a pin keeps at least one. */
static const struct followed_thread *choose_thread(const struct triggers *triggers,
						   const struct followed_process *process)
{
	const struct followed_thread *chosen = NULL;

	table_for_each(struct thread_by_id, entry, &triggers->table->threads) {
		if (entry->thread->process == process &&
		    (!chosen || entry->thread->slot->tid == (uint32_t)process->pid))
			chosen = entry->thread;
	}
	return chosen;
}

static void list_suppressed(const struct triggers *triggers, const struct firing *firing,
			    struct profile *profile)
{
	const struct recording_env *env = triggers->env;
	const struct followed_thread *thread =
		firing->thread ?: choose_thread(triggers, firing->process);

	if (!thread)
		return;

	struct incident listed = {
		.kind = firing->trigger->kind,
		.rule = profile_intern(profile, firing->trigger->text),
		.start_unix_ns =
			env->window_start_unix_ns + firing->start_ns - env->window_start_ns,
		.duration_ns = known_end_ns(firing) - firing->start_ns,
		.began_earlier = firing->began_earlier,
		.is_ongoing = !firing->end_ns || firing->goes_on,
		.is_estimate = firing->is_estimate,
		.thread = export_thread(thread, profile),
		.cpu_ns = firing->cpu_ns,
		.signal = firing->signal,
		.is_out_of_memory = firing->is_oom_victim,
	};

	vec_push(&profile->suppressed_firings, listed);
}

void triggers_export_suppressed(struct triggers *triggers, struct profile *profile)
{
	if (!triggers)
		return;
	vec_for_each(firing, &triggers->suppressed) {
		list_suppressed(triggers, *firing, profile);
		release(*firing);
	}
	vec_for_each(firing, &triggers->held) {
		if ((*firing)->was_saved)
			list_suppressed(triggers, *firing, profile);
	}
	if (triggers->unlisted_cnt)
		profile_add_remark(profile, &profile->notes,
				   "Only the first 10,000 suppressed firings of an interval are "
				   "listed. The agent's log counts them all.");
	triggers->suppressed.count = triggers->unlisted_cnt = 0;
}

void firings_free_census(struct firing *firing)
{
	if (firing->census)
		census_free(firing->census);
	free(firing->census);
}

void firings_free(struct triggers *triggers)
{
	vec_for_each(firing, &triggers->held) {
		request_release((*firing)->request);
		firings_free_census(*firing);
		free(*firing);
	}
	vec_for_each(firing, &triggers->suppressed)
		free(*firing);
	free(triggers->cooldowns.items);
	free(triggers->held.items);
	free(triggers->suppressed.items);
}
