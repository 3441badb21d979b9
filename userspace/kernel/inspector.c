#include "kernel/inspector.h"

#include "kernel/internal.h"

#include <errno.h>

#include "inspector.skel.h"

struct inspector {
	struct inspector_bpf *bpf;
};

struct inspector *inspector_new(struct failure *failure)
{
	probe_route_library_log();
	if (!probe_check_btf(failure))
		return NULL;

	struct inspector inspector = { inspector_bpf__open_and_load() };

	if (inspector.bpf)
		return alloc_copy(&inspector, sizeof(inspector));
	probe_explain_load_error(errno, failure);
	return NULL;
}

void inspector_free(struct inspector *inspector)
{
	if (inspector)
		inspector_bpf__destroy(inspector->bpf);
	free(inspector);
}

const struct filter_dump *inspector_read_filters(struct inspector *inspector, pid_t pid, pid_t tid,
						 struct failure *failure)
{
	struct filter_dump *dump = &inspector->bpf->bss->filters;

	memset(dump, 0, offsetof(struct filter_dump, words));

	int error = probe_iterate_threads(inspector->bpf->progs.dump_filters, tid ? 0 : pid, tid);

	if (error)
		probe_explain_load_error(error, failure);
	return error ? NULL : dump;
}

struct thread_inspection inspector_read_thread(struct inspector *inspector, pid_t tid)
{
	inspector->bpf->bss->inspected = (struct thread_inspection){ 0 };
	probe_iterate_threads(inspector->bpf->progs.inspect_thread, 0, tid);
	return inspector->bpf->bss->inspected;
}
