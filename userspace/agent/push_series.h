/* Sorts a profile's time into Pyroscope's series, one for each set of labels. */
#pragma once

#include "formats/pprof.h"

/* The server allows 30, and these leave room for those of the request and its own. */
#define PUSH_MAX_LABELS 24
/* Each is up to 11 on the server, by clock and state, and a tenant may have 5,000. */
#define PUSH_MAX_SERIES 250
/* Over all series. Each takes as many on the server as it has states. */
#define PUSH_MAX_ENDPOINTS 100
#define PUSH_SERVICE_MERGED "other-services"

struct push_series {
	/* Strings of the set's own pool. Unused ones are 0, and come last. */
	struct push_labels {
		struct push_label {
			uint32_t name;
			uint32_t value;
		} items[PUSH_MAX_LABELS];
	} key;
	struct table stacks[PPROF_PART_KIND_CNT]; /* of struct pprof_stack */
};

struct push_series_set {
	struct string_pool strings;
	struct table series;
	bool has_cut_labels;
	uint32_t merged_cnt; /* series beyond the most that one profile may have */
};

struct push_series_set push_series_sort(const struct profile *profile, const char *host);
void push_series_free(struct push_series_set *set);
