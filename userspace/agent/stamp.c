#include "agent/stamp.h"

#include "target/proc.h"
#include "util/duration.h"

#include <unistd.h>

#define CLOCK_STEP_NS NS_PER_S

struct stamp stamp_make(const struct agent_options *options)
{
	return (struct stamp){ options, proc_command_line(getpid()) };
}

void stamp_free(struct stamp *stamp)
{
	free(stamp->command_line);
}

/* The recorder counts on from its start, but over months the clock is set and machines sleep. */
void stamp_follow_clock(struct stamp *stamp, const struct profile *interval,
			uint64_t before_unix_ns)
{
	uint64_t end_unix_ns =
		interval->start_unix_ns + interval->duration_ns + stamp->clock_shift_ns;

	if (end_unix_ns + CLOCK_STEP_NS < before_unix_ns || end_unix_ns > unix_ns() + CLOCK_STEP_NS)
		stamp->clock_shift_ns += before_unix_ns - end_unix_ns;
}

void stamp_apply(const struct stamp *stamp, struct profile *profile)
{
	profile->start_unix_ns += stamp->clock_shift_ns;
	vec_for_each(incident, &profile->incidents)
		incident->start_unix_ns += stamp->clock_shift_ns;
	vec_for_each(firing, &profile->suppressed_firings)
		firing->start_unix_ns += stamp->clock_shift_ns;
	vec_for_each(request, &profile->slow_requests)
		request->start_unix_ns += stamp->clock_shift_ns;
	vec_for_each(reading, &profile->memory_readings)
		reading->at_unix_ns += stamp->clock_shift_ns;
	vec_for_each(type, &profile->heap_types)
		type->at_unix_ns += stamp->clock_shift_ns;
	profile->command_line = profile_intern(profile, stamp->command_line ?: "");
	for (uint32_t process = 0; process < profile->processes.count; process++) {
		vec_for_each(label, &stamp->options->labels)
			profile_set_label(profile, process, label->name, label->value);
	}
}
