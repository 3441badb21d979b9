/*
 * reference_walk OBJECT PID HZ: runs reference_walk.bpf.c on a Python that has one thread. It
 * answers each line of input with the number of frames walked so far.
 */
#include "reference_walk.h"

#include "cpython/thread_states.h"
#include "kernel/internal.h"

#include <bpf/bpf.h>
#include <stdio.h>

static bool find_thread(pid_t pid, struct reference_walk *out)
{
	struct table states = TABLE_OF(struct py_thread_state);
	struct interpreter *interpreter;
	struct py_binary_cache cache;
	struct failure failure;

	py_binary_cache_init(&cache);
	if (interpreter_find(pid, &cache, &interpreter, &failure) == INTERPRETER_FOUND) {
		out->layout = interpreter->runtime.layout;
		py_thread_states_read(interpreter, &states);
	}
	table_for_each(struct py_thread_state, state, &states)
		out->state_addr = state->place.state_addr;
	table_clear(&states);
	interpreter_free(interpreter);
	py_binary_cache_free(&cache);
	return out->state_addr;
}

int main(int argc, char **argv)
{
	struct bpf_object *object = argc == 4 ? bpf_object__open(argv[1]) : NULL;
	pid_t pid = object ? (pid_t)strtol(argv[2], NULL, 10) : 0;
	struct reference_walk reference = { 0 };
	int map_fd = -1, key = 0;

	if (object && find_thread(pid, &reference) && !bpf_object__load(object))
		map_fd = bpf_object__find_map_fd_by_name(object, ".bss");
	if (map_fd < 0 || bpf_map_update_elem(map_fd, &key, &reference, BPF_ANY) ||
	    !bpf_program__attach_perf_event(
		    bpf_object__next_program(object, NULL),
		    probe_open_cpu_clock(pid, -1, strtol(argv[3], NULL, 10)))) {
		perror("can't attach");
		return 1;
	}
	do {
		bpf_map_lookup_elem(map_fd, &key, &reference);
		printf("%llu\n", reference.frame_cnt);
		fflush(stdout);
	} while (scanf("%*s") != EOF);
	return 0;
}
