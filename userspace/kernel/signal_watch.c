#include "kernel/signal_watch.h"

#include "kernel/internal.h"

#include "signals.skel.h"

#include <errno.h>
#include <unistd.h>

struct signal_watch {
	struct signals_bpf *bpf;
	struct ring_buffer *records;
	signal_record_handler *on_record;
	void *context;
};

static int take_record(void *context, void *record, size_t size)
{
	const struct signal_watch *watch = context;

	watch->on_record(watch->context, record);
	return 0;
}

static bool load(struct signal_watch *watch, pid_t command_pid, const sigset_t *signals)
{
	struct stat pid_namespace;

	if (stat("/proc/self/ns/pid", &pid_namespace) || !(watch->bpf = signals_bpf__open()))
		return false;
	watch->bpf->rodata->namespace_inode = pid_namespace.st_ino;
	watch->bpf->rodata->pitviper_pid = getpid();
	watch->bpf->rodata->command_pid = command_pid;
	for (int number = 1; number <= SIGNAL_NUMBER_MAX; number++) {
		if (sigismember(signals, number) == 1)
			watch->bpf->rodata->watched_mask |= 1ULL << (number - 1);
	}
	if (signals_bpf__load(watch->bpf) || signals_bpf__attach(watch->bpf))
		return false;
	watch->records = ring_buffer__new(bpf_map__fd(watch->bpf->maps.signal_records), take_record,
					  watch, NULL);
	return watch->records;
}

struct signal_watch *signal_watch_new(pid_t command_pid, const sigset_t *signals,
				      signal_record_handler *on_record, void *context,
				      struct failure *failure)
{
	struct signal_watch *watch = alloc_zeroed(1, sizeof(*watch));

	*watch = (struct signal_watch){ .on_record = on_record, .context = context };
	if (load(watch, command_pid, signals))
		return watch;
	probe_explain_load_error(errno, failure);
	signal_watch_free(watch);
	return NULL;
}

void signal_watch_free(struct signal_watch *watch)
{
	if (!watch)
		return;
	ring_buffer__free(watch->records);
	signals_bpf__destroy(watch->bpf);
	free(watch);
}

int signal_watch_fd(const struct signal_watch *watch)
{
	return ring_buffer__epoll_fd(watch->records);
}

void signal_watch_read(struct signal_watch *watch)
{
	ring_buffer__consume(watch->records);
}

struct signal_sending signal_watch_latest_to_command(const struct signal_watch *watch, int number)
{
	return watch->bpf->bss->latest_to_command[number - 1];
}
