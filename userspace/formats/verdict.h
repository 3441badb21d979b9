/* An incident in words, for the text report and the viewer alike. All its text is printable. */
#pragma once

#include "analysis/memory_trend.h"

struct verdict_fact {
	const char *label;
	char *text;
	text_list frames; /* innermost first, if it is about a stack */
};

struct verdict {
	char *headline;
	VEC(struct verdict_fact) facts;
	const uint8_t *owners;
};

/* With `owners`, from application_find_owners(), stacks leave out most frames of libraries. */
struct verdict verdict_spell(const struct profile *profile, const struct incident *incident,
			     const uint8_t *owners);
void verdict_free(struct verdict *verdict);
/* Of a crash, for the caller to free. */
char *verdict_spell_death(const struct incident *incident);

/* The part of an incident that the profile has, from the profile's start. It may be empty. */
struct incident_range {
	uint64_t from_ns;
	uint64_t to_ns;
};

struct incident_range verdict_range(const struct profile *profile, const struct incident *incident);
/* Up to the incident's end. */
memory_trends verdict_memory_trends(const struct profile *profile, const struct incident *incident);
/* Whether this one of the profile's heap_types is of that incident's census. */
bool verdict_has_heap_type(const struct profile *profile, const struct incident *incident,
			   const struct memory_event *type);
