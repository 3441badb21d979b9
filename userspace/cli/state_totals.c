/*
 * Scaling each window would give other figures than a report of the whole capture does. So each
 * thread's raw rows are added up, without their stacks, until a window lacks that thread. Then its
 * large accounts are scaled, and its small ones join the pools, which are scaled at the very end.
 */
#include "cli/state_totals.h"

#include "analysis/scaling.h"

struct state_totals {
	struct profile *live;  /* the threads of the latest window, and all losses and notes */
	struct profile *ended; /* only its samples, as of a thread 0 whose accounts are the pools */
	size_t ended_thread_cnt;
};

struct state_totals *state_totals_new(void)
{
	struct state_totals *totals = alloc_zeroed(1, sizeof(*totals));

	totals->live = profile_new();
	totals->ended = profile_new();
	return totals;
}

static void add_ended(struct state_totals *totals, struct sample sample)
{
	sample.key.thread = 0;
	profile_add_sample(totals->ended, &sample);
}

static void retire_threads(struct state_totals *totals, const bool *have_ended)
{
	struct profile *live = totals->live;
	struct profile *scaled = scaling_copy(live, &(struct view){ 0 });
	bool *are_kept = alloc_zeroed(live->threads.count, sizeof(*are_kept));

	table_for_each(const struct sample, sample, &scaled->samples) {
		if (have_ended[sample->key.thread] && !sample->key.account)
			add_ended(totals, *sample);
	}
	table_for_each(const struct sample, raw, &live->samples) {
		struct pooled_key key = { raw->key.thread, raw->key.state, raw->key.account };

		if (have_ended[raw->key.thread] && table_find(&scaled->pooled, &key))
			add_ended(totals, *raw);
	}
	for (uint32_t i = 0; i < live->threads.count; i++) {
		are_kept[i] = !have_ended[i];
		totals->ended_thread_cnt += have_ended[i];
	}
	profile_keep_threads(live, are_kept);
	profile_free(scaled);
	free(are_kept);
}

/* A program that isn't Python is only in the windows in which it ran, so it may come back. */
static bool has_ended(const struct profile *live, uint32_t index, const struct profile *window)
{
	struct thread_key key = profile_thread(live, index)->key;
	const struct process *own = profile_process(live, key.process);
	const struct process *process = table_find(&window->processes, &own->key);

	if (profile_is_other_program(live, own))
		return false;
	if (!process)
		return true;
	key.process = process - profile_process(window, 0);
	return !table_find(&window->threads, &key);
}

void state_totals_add(struct state_totals *totals, const struct profile *window)
{
	struct profile stackless = *window; /* it borrows the window's other tables */
	bool *have_ended = alloc_zeroed(totals->live->threads.count, sizeof(*have_ended));

	for (uint32_t i = 0; i < totals->live->threads.count; i++)
		have_ended[i] = has_ended(totals->live, i, window);
	retire_threads(totals, have_ended);
	free(have_ended);
	stackless.samples = stackless.task_samples = TABLE_OF(struct sample);
	stackless.allocations = TABLE_OF(struct sample);
	stackless.has_tasks = false;
	stackless.request_buckets = TABLE_OF(struct request_bucket);
	stackless.timeline.count = stackless.slow_requests.count = 0;
	stackless.memory_readings.count = 0;
	table_for_each(const struct sample, source, &window->samples) {
		struct sample sample = *source;

		sample.key.node = ROOT_NODE;
		sample.key.labels = (struct sample_labels){ 0 };
		profile_add_sample(&stackless, &sample);
	}
	profile_append(totals->live, &stackless);
	table_clear(&stackless.samples);
}

struct profile *state_totals_finish(struct state_totals *totals, size_t *out_thread_cnt)
{
	struct profile *profile = totals->live;
	bool *have_ended = alloc_zeroed(profile->threads.count, sizeof(*have_ended));

	for (uint32_t i = 0; i < profile->threads.count; i++)
		have_ended[i] = true;
	retire_threads(totals, have_ended);
	free(have_ended);
	profile->is_filtered_by_thread = false;
	table_intern(&profile->processes, &(struct process_key){ 0 });
	table_intern(&profile->threads, &(struct thread_key){ 0 });
	table_for_each(const struct sample, source, &totals->ended->samples) {
		struct sample sample = *source;

		sample.key.node = profile_add_named_node(profile, ROOT_NODE, FRAME_NAME_UNKNOWN);
		profile_add_sample(profile, &sample);
	}
	/* With only one thread, each account has a factor of its own, pooled or not. */
	scaling_apply_to_all(profile);
	*out_thread_cnt = totals->ended_thread_cnt;
	profile_free(totals->ended);
	free(totals);
	return profile;
}
