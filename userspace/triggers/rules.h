/* The rules that say when something has gone wrong, as --trigger spells them. */
#pragma once

#include "profile/profile.h"
#include "util/failure.h"

#define TRIGGERS_MAX 16
#define TRIGGER_TEXT_MAX_BYTES 48

struct trigger {
	enum incident_kind kind;
	uint64_t limit_ns;	/* for INCIDENT_CPU, the time that the mean is taken over */
	uint32_t cpu_percent;	/* of one core */
	uint64_t limit_bytes;	/* for INCIDENT_RSS, unless it has the next */
	uint32_t limit_percent; /* of its cgroup's limit */
	char text[TRIGGER_TEXT_MAX_BYTES];
};

struct trigger_list {
	struct trigger items[TRIGGERS_MAX];
	size_t count;
};

/* The failure is what was wanted, with an example. A rule that the list has already is not added
 * again. */
bool trigger_list_add(struct trigger_list *list, const char *text, struct failure *failure);
/* The lowest among the rules of a kind, or 0 if there is none. */
uint64_t trigger_list_limit_ns(const struct trigger_list *list, enum incident_kind kind);
bool trigger_list_has(const struct trigger_list *list, enum incident_kind kind);
