/*
 * Each account of a thread has a measured time, and samples whose weights estimate it. Scaling the
 * weights to that time takes out most of their noise, but is fair only where they are many. A
 * thread that ran for a tenth of a period has no sample nine times in ten, and the tenth time its
 * sample must stand for all ten. So small accounts are pooled, over all the threads in view, and
 * their samples share one factor. No sample ever moves to another thread.
 *
 * What counts as small depends on the measured time, and not on the luck of the samples.
 *
 * No sample can fall just after the interrupt that wakes a thread. So where a thread wakes often,
 * the CPU time that its samples lack is its wake-ups', and must not swell its steady work.
 *
 * viewer/scaling.js does the same in the browser.
 */
#include "analysis/scaling.h"

#include "portable.h"
#include "util/split.h"

/* Of all CPU time. Less than this with no stack is not worth a note. */
#define UNSAMPLED_NOTE                                                                             \
	"CPU time that no sample fell into is under <unknown>, and missing from its functions. "
#define UNSAMPLED_NOTE_PERCENT 5

struct stratum {
	struct stratum_key {
		uint32_t thread;
		uint32_t account;
	} key;
	uint64_t time_ns;
	struct split split;
};

struct scaling {
	struct profile *profile;
	const struct view *view;
	uint64_t period_ns;
	struct table accounts;
	struct stratum pools[2][ACCOUNT_CNT]; /* by whether the thread is in view */
	uint64_t unsampled_ns;
};

static struct stratum *account_of(struct scaling *scaling, const struct sample *sample)
{
	return table_upsert(&scaling->accounts,
			    &(struct stratum_key){ sample->key.thread, sample->key.account });
}

/* A thread's wake-ups and the rest of its CPU time are scaled together. */
static struct stratum *partner_of(struct scaling *scaling, const struct stratum *account)
{
	struct stratum_key key = { account->key.thread, account->key.account == ACCOUNT_CPU
								? ACCOUNT_WAKING
								: ACCOUNT_CPU };

	return account->key.account <= ACCOUNT_WAKING ? table_find(&scaling->accounts, &key) : NULL;
}

/* NULL if the account is large enough to stand alone. */
static struct stratum *pool_of(struct scaling *scaling, const struct stratum *account)
{
	const struct stratum *partner = partner_of(scaling, account);

	if (account->time_ns + (partner ? partner->time_ns : 0) >=
	    OWN_FACTOR_MIN_PERIODS * scaling->period_ns)
		return NULL;
	return &scaling->pools[view_has_thread(scaling->view, scaling->profile,
					       account->key.thread)][account->key.account];
}

static void settle_wake_ups(struct stratum *running, struct stratum *waking)
{
	if (!waking || !running->split.weight_sum || !waking->split.weight_sum)
		return;

	uint64_t both_ns = running->time_ns + waking->time_ns;

	waking->time_ns = min_u64(excess_u64(both_ns, running->split.weight_sum),
				  min_u64(waking->time_ns, both_ns / WAKE_UP_MAX_FACTOR + 1) *
					  WAKE_UP_MAX_FACTOR);
	running->time_ns = both_ns - waking->time_ns;
}

static void add_up(struct scaling *scaling, const struct table *samples)
{
	table_for_each(const struct sample, sample, samples) {
		if (sample->key.account) {
			struct stratum *account = account_of(scaling, sample);

			account->time_ns += sample->time_ns;
			account->split.weight_sum += sample->weight_ns;
		}
	}
	table_for_each(const struct stratum, account, &scaling->accounts) {
		struct stratum *pool = pool_of(scaling, account);

		if (pool) {
			pool->time_ns += account->time_ns;
			pool->split.weight_sum += account->split.weight_sum;
		}
	}
	table_for_each(struct stratum, account, &scaling->accounts) {
		if (account->key.account == ACCOUNT_CPU && !pool_of(scaling, account))
			settle_wake_ups(account, partner_of(scaling, account));
	}
	for (size_t i = 0; i < ARRAY_LEN(scaling->pools); i++)
		settle_wake_ups(&scaling->pools[i][ACCOUNT_CPU],
				&scaling->pools[i][ACCOUNT_WAKING]);
}

/* With no sample to take it, the time stays where the recorder put it. */
static uint64_t take_share(struct stratum *stratum, const struct sample *sample)
{
	return stratum->split.weight_sum
		       ? split_take(&stratum->split, stratum->time_ns, sample->weight_ns)
		       : sample->time_ns;
}

static void scale_row(struct scaling *scaling, const struct sample *source, bool are_plain,
		      void (*add)(struct profile *, const struct sample *))
{
	struct profile *profile = scaling->profile;
	struct stratum *account = account_of(scaling, source);
	struct stratum *pool = pool_of(scaling, account);
	uint64_t own_ns = take_share(account, source);
	struct sample sample = *source;

	sample.time_ns = pool ? take_share(pool, source) : own_ns;
	sample.weight_ns = sample.time_ns;
	sample.key.account = pool ? source->key.account : ACCOUNT_NONE;
	if (sample.time_ns || sample.sample_cnt)
		add(profile, &sample);
	if (pool && are_plain)
		profile_add_pooled(profile, &sample, own_ns);
	if (!(pool ?: account)->split.weight_sum && state_is_on_cpu(sample.key.state) &&
	    view_has_thread(scaling->view, profile, sample.key.thread))
		scaling->unsampled_ns += sample.time_ns;
}

/* Returns the CPU time in view that no sample stands for. */
static uint64_t scale(struct profile *profile, const struct view *view, struct table *samples,
		      void (*add)(struct profile *, const struct sample *))
{
	struct scaling scaling = { profile, view, profile_period_ns(profile),
				   TABLE_OF(struct stratum) };
	struct table raw = *samples;

	add_up(&scaling, &raw);
	*samples = TABLE_OF(struct sample);
	/* One state at a time, so that how its total is rounded doesn't depend on the rows' order.
	 */
	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		table_for_each(const struct sample, source, &raw) {
			if (source->key.state == state && source->key.account)
				scale_row(&scaling, source, samples == &profile->samples, add);
			else if (source->key.state == state)
				add(profile, source);
		}
	}
	table_clear(&raw);
	table_clear(&scaling.accounts);
	return scaling.unsampled_ns;
}

bool scaling_is_needed(const struct profile *profile)
{
	table_for_each(const struct sample, sample, &profile->samples) {
		if (sample->key.account)
			return true;
	}
	return false;
}

void scaling_apply(struct profile *profile, const struct view *view)
{
	bool needs_it = !profile->is_scaled && scaling_is_needed(profile);
	struct view on_cpu = { VIEW_CLOCK_CPU, .pid = view->pid, .thread = view->thread };

	if (!needs_it)
		return;
	profile->is_scaled = true;
	scale(profile, view, &profile->task_samples, profile_add_task_sample);

	uint64_t unsampled_ns = scale(profile, view, &profile->samples, profile_add_sample);

	if (unsampled_ns > profile_period_ns(profile) &&
	    unsampled_ns > view_sum_ns(&on_cpu, profile) / 100 * UNSAMPLED_NOTE_PERCENT)
		profile_add_remark(
			profile, &profile->notes,
			profile_is_from_agent(profile) ? UNSAMPLED_NOTE
				"Read a longer range, or start the agent with a higher -F."
						       : UNSAMPLED_NOTE
				"Record for longer, or with a higher -F.");
}

void scaling_apply_to_all(struct profile *profile)
{
	scaling_apply(profile, &(struct view){ 0 });
}

struct profile *scaling_copy(const struct profile *profile, const struct view *view)
{
	struct profile *copy = profile_new();

	profile_merge(copy, profile);
	scaling_apply(copy, view);
	return copy;
}
