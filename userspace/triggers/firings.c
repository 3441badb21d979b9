/* Holds and announces a firing, unless its rule is cooling down or has too many open. */
#include "triggers/internal.h"

/* By service, since the processes of a crash loop or a worker pool are one storm. */
static bool start_cooldown(struct triggers *triggers, size_t trigger, const struct firing *firing)
{
	const char *service =
		firing->process->labels.values[FOUND_SERVICE] ?: firing->process->command ?: "";
	bool is_cooling = false;
	size_t kept_cnt = 0;

	vec_for_each(cooldown, &triggers->cooldowns) {
		if (cooldown->until_ns <= firing->fired_ns) {
			free(cooldown->service);
			continue;
		}
		is_cooling |= cooldown->trigger == trigger && cooldown->signal == firing->signal &&
			      !strcmp(cooldown->service, service);
		triggers->cooldowns.items[kept_cnt++] = *cooldown;
	}
	triggers->cooldowns.count = kept_cnt;
	if (!is_cooling)
		vec_push(&triggers->cooldowns,
			 (struct cooldown){ trigger, firing->signal, alloc_string(service),
					    firing->fired_ns + triggers->options->cooldown_ns });
	return !is_cooling;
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

struct firing *firings_add(struct triggers *triggers, struct firing firing)
{
	size_t trigger = firing.trigger - triggers->options->triggers.items;
	size_t alike_cnt = 0;

	firing.fired_ns = monotonic_ns();
	for (size_t i = 0; i < triggers->held_cnt; i++)
		alike_cnt += triggers->held[i].trigger == firing.trigger;
	if (alike_cnt == HELD_MAX || !start_cooldown(triggers, trigger, &firing)) {
		triggers->counts[trigger].suppressed_cnt++;
		return NULL;
	}
	triggers->counts[trigger].fired_cnt++;
	firing.process->pin_cnt++;
	triggers->held[triggers->held_cnt] = firing;
	if (triggers->on_firing)
		announce(triggers, &firing);
	return &triggers->held[triggers->held_cnt++];
}
