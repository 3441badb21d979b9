#include "analysis/near_misses.h"

#include "analysis/pattern.h"

#include <string.h>

#define NEAR_MISSES_MAX 4
/* A near miss has at most one wrong byte in this many. */
#define NEAR_MISS_BYTES_PER_CHANGE 3

struct near_miss {
	size_t distance;
	size_t rank; /* among the functions */
};

static int nearest_first(const void *left, const void *right)
{
	const struct near_miss *a = left, *b = right;

	return compare_numbers(a->distance, b->distance) ?: compare_numbers(a->rank, b->rank);
}

void near_misses_append(const struct summary *summary, const char *pattern, struct failure *failure)
{
	VEC(struct near_miss) misses = { 0 };

	for (size_t i = 0; i < summary->functions.count; i++) {
		char *text = pattern_spell_function(summary->profile,
						    summary->functions.items[i].function);
		size_t distance = pattern_distance(pattern, text);

		if (distance * NEAR_MISS_BYTES_PER_CHANGE <= strlen(pattern))
			vec_push(&misses, (struct near_miss){ distance, i });
		free(text);
	}
	vec_sort(&misses, nearest_first);
	failure_set(failure, "%s %s", failure->text,
		    misses.count ? "Near misses:" : "'report --top 0' lists them all");
	for (size_t i = 0; i < misses.count && i < NEAR_MISSES_MAX; i++) {
		char *text = pattern_spell_function(
			summary->profile, summary->functions.items[misses.items[i].rank].function);

		failure_set(failure, "%s%s %.160s", failure->text, i ? "," : "", text);
		free(text);
	}
	failure_set(failure, "%s.", failure->text);
	free(misses.items);
}
