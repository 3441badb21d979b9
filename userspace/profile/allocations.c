#include "profile/allocations.h"

#include "portable.h"

enum side {
	OLD,
	NEW,
	SIDE_CNT
};

struct contest {
	uint64_t peak_bytes[SIDE_CNT];
	enum side live_side;
};

static struct contest *contest_of(struct contest *contests, const struct profile *profile,
				  const struct sample *row)
{
	return &contests[profile_thread(profile, row->key.thread)->key.process];
}

static void find_latest(struct profile *into, const struct profile *from, struct contest *contests)
{
	table_for_each(const struct process, source, &from->processes) {
		struct process *process = table_find(&into->processes, &source->key);
		uint64_t at_unix_ns =
			source->live_at_unix_ns ?: from->start_unix_ns + from->duration_ns;

		if (process && at_unix_ns >= process->live_at_unix_ns) {
			process->live_at_unix_ns = at_unix_ns;
			contests[process - profile_process(into, 0)].live_side = NEW;
		}
	}
}

void allocations_join(struct profile *into, const struct profile *from, const struct table *rows)
{
	struct contest *contests = alloc_zeroed(into->processes.count, sizeof(*contests));
	struct table old = into->allocations;
	const struct table *sides[SIDE_CNT] = { &old, rows };

	/* A profile that was never joined has no time for its processes, and its own end stands for
	 * it. */
	table_for_each(const struct sample, row, &old) {
		struct process *process = table_at(
			&into->processes, profile_thread(into, row->key.thread)->key.process);

		process->live_at_unix_ns =
			process->live_at_unix_ns ?: into->start_unix_ns + into->duration_ns;
	}
	find_latest(into, from, contests);
	for (enum side side = 0; side < SIDE_CNT; side++) {
		table_for_each(const struct sample, row, sides[side])
			contest_of(contests, into, row)->peak_bytes[side] +=
				row->bytes[MEMORY_PEAK];
	}
	into->allocations = TABLE_OF(struct sample);
	for (enum side side = 0; side < SIDE_CNT; side++) {
		table_for_each(const struct sample, source, sides[side]) {
			const struct contest *contest = contest_of(contests, into, source);
			struct sample row = *source;

			row.bytes[MEMORY_LIVE] *= side == contest->live_side;
			row.bytes[MEMORY_PEAK] *=
				side ==
				(contest->peak_bytes[NEW] > contest->peak_bytes[OLD] ? NEW : OLD);
			if (row.bytes[MEMORY_LIVE] || row.bytes[MEMORY_PEAK] ||
			    row.bytes[MEMORY_ALLOCATED])
				profile_add_allocations(into, &row);
		}
	}
	table_clear(&old);
	free(contests);
}
