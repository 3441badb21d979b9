/* A view's requests: each endpoint's count and percentiles, and the slowest. */
#pragma once

#include "analysis/view.h"

#define PERCENTILE_CNT 3

extern const uint32_t request_percentiles[PERCENTILE_CNT];

struct request_row {
	uint32_t endpoint; /* a string */
	uint64_t count;
	uint64_t time_ns;
	uint64_t percentile_ns[PERCENTILE_CNT]; /* by nearest rank, to within a bucket */
	uint64_t longest_ns;
};

typedef VEC(struct request_row) request_rows;

/* The caller frees both lists. The first has the most time first. */
request_rows request_rows_sum(const struct profile *profile, const struct view *view);
incident_list request_list_slowest(const struct profile *profile, const struct view *view,
				   size_t count);
