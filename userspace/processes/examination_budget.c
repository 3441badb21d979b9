/*
 * Limits what a long recording spends on examining processes. The time is charged as a debt, which
 * falls at a fixed rate. Beyond a burst, only processes that are busy or have lasted are examined.
 */
#include "processes/internal.h"

/* In a long recording, brief processes may take this part of a core, beyond a burst. */
#define EXAMINING_SHARE_PPM 1000
#define EXAMINING_BURST_NS (20 * NS_PER_MS)
#define LASTING_NS (10 * NS_PER_S)

bool budget_allows(const struct process_tracker *tracker, uint64_t seen_ns, bool is_busy)
{
	return !tracker->env->runs_for_long || is_busy || tracker->debt_ns < EXAMINING_BURST_NS ||
	       tracker->env->last_look_ns >= seen_ns + LASTING_NS;
}

void budget_charge(struct process_tracker *tracker, uint64_t start_cpu_ns)
{
	/* A storm of lasting processes, or the first scan, must not shut brief ones out for long.
	 */
	tracker->debt_ns = min_u64(tracker->debt_ns + thread_cpu_ns() - start_cpu_ns,
				   EXAMINING_BURST_NS + EXAMINING_BURST_NS / 8);
}

void budget_repay(struct process_tracker *tracker)
{
	uint64_t now_ns = tracker->env->last_look_ns;

	tracker->debt_ns = excess_u64(tracker->debt_ns, (now_ns - tracker->repaid_at_ns) / 1000 *
								EXAMINING_SHARE_PPM / 1000);
	tracker->repaid_at_ns = now_ns;
}
