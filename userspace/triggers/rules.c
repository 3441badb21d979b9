#include "triggers/rules.h"

#include "util/duration.h"
#include "util/size.h"

#include <ctype.h>
#include <stdio.h>

#define LIMIT_MIN_NS (10 * NS_PER_MS)
#define CPU_WINDOW_MIN_NS NS_PER_S
#define LIMIT_MAX_NS (3600 * NS_PER_S)
#define CPU_PERCENT_MAX 100000

static const char *const examples[INCIDENT_KIND_CNT] = {
	[INCIDENT_STALL] = "stall>200ms",	[INCIDENT_GC] = "gc>100ms",
	[INCIDENT_GIL_WAIT] = "gil_wait>100ms", [INCIDENT_WAIT] = "wait>500ms",
	[INCIDENT_CPU] = "cpu>90%:10s",		[INCIDENT_CRASH] = "crash",
	[INCIDENT_REQUEST] = "request>1s",	[INCIDENT_RSS] = "rss>2G",
};

static bool fail_like(const struct trigger *trigger, const char *wanted, struct failure *failure)
{
	return fail(failure, "%s, as in '%s'", wanted, examples[trigger->kind]);
}

/* A bare number is seconds elsewhere, but stall>200 hardly means that. */
static bool read_limit(struct trigger *trigger, const char *text, uint64_t min_ns,
		       struct failure *failure)
{
	if (!duration_parse_or_zero(text, &trigger->limit_ns) ||
	    !isalpha((unsigned char)text[strlen(text) - 1]))
		return fail_like(trigger, "a time with its unit", failure);
	if (trigger->limit_ns < min_ns || trigger->limit_ns > LIMIT_MAX_NS)
		return fail(failure, "a time from %s to 1 h, as in '%s'",
			    duration_format(min_ns).text, examples[trigger->kind]);
	return true;
}

static bool read_cpu_rule(struct trigger *trigger, const char *text, struct failure *failure)
{
	char *end;
	unsigned long percent = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || strncmp(end, "%:", 2) != 0 || !percent ||
	    percent > CPU_PERCENT_MAX)
		return fail_like(trigger, "a whole percentage of one core and a time", failure);
	trigger->cpu_percent = percent;
	return read_limit(trigger, end + 2, CPU_WINDOW_MIN_NS, failure);
}

static bool read_rss_rule(struct trigger *trigger, const char *text, struct failure *failure)
{
	char *end;
	unsigned long percent = strtoul(text, &end, 10);

	if (isdigit((unsigned char)*text) && !strcmp(end, "%") && percent && percent < 100)
		trigger->limit_percent = percent;
	else if (!size_parse(text, &trigger->limit_bytes) ||
		 !isalpha((unsigned char)text[strlen(text) - 1]))
		return fail(failure,
			    "a size with its unit, or 1 to 99 percent of the cgroup's limit, as in "
			    "'%s' or 'rss>90%%'",
			    examples[INCIDENT_RSS]);
	return true;
}

static bool read_rule(struct trigger *trigger, struct failure *failure)
{
	size_t name_sz = strspn(trigger->text, "abcdefghijklmnopqrstuvwxyz_");
	const char *rest = trigger->text + name_sz;

	while (trigger->kind < INCIDENT_KIND_CNT &&
	       (strlen(incident_kind_names[trigger->kind]) != name_sz ||
		memcmp(incident_kind_names[trigger->kind], trigger->text, name_sz) != 0))
		trigger->kind++;
	if (trigger->kind == INCIDENT_KIND_CNT)
		return fail(failure,
			    "a rule such as '%s', '%s', '%s', '%s', '%s', '%s', '%s' or '%s'",
			    examples[0], examples[1], examples[2], examples[3],
			    examples[INCIDENT_REQUEST], examples[4], examples[INCIDENT_RSS],
			    examples[5]);
	if (trigger->kind == INCIDENT_CRASH)
		return !*rest || fail_like(trigger, "this rule with no limit", failure);
	if (!*rest)
		return fail_like(trigger, "a limit, in quotes that keep its > from the shell",
				 failure);
	if (*rest != '>')
		return fail_like(trigger, "a > before the limit", failure);
	if (trigger->kind == INCIDENT_RSS)
		return read_rss_rule(trigger, rest + 1, failure);
	return trigger->kind == INCIDENT_CPU ? read_cpu_rule(trigger, rest + 1, failure)
					     : read_limit(trigger, rest + 1, LIMIT_MIN_NS, failure);
}

bool trigger_list_add(struct trigger_list *list, const char *text, struct failure *failure)
{
	struct trigger trigger = { 0 };
	size_t size = 0;

	for (; *text; text++) {
		if (isspace((unsigned char)*text))
			continue;
		if (size == sizeof(trigger.text) - 1)
			return fail(failure, "a short rule such as '%s'", examples[0]);
		trigger.text[size++] = *text;
	}
	if (!read_rule(&trigger, failure))
		return false;
	for (size_t i = 0; i < list->count; i++) {
		const struct trigger *known = &list->items[i];

		if (known->kind == trigger.kind && known->limit_ns == trigger.limit_ns &&
		    known->cpu_percent == trigger.cpu_percent &&
		    known->limit_bytes == trigger.limit_bytes &&
		    known->limit_percent == trigger.limit_percent)
			return true;
	}
	if (list->count == TRIGGERS_MAX)
		return fail(failure, "at most %d rules", TRIGGERS_MAX);
	list->items[list->count++] = trigger;
	return true;
}

uint64_t trigger_list_limit_ns(const struct trigger_list *list, enum incident_kind kind)
{
	uint64_t limit_ns = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i].kind == kind)
			limit_ns = min_u64(list->items[i].limit_ns, limit_ns ?: UINT64_MAX);
	}
	return limit_ns;
}

bool trigger_list_has(const struct trigger_list *list, enum incident_kind kind)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i].kind == kind)
			return true;
	}
	return false;
}
