#include "analysis/diff.h"

#include "analysis/application.h"
#include "analysis/fold.h"
#include "analysis/function_tree.h"
#include "analysis/reshape.h"
#include "analysis/summary.h"
#include "portable.h"
#include "util/duration.h"

#include <math.h>

#define NOISE_STANDARD_ERRORS 3
#define VARIANCE_MAX_US2 1e17

/* Variances add up as times do, so the same code sums both. */
enum amount {
	AMOUNT_TIME,
	AMOUNT_VARIANCE,
};

struct pass {
	struct diff *diff;
	const struct profile *profile;
	enum side side;
	enum amount amount;
};

static void add(const struct pass *pass, struct change *change, uint64_t value)
{
	(pass->amount == AMOUNT_TIME ? change->time_ns : change->variance_us2)[pass->side] += value;
}

/*
 * Poisson's, which errs on the high side, since each thread's total is measured. CPU time is never
 * finer than the sampling period, even where it is spread over threads that no sample fell into.
 */
static uint64_t variance_us2(const struct profile *profile, const struct sample *sample)
{
	uint64_t step_ns = sample->sample_cnt ? sample->time_ns / sample->sample_cnt : 0;

	if (profile->counts_bytes)
		return min_u64(sample->time_ns, VARIANCE_MAX_US2);
	/* As if each sample were a microsecond: see error_unit_ns(). */
	if (profile->counts_samples)
		return min_u64(sample->time_ns, VARIANCE_MAX_US2 / 1000) *
		       (profile->has_scaled_counts ? 1000 : 1);
	if (state_is_on_cpu(sample->key.state) || profile->kind == PROFILE_IMPORTED)
		step_ns = max_u64(step_ns, profile->sample_hz ? NS_PER_S / profile->sample_hz : 0);
	else if (step_ns >= LONG_WAIT_NS && sample->key.state != STATE_AWAITING)
		step_ns = 0;

	/* At a low rate a drawn wait weighs as much as a long one, and never more than a period. */
	double variance_ns2 =
		step_ns ? (double)sample->time_ns * (double)step_ns
			: (double)sample->weight_ns * (double)profile_period_ns(profile);

	return (uint64_t)fmin(variance_ns2 / NS_PER_US / NS_PER_US, VARIANCE_MAX_US2);
}

static double error_unit_ns(const struct profile *profile)
{
	return profile->counts_bytes	 ? sqrt(MEMORY_GAP_BYTES)
	       : profile->counts_samples ? 1
					 : NS_PER_US;
}

static struct profile *copy_with_variances(const struct profile *profile)
{
	struct profile *copy = profile_new();

	profile_merge(copy, profile);
	table_for_each(struct sample, sample, &copy->samples) {
		sample->time_ns = variance_us2(profile, sample);
		sample->spawned_ns = 0;
	}
	return copy;
}

static uint32_t spell(const struct pass *pass, uint32_t index)
{
	const struct function *function = profile_function(pass->profile, index);
	const char *file = profile_string(pass->profile, function->short_file);
	char *text = alloc_format("%s%s%s", file, *file ? ":" : "",
				  profile_string(pass->profile, function->key.name));
	uint32_t spelling = string_pool_intern(&pass->diff->strings, text);

	free(text);
	return spelling;
}

static uint32_t copy_string(const struct pass *pass, uint32_t string)
{
	return string_pool_intern(&pass->diff->strings, profile_string(pass->profile, string));
}

static void note_functions(const struct pass *pass)
{
	uint8_t *owners = application_find_owners(pass->profile, NULL);

	for (uint32_t i = 0; i < pass->profile->functions.count; i++) {
		const struct function *source = profile_function(pass->profile, i);
		uint32_t spelling = spell(pass, i);
		struct diff_function *known = table_upsert(&pass->diff->known_functions, &spelling);

		*known = (struct diff_function){ spelling,
						 copy_string(pass, source->key.name),
						 copy_string(pass, source->short_file),
						 copy_string(pass, source->key.file),
						 source->key.kind,
						 owners[i],
						 fold_is_plumbing(pass->profile, source) };
	}
	free(owners);
}

/*
 * A program that gets faster is idle and parked more, and the run queue tells of the machine's
 * load. So those count against a limit only if they are asked for by name.
 */
static uint32_t judged_states(const struct view *view)
{
	uint32_t states = 0;

	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (view_has_state(view, state) &&
		    (view->states || view->clock == VIEW_CLOCK_TASK ||
		     (state_is_busy(state) && state != STATE_RUNQUEUE)))
			states |= 1U << state;
	}
	return states;
}

static void add_judged_selves(const struct pass *pass)
{
	struct view judged = *pass->diff->view;

	judged.states = judged_states(&judged);

	struct summary *summary = summary_new(pass->profile, &judged);

	vec_for_each(row, &summary->functions) {
		uint32_t spelling = spell(pass, row->function);
		struct function_change *function = table_upsert(&pass->diff->functions, &spelling);

		add(pass, &function->judged_self, row->self.view_ns);
	}
	summary_free(summary);
}

static void add_functions(const struct pass *pass, const struct summary *summary)
{
	vec_for_each(row, &summary->functions) {
		const struct function *source = profile_function(pass->profile, row->function);
		uint32_t spelling = spell(pass, row->function);
		struct function_change *function = table_upsert(&pass->diff->functions, &spelling);

		function->name = copy_string(pass, source->key.name);
		function->short_file = copy_string(pass, source->short_file);
		function->is_named_frame = source->key.kind == FRAME_NAMED;
		add(pass, &function->self, row->self.view_ns);
		add(pass, &function->total, row->total.view_ns);
	}
}

static void add_branches(const struct pass *pass)
{
	struct diff *diff = pass->diff;
	struct function_tree *tree = function_tree_new(pass->profile, diff->view);
	uint32_t *joined = alloc_zeroed(tree->branches.count, sizeof(*joined));

	for (uint32_t i = 1; i < tree->branches.count; i++) {
		const struct branch *branch = function_tree_at(tree, i);

		if (!branch->nested.view_ns)
			continue;

		struct branch_change_key key = {
			joined[branch->key.parent],
			branch->key.function == NO_FUNCTION
				? string_pool_intern(&diff->strings,
						     state_names[branch->key.state].frame)
				: spell(pass, branch->key.function),
		};

		joined[i] = table_intern(&diff->branches, &key);
		add(pass, &((struct branch_change *)table_at(&diff->branches, joined[i]))->total,
		    branch->nested.view_ns);
	}
	free(joined);
	function_tree_free(tree);
}

/* States are measured, but for those that are estimates, or that a filter has taken stacks from. */
static void add_states(const struct pass *pass, const struct summary *summary)
{
	const struct profile *whole = pass->diff->profiles[pass->side];

	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		bool takes_all = pass->amount == AMOUNT_TIME ||
				 whole->filtered_states >> state & 1 ||
				 whole->kind == PROFILE_IMPORTED;
		/* An estimate of cpu is the measured sum less that of gc. */
		bool follows_gc =
			!takes_all && state == STATE_CPU && view_has_state(summary->view, STATE_GC);
		uint64_t value = summary->state_ns[follows_gc ? STATE_GC : state];

		if (!takes_all && !profile_is_estimated(whole, state_names[state].key))
			continue;
		add(pass, &pass->diff->states[state], value);
		if (takes_all || summary->view->states)
			add(pass, &pass->diff->total, value);
	}
}

/* Of all the clock's states, or a state that was next to nothing would make points tiny. */
static uint64_t sum_base_ns(const struct profile *profile, struct view view)
{
	view.states = 0;
	return view_sum_ns(&view, profile);
}

static void add_profile(const struct pass *pass)
{
	struct summary *summary = summary_new(pass->profile, pass->diff->view);

	add_states(pass, summary);
	add_functions(pass, summary);
	add_judged_selves(pass);
	add_branches(pass);
	summary_free(summary);
}

double diff_normalise(const struct diff *diff, double amount_ns, enum side side)
{
	uint64_t whole_ns = diff->divisor == DIVISOR_NONE    ? NS_PER_S
			    : diff->divisor == DIVISOR_TOTAL ? diff->base_ns[side]
							     : diff->profiles[side]->duration_ns;

	return whole_ns ? amount_ns / (double)whole_ns : 0;
}

/* Binomial, around both sides' pooled share, which a side with none or all can't mislead. */
static double share_error(const struct diff *diff, const struct change *change, enum side side)
{
	double share =
		((double)change->time_ns[SIDE_BEFORE] + (double)change->time_ns[SIDE_AFTER]) /
		((double)diff->base_ns[SIDE_BEFORE] + (double)diff->base_ns[SIDE_AFTER]);
	double unit_ns = error_unit_ns(diff->profiles[side]);
	double sample_ns = (double)diff->total.variance_us2[side] * unit_ns * unit_ns /
			   fmax((double)diff->total.time_ns[side], 1);

	return sqrt(share * (1 - share) * diff_normalise(diff, sample_ns, side));
}

static double rate_error(const struct diff *diff, const struct change *change, enum side side)
{
	return diff_normalise(diff,
			      sqrt((double)change->variance_us2[side]) *
				      error_unit_ns(diff->profiles[side]),
			      side);
}

double diff_point(const struct diff *diff)
{
	/* With nothing before, all that there is has grown by 100 points. */
	enum side base = diff->base_ns[SIDE_BEFORE] ? SIDE_BEFORE : SIDE_AFTER;

	return diff_normalise(diff, (double)diff->base_ns[base], base) / 100;
}

static void measure(const struct diff *diff, struct change *change)
{
	double point = diff_point(diff), rates[SIDE_CNT], errors[SIDE_CNT];

	if (point <= 0)
		return;
	for (int side = 0; side < SIDE_CNT; side++) {
		rates[side] = diff_normalise(diff, (double)change->time_ns[side], side);
		errors[side] = (diff->divisor == DIVISOR_TOTAL ? share_error
							       : rate_error)(diff, change, side);
	}
	change->points = (rates[SIDE_AFTER] - rates[SIDE_BEFORE]) / point;
	change->noise_points =
		NOISE_STANDARD_ERRORS * hypot(errors[SIDE_BEFORE], errors[SIDE_AFTER]) / point;
}

/* A job that does the same work in more time has the same figures for each second. */
static enum divisor choose_divisor(const struct profile *before, const struct profile *after)
{
	if ((before->ends_command && after->ends_command) ||
	    (before->counts_bytes && before->memory_measure != MEMORY_ALLOCATED))
		return DIVISOR_NONE;
	return before->duration_ns && after->duration_ns ? DIVISOR_DURATION : DIVISOR_TOTAL;
}

struct diff *diff_new(struct profile *profiles[SIDE_CNT], const struct view *view,
		      enum divisor divisor)
{
	struct diff *diff = alloc_zeroed(1, sizeof(*diff));

	diff->view = view;
	diff->divisor = divisor ?: choose_divisor(profiles[SIDE_BEFORE], profiles[SIDE_AFTER]);
	diff->functions = TABLE_OF(struct function_change);
	diff->branches = TABLE_OF(struct branch_change);
	diff->known_functions = TABLE_OF(struct diff_function);
	string_pool_init(&diff->strings);
	table_intern(&diff->branches, &(struct branch_change_key){ UINT32_MAX });
	for (int side = 0; side < SIDE_CNT; side++) {
		struct profile *profile = profiles[side];

		diff->profiles[side] = profile;
		diff->base_ns[side] = sum_base_ns(profile, *view);
		note_functions(&(struct pass){ diff, profile, side });
		reshape_by_name(profile);
		add_profile(&(struct pass){ diff, profile, side, AMOUNT_TIME });
		if (profile->kind == PROFILE_TRACED && !profile_is_estimated(profile, "functions"))
			continue;

		struct profile *variances = copy_with_variances(profile);

		add_profile(&(struct pass){ diff, variances, side, AMOUNT_VARIANCE });
		profile_free(variances);
	}
	measure(diff, &diff->total);
	for (int state = 0; state < SAMPLE_STATE_CNT; state++)
		measure(diff, &diff->states[state]);
	table_for_each(struct function_change, function, &diff->functions) {
		measure(diff, &function->self);
		measure(diff, &function->judged_self);
		measure(diff, &function->total);
	}
	table_for_each(struct branch_change, branch, &diff->branches)
		measure(diff, &branch->total);
	return diff;
}

void diff_free(struct diff *diff)
{
	string_pool_free(&diff->strings);
	table_clear(&diff->functions);
	table_clear(&diff->branches);
	table_clear(&diff->known_functions);
	free(diff);
}

bool diff_lacks_margins(const struct diff *diff, enum side side)
{
	return diff->profiles[side]->kind == PROFILE_IMPORTED && diff->total.time_ns[side] &&
	       !diff->total.variance_us2[side];
}

bool change_is_noise(const struct change *change)
{
	return change->noise_points > 0 && fabs(change->points) <= change->noise_points;
}

static void keep_larger(struct growth *largest, bool is_noise, struct growth next)
{
	if (change_is_noise(next.change) == is_noise &&
	    next.change->points > (largest->change ? largest->change->points : 0))
		*largest = next;
}

struct growth diff_find_growth(const struct diff *diff, bool is_noise, double limit_points)
{
	uint32_t judged = judged_states(diff->view);
	bool judges_totals = true;
	struct growth largest = { 0 };

	for (int state = 0; state < SAMPLE_STATE_CNT; state++)
		judges_totals &= !view_has_state(diff->view, state) || judged >> state & 1;
	table_for_each(const struct function_change, function, &diff->functions) {
		if (!function->is_named_frame)
			keep_larger(&largest, is_noise,
				    (struct growth){ &function->judged_self, "self time",
						     diff_string(diff, function->key) });
	}
	/* A function's own time names the culprit best. */
	if (largest.change && largest.change->points > limit_points)
		return largest;
	for (int state = 0; state < SAMPLE_STATE_CNT; state++) {
		if (judged >> state & 1)
			keep_larger(&largest, is_noise,
				    (struct growth){ &diff->states[state], "state",
						     state_names[state].key });
	}
	table_for_each(const struct function_change, function, &diff->functions) {
		if (judges_totals && !function->is_named_frame)
			keep_larger(&largest, is_noise,
				    (struct growth){ &function->total, "total time",
						     diff_string(diff, function->key) });
	}
	return largest;
}
