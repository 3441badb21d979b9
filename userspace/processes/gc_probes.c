/* Decides when a process has CPython's GC probes, and takes its probes off again. */
#include "processes/internal.h"

#define GC_PROBES_MIN_CPU_NS (500 * NS_PER_MS)

void process_detach_gc_probes(struct process_tracker *tracker, struct followed_process *process)
{
	if (process->slot)
		process->slot->gc_probed = false;
	python_probes_detach(tracker->env->python_probes, process->gc_attachment);
	process->gc_attachment = NULL;
}

void process_attach_gc_probes(struct process_tracker *tracker, struct followed_process *process,
			      int binary_fd, bool from_start)
{
	struct failure failure;

	if (process->gc_attachment || binary_fd < 0 || !tracker->uses_gc_probes)
		return;
	switch (python_probes_attach(tracker->env->python_probes, PROBES_GC, process->pid,
				     binary_fd, &process->gc_attachment, &failure)) {
	case PROBES_ATTACHED:
		process->slot->gc_probed = true;
		process->gc_source = from_start ? GC_SOURCE_PROBES : GC_SOURCE_PROBES_LATE;
		break;
	case PROBES_FAILED:
		tracker->uses_gc_probes = false;
		notes_add(tracker->env->notes, "GC is estimated, not measured: %s", failure.text);
		break;
	case PROBES_BUSY:
		break;
	}
}

/* The probes end with the thread that they were opened on, and BPF has then gone back to memory. */
void process_drop_silent_gc_probes(struct process_tracker *tracker,
				   struct followed_process *process)
{
	if (process->gc_attachment && !read_once(process->slot->gc_probed)) {
		process_detach_gc_probes(tracker, process);
		process->gc_source = GC_SOURCE_PROBES_LATE;
	}
}

void process_renew_gc_probes(struct process_tracker *tracker, struct followed_process *process)
{
	const struct interpreter *interpreter = process->interpreter;

	process_drop_silent_gc_probes(tracker, process);
	if (process->gc_attachment &&
	    !python_attachment_is_for(process->gc_attachment, interpreter->probes_fd))
		process_detach_gc_probes(tracker, process);

	bool is_first_python = process->gc_source == GC_SOURCE_NONE;

	if (!process->gc_attachment)
		process->gc_source = is_first_python || process->gc_source == GC_SOURCE_MEMORY
					     ? GC_SOURCE_MEMORY
					     : GC_SOURCE_PROBES_LATE;
	if (process->is_target)
		process_attach_gc_probes(tracker, process, interpreter->probes_fd, is_first_python);
}

/* There are few probes to go round, and many of a scope's processes hardly run. */
bool process_deserves_gc_probes(const struct process_tracker *tracker,
				const struct followed_process *process)
{
	return monotonic_ns() - process->first_seen_ns >= GC_PROBES_CHILD_AGE_NS &&
	       (!tracker->env->scope ||
		process->sample_cnt * NS_PER_S / tracker->env->sample_hz >= GC_PROBES_MIN_CPU_NS);
}

void process_tend_gc_probes(struct process_tracker *tracker, struct followed_process *process)
{
	process_drop_silent_gc_probes(tracker, process);
	if (process_deserves_gc_probes(tracker, process))
		process_attach_gc_probes(tracker, process, process->interpreter->probes_fd, false);
}
