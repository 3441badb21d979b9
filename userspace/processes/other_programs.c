/*
 * The CPU time of the processes that are not followed: samples, by command name and cgroups. Of a
 * cgroup or a container only Python is wanted, so there it is the time before one was followed.
 */
#include "processes/internal.h"

#include "util/text.h"

#include <xxhash.h>

#define UNNAMED_PROGRAMS "other programs"

static void clear(struct table *programs)
{
	table_for_each(struct program, program, programs)
		labels_free(&program->labels);
	table_clear(programs);
}

void programs_free(struct process_tracker *tracker)
{
	clear(&tracker->others.programs);
}

static char *name_of(const char *comm)
{
	return text_from_bytes(comm, strnlen(comm, COMM_SZ));
}

static void take_samples(void *context, const struct program_key *key,
			 const struct program_samples *samples)
{
	struct process_tracker *tracker = context;
	struct program_key own_key = *key;
	const struct known_cgroups *known =
		known_cgroups_find(tracker, key->cgroups_id, (pid_t)samples->pid);

	if (!tracker->env->scope->is_all &&
	    !(known && known->is_inside && executables_is_python(tracker, key->executable_id)))
		return;
	own_key.epoch_parity = 0;

	struct program *program = table_upsert(&tracker->others.programs, &own_key);

	program->sample_cnt += samples->count;
	if (program->labels.values[FOUND_CGROUP])
		return;

	char *name = name_of(key->comm);

	labels_read_of_program(&program->labels, (pid_t)samples->pid,
			       known ? &known->cgroups : &(struct cgroups){ 0 }, name);
	free(name);
}

void programs_cut(struct process_tracker *tracker)
{
	struct other_programs *others = &tracker->others;
	uint64_t unnamed_cnt = read_once(tracker->env->shared.control->unnamed_sample_cnt);

	if (!tracker->env->scope)
		return;
	probe_drain_old_programs(tracker->env->probe, take_samples, tracker);
	if (unnamed_cnt > others->counted_unnamed_cnt)
		take_samples(
			tracker, &(struct program_key){ UNNAMED_PROGRAMS },
			&(struct program_samples){ unnamed_cnt - others->counted_unnamed_cnt });
	others->counted_unnamed_cnt = unnamed_cnt;
}

uint32_t programs_add_node(struct profile *profile, const char *comm)
{
	char *name = name_of(comm), *spelled = alloc_format("[%s]", name);
	uint32_t node = profile_add_named_node(profile, ROOT_NODE, spelled);

	free(name);
	free(spelled);
	return node;
}

/* In place of a start time. The same in every window, so that merged ones have one row for it. */
static uint64_t identity_of(const struct program *program)
{
	const char *cgroup = program->labels.values[FOUND_CGROUP] ?: "";

	return XXH3_64bits_withSeed(cgroup, strlen(cgroup),
				    XXH3_64bits(program->key.comm, COMM_SZ));
}

static void export_program(const struct program *program, uint64_t sample_cnt,
			   struct profile *profile)
{
	uint64_t identity = identity_of(program);
	uint32_t process = table_intern(&profile->processes, &(struct process_key){ identity, 0 });
	uint32_t thread =
		table_intern(&profile->threads, &(struct thread_key){ identity, process, 0 });
	char *name = name_of(program->key.comm);

	((struct process *)table_at(&profile->processes, process))->command =
		profile_intern(profile, name);
	((struct thread *)table_at(&profile->threads, thread))->name =
		profile_intern(profile, name);
	labels_add_to_profile(&program->labels, profile, process);
	profile_add_sample(
		profile,
		&(struct sample){
			.key = { thread, programs_add_node(profile, program->key.comm), STATE_CPU },
			.time_ns = sample_cnt * (NS_PER_S / profile->sample_hz),
			.sample_cnt = sample_cnt,
		});
	free(name);
}

void programs_export(struct process_tracker *tracker, struct profile *profile)
{
	const struct table *programs = &tracker->others.programs;
	uint32_t earlier_cnt = profile->samples.count;

	table_for_each(const struct program, program, programs)
		export_program(program, program->sample_cnt, profile);
	for (uint32_t i = earlier_cnt; tracker->env->samples_tasks && i < profile->samples.count;
	     i++)
		profile_add_task_sample(profile, table_at(&profile->samples, i));
	if (programs->count)
		profile_add_remark(profile, &profile->estimated, "programs");
	clear(&tracker->others.programs);
}
