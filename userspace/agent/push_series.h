/* Sorts a profile's time into a server's series, one for each set of labels. */
#pragma once

#include "agent/push_format.h"
#include "formats/server_profile.h"

/* The server allows 30, and these leave room for those of the request and its own. */
#define PUSH_MAX_LABELS 24
/* Each makes up to four requests, and PUSH_MAX_OPEN_REQUESTS must carry them in an interval. */
#define PUSH_MAX_SERIES 400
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
	struct table stacks[SERVER_MEASURE_CNT]; /* of struct server_stack */
};

struct push_series_set {
	enum push_format format;
	struct string_pool strings;
	struct table series;
	uint32_t *series_of_process;
	bool has_cut_labels;
	uint32_t merged_cnt; /* series beyond the most that one profile may have */
};

struct push_series_set push_series_sort(const struct profile *profile, const char *host,
					enum push_format format);
void push_series_free(struct push_series_set *set);
/* Returns how many it has. The texts are the set's. */
size_t push_series_list_labels(const struct push_series_set *set, const struct push_series *series,
			       struct server_label out[PUSH_MAX_LABELS]);
