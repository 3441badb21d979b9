#include "formats/import_sums.h"

#include "analysis/reshape.h"
#include "formats/import.h"
#include "profile/losses.h"
#include "util/split.h"

/* No import has these, so no export of one can bring them back. */
#define RECORDED_ONLY_STATES                                                                       \
	(1U << STATE_GIL_WAIT | 1U << STATE_LOCK_WAIT | 1U << STATE_SLEEP | 1U << STATE_RUNQUEUE | \
	 1U << STATE_PARKED | 1U << STATE_AWAITING)

struct survey {
	uint32_t dialects; /* a bit for each */
	uint32_t states;
	bool has_selector;
	bool is_own;
};

static struct survey survey_stacks(const struct import_sums *sums)
{
	struct survey survey = { 0 };

	table_for_each(const struct imported_stack, stack, &sums->stacks.stacks) {
		survey.dialects |= 1U << stack->dialect;
		survey.states |= 1U << stack->state;
		survey.has_selector |= stack->selector_state == STATE_IDLE;
	}
	/* py-spy's sample with no frames looks like anyone's. */
	survey.dialects &= ~(1U << DIALECT_PLAIN);
	survey.is_own = (survey.dialects == 1U << DIALECT_SAMPLER &&
			 survey.states & RECORDED_ONLY_STATES) ||
			(sums->source && sums->clocks == CLOCKS_BOTH);
	return survey;
}

static const char *name_source(const struct survey *survey)
{
	if (survey->is_own)
		return "pitviper's collapsed stacks";
	if (survey->dialects == 1U << DIALECT_AUSTIN)
		return "Austin's collapsed stacks";
	return survey->dialects == 1U << DIALECT_PY_SPY ? "py-spy's collapsed stacks"
							: "collapsed stacks";
}

static void add_note(struct profile *profile, const char *note)
{
	profile_add_remark(profile, &profile->notes, note);
}

static void add_remarks(struct profile *profile, const struct import_sums *sums,
			const struct survey *survey)
{
	if (survey->is_own) {
		add_note(profile, "An export keeps no sample counts, estimates or losses. The "
				  "capture that it came from has them.");
		return;
	}
	if (profile->has_scaled_counts)
		add_note(profile, "The file's counts have fractions, so all of them are shown "
				  "multiplied by 1,000.");
	for (int state = STATE_CPU; state <= STATE_IDLE; state++)
		profile_add_remark(profile, &profile->estimated, state_names[state].key);
	if (!profile_knows_cpu_time(profile))
		add_note(profile,
			 "These stacks don't say whether a thread was on a CPU. Outside GC "
			 "and the selector, any waits that were sampled are in the state cpu.");
	if (survey->dialects == 1U << DIALECT_PY_SPY && !survey->has_selector)
		add_note(profile,
			 "No stack waits in a selector. Without --idle, py-spy leaves out the "
			 "threads that it finds waiting.");
	if (!(survey->states >> STATE_GC & 1))
		add_note(profile, "No stack is marked as GC, so any collection is in the time of "
				  "the function that triggered it.");
	else if (sums->is_austin && profile->threads.count > 1)
		add_note(profile,
			 "Austin marks every thread as GC while any one collects, so GC is "
			 "too high. Choose the thread that collects with --thread.");
}

static void add_sample(struct profile *profile, const struct imported_stack *stack,
		       enum thread_state state, uint64_t time_ns, uint64_t sample_cnt)
{
	struct sample sample = {
		.key = { stack->thread, stack->node, state,
			 state == STATE_GC ? GC_GENERATION_UNKNOWN : 0 },
		.time_ns = time_ns,
		.sample_cnt = sample_cnt,
	};

	if (time_ns)
		profile_add_sample(profile, &sample);
}

static void add_stack(struct profile *profile, const struct imported_stack *stack, uint64_t time_ns,
		      uint64_t sample_cnt)
{
	/* Where the file tells CPU time apart, a selector's is not idle. */
	enum thread_state state = stack->state == STATE_CPU && !profile_knows_cpu_time(profile)
					  ? stack->selector_state
					  : stack->state;
	struct split times = { max_u64(stack->value, 1) }, counts = times;
	uint64_t off_cpu_ns = split_take(&times, time_ns, stack->off_cpu_value);
	uint64_t off_cpu_cnt = split_take(&counts, sample_cnt, stack->off_cpu_value);

	add_sample(profile, stack, state, time_ns - off_cpu_ns, sample_cnt - off_cpu_cnt);
	add_sample(profile, stack,
		   stack->selector_state == STATE_CPU ? STATE_OTHER : stack->selector_state,
		   off_cpu_ns, off_cpu_cnt);
	if (stack->is_invalid)
		profile_add_loss(profile, LOST_INCONSISTENT_FRAMES, sample_cnt);
}

/* Only an export on the task clock has <awaiting>, and it has nothing of the threads' time. */
static void make_task_samples(struct profile *profile)
{
	reshape_imported_tasks(profile);
	table_for_each(const struct sample, sample, &profile->samples)
		profile_add_task_sample(profile, sample);
	table_clear(&profile->samples);
	profile->has_tasks = true;
}

bool import_sums_add(struct import_sums *sums, struct imported_stack *stack, uint64_t value)
{
	if (value > PROFILE_MAX_SUM - sums->total)
		return false;
	sums->total += value;
	stack->value += value;
	return true;
}

bool import_sums_settle(const struct import_sums *sums, uint32_t rate_hz)
{
	struct profile *profile = sums->stacks.profile;
	struct survey survey = survey_stacks(sums);
	bool has_times = sums->is_in_ns || sums->is_austin || survey.is_own ||
			 rate_hz == IMPORT_RATE_OF_MICROSECONDS;
	uint64_t values_per_s = sums->is_in_ns ? NS_PER_S : has_times ? NS_PER_S / NS_PER_US : rate_hz ?: NS_PER_S;
	uint64_t scale =
		sums->is_in_thousandths && (has_times || rate_hz) ? IMPORT_FRACTION_SCALE : 1;
	unsigned __int128 total_ns =
		(unsigned __int128)sums->total * NS_PER_S / values_per_s / scale;
	struct split times = { sums->total };

	if (total_ns > PROFILE_MAX_SUM || sums->duration_us > PROFILE_MAX_SUM / NS_PER_US)
		return false;
	profile->kind = PROFILE_IMPORTED;
	profile->source = profile_intern(profile, sums->source ?: name_source(&survey));
	profile->counts_samples = !has_times && !rate_hz;
	profile->has_scaled_counts = profile->counts_samples && sums->is_in_thousandths;
	profile->clocks = survey.is_own ? CLOCKS_BOTH : CLOCKS_UNSTATED;
	profile->sample_hz = has_times ? 0 : rate_hz;
	if (sums->is_austin || (sums->source && has_times)) {
		profile->clocks = survey.is_own ? CLOCKS_BOTH : sums->clocks;
		profile->duration_ns = sums->duration_us * NS_PER_US;
		profile->sample_hz =
			sums->interval_us ? NS_PER_S / NS_PER_US / sums->interval_us : 0;
	}
	profile->window_cnt = 1;
	table_for_each(const struct imported_stack, stack, &sums->stacks.stacks)
		add_stack(profile, stack, split_take(&times, (uint64_t)total_ns, stack->value),
			  has_times
				  ? stack->sample_cnt
				  : stack->value /
					    (sums->is_in_thousandths ? IMPORT_FRACTION_SCALE : 1));
	if (survey.states >> STATE_AWAITING & 1)
		make_task_samples(profile);
	add_remarks(profile, sums, &survey);
	return true;
}
