#include "kernel/python_probes.h"

#include "kernel/internal.h"
#include "kernel/uprobes.h"
#include "util/descriptors.h"

#include <errno.h>
#include <pthread.h>

/* A perf event and a link for each place in the interpreter that has one of the probes. */
#define DESCRIPTORS_PER_SET 8

struct python_attachment {
	struct uprobes *gc_start;
	struct uprobes *gc_done;
	struct bpf_link *function_entry;
	struct bpf_link *function_return;
	enum python_probe_set set;
	struct file_identity binary;
};

struct python_probes {
	struct probe *probe;
	pthread_t detacher;
	bool has_detacher;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	/*
	 * Under the lock. The detacher leaves an attachment here until it is gone, and nothing is
	 * attached meanwhile: libbpf can't do both at once.
	 */
	VEC(struct python_attachment *) retired;
	bool closing;
	unsigned attached_cnts[PROBE_SET_CNT];
};

static void destroy(struct python_attachment *attachment)
{
	/* Beginnings first, so that few collections or calls are left open. */
	uprobes_detach(attachment->gc_start);
	uprobes_detach(attachment->gc_done);
	bpf_link__destroy(attachment->function_entry);
	bpf_link__destroy(attachment->function_return);
	free(attachment);
}

static void *detach_retired(void *context)
{
	struct python_probes *probes = context;

	pthread_mutex_lock(&probes->lock);
	while (probes->retired.count || !probes->closing) {
		if (!probes->retired.count) {
			pthread_cond_wait(&probes->changed, &probes->lock);
			continue;
		}

		struct python_attachment *attachment = probes->retired.items[0];

		pthread_mutex_unlock(&probes->lock);
		destroy(attachment);
		pthread_mutex_lock(&probes->lock);
		probes->retired.items[0] = probes->retired.items[--probes->retired.count];
	}
	pthread_mutex_unlock(&probes->lock);
	return NULL;
}

struct python_probes *python_probes_new(struct probe *probe)
{
	struct python_probes *probes = alloc_zeroed(1, sizeof(*probes));

	probes->probe = probe;
	pthread_mutex_init(&probes->lock, NULL);
	pthread_cond_init(&probes->changed, NULL);
	return probes;
}

void python_probes_free(struct python_probes *probes)
{
	if (!probes)
		return;
	pthread_mutex_lock(&probes->lock);
	probes->closing = true;
	pthread_cond_signal(&probes->changed);
	pthread_mutex_unlock(&probes->lock);
	if (probes->has_detacher)
		pthread_join(probes->detacher, NULL);
	free(probes->retired.items);
	free(probes);
}

void probe_prepare_gc_programs(struct probe *probe)
{
	const __typeof__(probe->bpf->progs) *programs = &probe->bpf->progs;

	if (!probe->may_use_uprobe_links || !uprobes_can_use_links())
		return;
	uprobes_use_link(programs->on_gc_start);
	uprobes_use_link(programs->on_gc_done);
	uprobes_use_link(programs->on_traced_gc_start);
	uprobes_use_link(programs->on_traced_gc_done);
}

bool probe_links_gc_probes(const struct probe *probe)
{
	return uprobes_is_linked(probe->bpf->progs.on_gc_start);
}

static bool attach_gc(const struct probe *probe, pid_t pid, int binary_fd,
		      struct python_attachment *attachment)
{
	const __typeof__(probe->bpf->progs) *programs = &probe->bpf->progs;
	bool traces = probe->options.purpose != PROBE_SAMPLES;
	struct usdt_sites start_sites, done_sites;

	if (!usdt_sites_find(binary_fd, "python", "gc__start", &start_sites) ||
	    !usdt_sites_find(binary_fd, "python", "gc__done", &done_sites))
		return false;
	attachment->gc_done =
		uprobes_attach(traces ? programs->on_traced_gc_done : programs->on_gc_done, pid,
			       binary_fd, &done_sites);
	if (!attachment->gc_done)
		return false;
	attachment->gc_start =
		uprobes_attach(traces ? programs->on_traced_gc_start : programs->on_gc_start, pid,
			       binary_fd, &start_sites);
	return attachment->gc_start;
}

static bool attach_set(const struct probe *probe, pid_t pid, int binary_fd,
		       struct python_attachment *attachment)
{
	const __typeof__(probe->bpf->progs) *programs = &probe->bpf->progs;

	if (attachment->set == PROBES_GC)
		return attach_gc(probe, pid, binary_fd, attachment);
	attachment->function_return = probe_attach_usdt(programs->on_function_return, pid,
							binary_fd, "python", "function__return");
	if (!attachment->function_return || attachment->set == PROBES_RETURN)
		return attachment->function_return;
	attachment->function_entry = probe_attach_usdt(programs->on_function_entry, pid, binary_fd,
						       "python", "function__entry");
	return attachment->function_entry;
}

enum probes_result python_probes_attach(struct python_probes *probes, enum python_probe_set set,
					pid_t pid, int binary_fd, struct python_attachment **out,
					struct failure *failure)
{
	pthread_mutex_lock(&probes->lock);
	bool detaching = probes->retired.count;

	pthread_mutex_unlock(&probes->lock);
	if (detaching || probes->attached_cnts[set] >= PYTHON_PROBES_MAX_PROCESSES)
		return PROBES_BUSY;

	if (!descriptors_check_room(DESCRIPTORS_PER_SET, failure))
		return PROBES_FAILED;

	struct python_attachment *attachment = alloc_zeroed(1, sizeof(*attachment));

	attachment->binary = file_identity_of(binary_fd);
	attachment->set = set;
	if (!attach_set(probes->probe, pid, binary_fd, attachment)) {
		bool exited = errno == ESRCH;

		probe_explain_uprobe_error(errno, failure);
		destroy(attachment);
		return exited ? PROBES_BUSY : PROBES_FAILED;
	}
	probes->attached_cnts[set]++;
	*out = attachment;
	return PROBES_ATTACHED;
}

bool python_attachment_is_for(const struct python_attachment *attachment, int binary_fd)
{
	return file_is(binary_fd, attachment->binary);
}

void python_probes_detach(struct python_probes *probes, struct python_attachment *attachment)
{
	if (!attachment)
		return;
	probes->attached_cnts[attachment->set]--;
	if (!probes->has_detacher)
		probes->has_detacher =
			!pthread_create(&probes->detacher, NULL, detach_retired, probes);
	if (!probes->has_detacher) {
		destroy(attachment);
		return;
	}
	pthread_mutex_lock(&probes->lock);
	vec_push(&probes->retired, attachment);
	pthread_cond_signal(&probes->changed);
	pthread_mutex_unlock(&probes->lock);
}
