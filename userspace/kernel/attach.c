/* Attaches or runs one loaded program, and maps one map's memory. */
#include "kernel/internal.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

bool probe_has_tracepoint(const char *name)
{
	return libbpf_find_vmlinux_btf_id(name, BPF_TRACE_RAW_TP) >= 0;
}

bool probe_attach_program(struct probe *probe, const struct bpf_program *program)
{
	struct bpf_link *link = bpf_program__attach(program);

	if (link)
		vec_push(&probe->links, link);
	return link;
}

struct bpf_link *probe_attach_usdt(const struct bpf_program *program, pid_t pid, int binary_fd,
				   const char *provider, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", binary_fd);
	return bpf_program__attach_usdt(program, pid, path, provider, name, NULL);
}

int probe_iterate_threads(const struct bpf_program *program, pid_t pid, pid_t tid)
{
	union bpf_iter_link_info scope = { .task = { .tid = tid, .pid = pid } };
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &scope,
		    .link_info_len = sizeof(scope));
	struct bpf_link *link = bpf_program__attach_iter(program, &options);
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	char output;
	int error = fd < 0 || TEMP_FAILURE_RETRY(read(fd, &output, sizeof(output))) < 0 ? errno : 0;

	if (fd >= 0)
		close(fd);
	bpf_link__destroy(link);
	return error;
}

void *probe_map_memory(struct probe *probe, const struct bpf_map *map)
{
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (start == MAP_FAILED)
		return NULL;
	vec_push(&probe->mappings, (struct mapped_memory){ start, size });
	return start;
}
