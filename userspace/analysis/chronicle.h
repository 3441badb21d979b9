/* What happened when: a row for each capture and for each incident, gathered a capture at a time.
 */
#pragma once

#include "analysis/labels.h"
#include "analysis/view.h"

#define CHRONICLE_MEMORY STATE_CNT
#define CHRONICLE_BUSY (STATE_CNT + 1)

/* How far one service is from what is usual for it, in a busy state or one of those two. */
struct deviation {
	uint32_t service;
	uint32_t figure;
	uint64_t amount; /* of nanoseconds or bytes */
	uint64_t usual_amount;
	double size; /* for ranking */
};

struct chronicle_interval {
	struct period period;
	uint64_t state_ns[SAMPLE_STATE_CNT];
	uint64_t busy_ns;
	uint64_t resident_bytes; /* at its end */
	uint32_t leading_service;
	uint64_t leading_busy_ns;
	uint32_t incident_cnt;
	uint32_t suppressed_cnt;
	VEC(struct deviation) deviations; /* each service's largest, the largest first */
};

struct chronicle_incident {
	struct incident incident; /* its indexes mean nothing here */
	bool is_suppressed;
	bool is_manual; /* somebody asked for it, so it has only a time and a length */
	uint64_t pid;
	uint32_t tid;
	uint32_t service;
	uint32_t rule;
	uint32_t peer;
	uint32_t place; /* the innermost frame of the application, or else of all */
	uint32_t path;
};

/* Texts are indexes into `texts`. */
struct chronicle {
	const struct view *view;
	const label_conditions *conditions;
	struct period range; /* of the incidents */
	struct string_pool texts;
	VEC(struct chronicle_interval) intervals;
	VEC(struct chronicle_incident) incidents;
	struct table series;
	bool has_match; /* the filters have left something */
};

void chronicle_init(struct chronicle *chronicle, const struct view *view,
		    const label_conditions *conditions, struct period range);
/* It scales the profile. */
void chronicle_add_interval(struct chronicle *chronicle, struct profile *profile);
void chronicle_add_incidents(struct chronicle *chronicle, const struct profile *profile,
			     const char *path, bool is_incident_file);
/* The earliest start of the firings so far, or of the range. An incident's file may be that old. */
uint64_t chronicle_earliest_unix_ns(const struct chronicle *chronicle);
/* Finds the deviations, and sorts both lists by time. */
void chronicle_finish(struct chronicle *chronicle);
void chronicle_free(struct chronicle *chronicle);

static inline const char *chronicle_text(const struct chronicle *chronicle, uint32_t index)
{
	return string_pool_at(&chronicle->texts, index);
}
