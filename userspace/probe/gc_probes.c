#include "probe/gc_probes.h"

#include "probe/internal.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

struct gc_attachment {
	struct bpf_link *start;
	struct bpf_link *done;
	dev_t device;
	ino_t inode;
};

struct gc_probes {
	struct probe *probe;
	pthread_t detacher;
	bool has_detacher;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	/*
	 * Under the lock. The detacher leaves an attachment here until it is gone, and nothing is
	 * attached meanwhile: libbpf can't do both at once.
	 */
	VEC(struct gc_attachment *) retired;
	bool closing;
	unsigned attached_cnt;
};

static void destroy(struct gc_attachment *attachment)
{
	/* In this order no collection is left open. */
	bpf_link__destroy(attachment->start);
	bpf_link__destroy(attachment->done);
	free(attachment);
}

static void *detach_retired(void *context)
{
	struct gc_probes *probes = context;

	pthread_mutex_lock(&probes->lock);
	while (probes->retired.count || !probes->closing) {
		if (!probes->retired.count) {
			pthread_cond_wait(&probes->changed, &probes->lock);
			continue;
		}

		struct gc_attachment *attachment = probes->retired.items[0];

		pthread_mutex_unlock(&probes->lock);
		destroy(attachment);
		pthread_mutex_lock(&probes->lock);
		probes->retired.items[0] = probes->retired.items[--probes->retired.count];
	}
	pthread_mutex_unlock(&probes->lock);
	return NULL;
}

struct gc_probes *gc_probes_new(struct probe *probe)
{
	struct gc_probes *probes = alloc_zeroed(1, sizeof(*probes));

	probes->probe = probe;
	pthread_mutex_init(&probes->lock, NULL);
	pthread_cond_init(&probes->changed, NULL);
	return probes;
}

void gc_probes_free(struct gc_probes *probes)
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

static struct bpf_link *attach_one(const struct bpf_program *program, pid_t pid, int binary_fd,
				   const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", binary_fd);
	return bpf_program__attach_usdt(program, pid, path, "python", name, NULL);
}

enum gc_attach_result gc_probes_attach(struct gc_probes *probes, pid_t pid, int binary_fd,
				       struct gc_attachment **out, struct failure *failure)
{
	const struct pitviper_bpf *bpf = probes->probe->bpf;
	struct stat binary = { 0 };

	pthread_mutex_lock(&probes->lock);
	bool detaching = probes->retired.count;

	pthread_mutex_unlock(&probes->lock);
	if (detaching || probes->attached_cnt >= GC_PROBES_MAX_PROCESSES)
		return GC_ATTACH_BUSY;

	struct gc_attachment *attachment = alloc_zeroed(1, sizeof(*attachment));

	fstat(binary_fd, &binary);
	attachment->device = binary.st_dev;
	attachment->inode = binary.st_ino;
	attachment->done = attach_one(bpf->progs.on_gc_done, pid, binary_fd, "gc__done");
	if (attachment->done)
		attachment->start = attach_one(bpf->progs.on_gc_start, pid, binary_fd, "gc__start");
	if (!attachment->start) {
		bool exited = errno == ESRCH;

		probe_explain_uprobe_error(errno, failure);
		destroy(attachment);
		return exited ? GC_ATTACH_BUSY : GC_ATTACH_FAILED;
	}
	probes->attached_cnt++;
	*out = attachment;
	return GC_ATTACHED;
}

bool gc_attachment_is_for(const struct gc_attachment *attachment, int binary_fd)
{
	struct stat binary;

	return !fstat(binary_fd, &binary) && binary.st_dev == attachment->device &&
	       binary.st_ino == attachment->inode;
}

void gc_probes_detach(struct gc_probes *probes, struct gc_attachment *attachment)
{
	if (!attachment)
		return;
	probes->attached_cnt--;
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
