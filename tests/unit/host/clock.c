#include "host.h"

#include "util/clock.h"

#define UNIX_AHEAD_NS (1700000000 * NS_PER_S)

struct host host;

int host_begin(void **state)
{
	host = (struct host){ .interpreter = fake_interpreter_new(py_layout_find(13, 0, false)),
			      .now_ns = HOST_START_NS };
	return 0;
}

int host_end(void **state)
{
	free(host.processes.items);
	free(host.interpreter);
	return 0;
}

REPLACES(monotonic_ns);
uint64_t __wrap_monotonic_ns(void)
{
	return host.now_ns;
}

REPLACES(unix_ns);
uint64_t __wrap_unix_ns(void)
{
	return host.now_ns + UNIX_AHEAD_NS;
}

REPLACES(thread_cpu_ns);
uint64_t __wrap_thread_cpu_ns(void)
{
	return host.examination_cnt * HOST_EXAMINATION_NS;
}

REPLACES(wait_until);
void __wrap_wait_until(struct pollfd *fds, size_t fd_cnt, uint64_t until_ns)
{
	for (bool is_woken = false; !is_woken && host.now_ns < until_ns;) {
		host.now_ns += HOST_STEP_NS;
		is_woken = kernel_step();
	}
}
