/* How a process's resident memory went, from its readings. */
#pragma once

#include "profile/profile.h"

struct memory_trend {
	uint32_t process;
	memory_event_list readings; /* in order of time; never empty */
	uint64_t peak_bytes;
	bool grows_steadily;
};

typedef VEC(struct memory_trend) memory_trends;

/* One for each process that has a reading by that time, the highest peak first. */
memory_trends memory_trends_find(const struct profile *profile, uint64_t until_unix_ns);
void memory_trends_free(memory_trends *trends);
/* NULL if it has none. */
const struct memory_trend *memory_trend_of(const memory_trends *trends, uint32_t process);

static inline const struct memory_event *trend_first(const struct memory_trend *trend)
{
	return trend->readings.items;
}

static inline const struct memory_event *trend_last(const struct memory_trend *trend)
{
	return &trend->readings.items[trend->readings.count - 1];
}

static inline uint64_t trend_span_ns(const struct memory_trend *trend)
{
	return trend_last(trend)->at_unix_ns - trend_first(trend)->at_unix_ns;
}

static inline int64_t trend_change_bytes(const struct memory_trend *trend)
{
	return (int64_t)(reading_resident_bytes(trend_last(trend)) -
			 reading_resident_bytes(trend_first(trend)));
}

/* Which of so many equal parts of its time a reading is in. */
static inline size_t trend_part_of(const struct memory_trend *trend,
				   const struct memory_event *reading, size_t part_cnt)
{
	return (reading->at_unix_ns - trend_first(trend)->at_unix_ns) /
	       (trend_span_ns(trend) / part_cnt + 1);
}
