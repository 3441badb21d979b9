/* Fires the rules for requests that take too long, whether or not they have ended. */
#include "triggers/internal.h"

#define CHECKS_PER_LIMIT 10
#define CHECK_INTERVAL_MAX_NS (100 * NS_PER_MS)

static void judge(struct triggers *triggers, struct request *request, uint64_t now_ns)
{
	const struct trigger_list *rules = &triggers->options->triggers;
	struct followed_thread *thread = thread_by_id(triggers->table, request->thread_id);

	for (size_t i = 0; thread && !thread->process->has_left_scope && i < rules->count; i++) {
		const struct trigger *trigger = &rules->items[i];

		if (trigger->kind != INCIDENT_REQUEST || request->settled_triggers & 1U << i ||
		    request->start_ns + trigger->limit_ns > (request->end_ns ?: now_ns))
			continue;
		request->settled_triggers |= 1U << i;

		firings_add(triggers,
			    (struct firing){ trigger, thread->process, thread, request->start_ns,
					     request->end_ns, .seen_open_ns = now_ns,
					     .request = request_retain(request) });
	}
}

uint64_t request_watch_check(struct triggers *triggers)
{
	uint64_t limit_ns = trigger_list_limit_ns(&triggers->options->triggers, INCIDENT_REQUEST);
	uint64_t now_ns = monotonic_ns();

	if (!limit_ns)
		return NEVER_NS;

	const request_list *overdue = requests_list_overdue(triggers->requests);

	vec_for_each(request, overdue)
		judge(triggers, *request, now_ns);
	vec_for_each(held, &triggers->held) {
		if (!(*held)->request)
			continue;
		(*held)->end_ns = (*held)->request->end_ns;
		(*held)->seen_open_ns = now_ns;
	}
	return now_ns + min_u64(limit_ns / CHECKS_PER_LIMIT, CHECK_INTERVAL_MAX_NS);
}
