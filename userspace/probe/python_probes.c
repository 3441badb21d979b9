#include "probe/python_probes.h"

#include "probe/internal.h"
#include "util/descriptors.h"

#include <errno.h>
#include <pthread.h>

/* A perf event and a link for each place in the interpreter that has one of the probes. */
#define DESCRIPTORS_PER_SET 8

struct python_attachment {
	struct bpf_link *start;
	struct bpf_link *done;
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
	/* In this order no collection or call is left open. */
	bpf_link__destroy(attachment->start);
	bpf_link__destroy(attachment->done);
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

static bool attach_set(const struct probe *probe, pid_t pid, int binary_fd,
		       struct python_attachment *attachment)
{
	const __typeof__(probe->bpf->progs) *programs = &probe->bpf->progs;
	const struct bpf_program *start = programs->on_function_entry;
	const struct bpf_program *done = programs->on_function_return;
	bool is_gc = attachment->set == PROBES_GC;

	if (is_gc) {
		bool traces = probe->options.purpose != PROBE_SAMPLES;

		start = traces ? programs->on_traced_gc_start : programs->on_gc_start;
		done = traces ? programs->on_traced_gc_done : programs->on_gc_done;
	}
	attachment->done = probe_attach_usdt(done, pid, binary_fd, "python",
					     is_gc ? "gc__done" : "function__return");
	if (!attachment->done || attachment->set == PROBES_RETURN)
		return attachment->done;
	attachment->start = probe_attach_usdt(start, pid, binary_fd, "python",
					      is_gc ? "gc__start" : "function__entry");
	return attachment->start;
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
