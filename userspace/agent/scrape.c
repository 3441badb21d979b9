#include "agent/scrape.h"

#include "agent/push_series.h"
#include "analysis/scaling.h"
#include "formats/pprof.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static struct server_part make_part(const struct push_series_set *set,
				    const struct push_series *series, struct server_label *labels)
{
	/* A program that isn't Python has only CPU time. */
	enum server_measure measure = series->stacks[SERVER_WALL].count ? SERVER_WALL : SERVER_CPU;
	struct server_part part = { measure, .labels = labels,
				    .label_cnt = push_series_list_labels(set, series, labels),
				    .stacks = series->stacks[measure].entries,
				    .stack_cnt = series->stacks[measure].count };

	/* A scraper gives its target a service_name, which would replace this one. */
	for (size_t i = 0; i < part.label_cnt; i++) {
		if (!strcmp(labels[i].name, "service_name"))
			labels[i].name = LABEL_SERVICE;
	}
	return part;
}

void scrape_write(FILE *out, struct profile *profile)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, HOST_NAME_MAX);
	scaling_apply_to_all(profile);

	struct push_series_set set = push_series_sort(profile, host, PUSH_PYROSCOPE);
	struct server_part *parts = alloc_zeroed(set.series.count, sizeof(*parts));
	struct server_label(*labels)[PUSH_MAX_LABELS] =
		alloc_zeroed(set.series.count, sizeof(*labels));

	for (uint32_t i = 0; i < set.series.count; i++)
		parts[i] = make_part(&set, table_at(&set.series, i), labels[i]);
	pprof_write_parts(out, profile, parts, set.series.count);
	free(labels);
	free(parts);
	push_series_free(&set);
}
