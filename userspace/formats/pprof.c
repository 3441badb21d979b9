#include "formats/pprof.h"

#include "formats/pprof_writer.h"
#include "util/text.h"

#include <string.h>

typedef VEC(struct label) label_list;

static bool is_reserved_label(const char *name, struct sample_labels own)
{
	return (own.endpoint && !strcmp(name, "endpoint")) || (own.peer && !strcmp(name, "peer")) ||
	       !strcmp(name, "thread") || !strcmp(name, "state") || !strcmp(name, "tid") ||
	       !strcmp(name, "pid") || text_starts_with(name, "pprof::");
}

static void add_process_label(struct pprof_writer *writer, const struct label *label,
			      struct sample_labels own)
{
	const char *name = profile_string(writer->profile, label->key.name);
	char *key = alloc_format("%s%s", is_reserved_label(name, own) ? "label_" : "", name);

	pprof_writer_add_label(writer, key, profile_string(writer->profile, label->value), 0);
	free(key);
}

static void write_sample(struct pprof_writer *writer, const struct sample *sample, uint64_t time_ns,
			 const label_list *labels_of_process)
{
	const struct profile *profile = writer->profile;
	const struct thread *thread = profile_thread(profile, sample->key.thread);
	uint64_t values[VALUE_CNT] = {
		[VALUE_CPU_NS] = state_is_on_cpu(sample->key.state) ? time_ns : 0,
		[VALUE_WALL_NS] = time_ns,
		[VALUE_CALLS] = sample->call_cnt,
		[VALUE_RESUMES] = sample->resume_cnt,
	};

	pprof_writer_add_label(writer, "thread", profile_string(profile, thread->name), 0);
	if (!profile->counts_bytes)
		pprof_writer_add_label(writer, "state", state_names[sample->key.state].key, 0);
	/* Numbers, since -tagfocus compares digits with no other kind of label. */
	pprof_writer_add_label(writer, "tid", "", thread->key.tid);
	pprof_writer_add_label(writer, "pid", "",
			       profile_process(profile, thread->key.process)->key.pid);
	vec_for_each(label, &labels_of_process[thread->key.process])
		add_process_label(writer, label, sample->key.labels);
	if (sample->key.labels.endpoint)
		pprof_writer_add_label(writer, "endpoint",
				       profile_string(profile, sample->key.labels.endpoint), 0);
	if (sample->key.labels.peer)
		pprof_writer_add_label(writer, "peer",
				       profile_string(profile, sample->key.labels.peer), 0);
	pprof_writer_add_sample(writer, sample->key.node, sample->key.state,
				profile->counts_bytes ? sample->bytes
						      : values + writer->first_value);
}

static void write_samples(struct pprof_writer *writer, struct view view)
{
	const struct profile *profile = writer->profile;
	label_list *labels_of_process = alloc_zeroed(profile->processes.count, sizeof(label_list));

	table_for_each(const struct label, label, &profile->labels)
		vec_push(&labels_of_process[label->key.process], *label);
	/* Otherwise a file made for the CPU clock would pass CPU time off as wall time. */
	if (profile->clocks == CLOCKS_BOTH && view.clock == VIEW_CLOCK_CPU)
		view.clock = VIEW_CLOCK_WALL;
	table_for_each(const struct sample, sample, &profile->samples) {
		uint64_t time_ns = view_has_state(&view, sample->key.state) ? sample->time_ns : 0;

		if (view_has_thread(&view, profile, sample->key.thread) &&
		    (time_ns || sample->call_cnt || sample->resume_cnt || profile->counts_bytes))
			write_sample(writer, sample, time_ns, labels_of_process);
	}
	for (uint32_t process = 0; process < profile->processes.count; process++)
		free(labels_of_process[process].items);
	free(labels_of_process);
}

void pprof_write(FILE *out, const struct profile *profile, const struct view *view)
{
	struct pprof_writer writer = pprof_writer_start(out, profile);

	writer.is_on_task_clock = view->clock == VIEW_CLOCK_TASK;
	writer.value_cnt = profile_has_counts(profile) ? VALUE_CNT : VALUE_CALLS;
	/* An import has only the clock that it has. */
	if (profile->clocks != CLOCKS_BOTH) {
		writer.first_value =
			profile->clocks == CLOCKS_CPU_ONLY ? VALUE_CPU_NS : VALUE_WALL_NS;
		writer.value_cnt = 1;
	}
	if (profile->counts_bytes) {
		writer.first_value = VALUE_FIRST_BYTES;
		writer.value_cnt = MEMORY_MEASURE_CNT;
	}
	pprof_writer_add_header(&writer, profile->counts_bytes
						 ? VALUE_FIRST_BYTES + profile->memory_measure
					 : view->clock == VIEW_CLOCK_CPU ? writer.first_value
									 : VALUE_WALL_NS);
	table_for_each(const struct remark, note, &profile->notes)
		pprof_writer_add_comment(&writer, profile_string(profile, note->key));
	write_samples(&writer, *view);
	pprof_writer_finish(&writer);
}
