/*
 * One perf event per CPU: one per thread would reprogram a timer at each of the target's switches.
 *
 * Each CPU has a period of its own. An interrupt holds up its CPU, and so the threads on other CPUs
 * that wait for it. If their timers always followed it at the same distance, they would keep
 * finding those threads at the same point. With unequal periods, that distance takes every value.
 */
#include "kernel/internal.h"

#include "util/file.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CPU_LIST_MAX_BYTES 4096
#define TWO_SLOWEST_TICKS_US 20000
/* Samples count alike, so this bounds how much more one CPU's may weigh than another's. */
#define PERIOD_SPREAD 0.004
#define GOLDEN_RATIO 1.6180339887

/* Multiples of the golden ratio are as far apart as can be, however many CPUs there are. */
static uint64_t period_on_cpu_ns(int cpu, uint32_t sample_hz)
{
	double place = fmod((cpu + 1) * GOLDEN_RATIO, 1);

	return (uint64_t)((double)NS_PER_S / sample_hz * (1 + PERIOD_SPREAD * place));
}

int probe_open_cpu_clock(pid_t pid, int cpu, uint32_t sample_hz)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_on_cpu_ns(cpu, sample_hz),
		.disabled = true,
		.exclude_idle = true,
	};

	return (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static const struct bpf_program *sampling_program(const struct probe *probe)
{
	if (probe->options.purpose != PROBE_SAMPLES)
		return probe->bpf->progs.on_traced_sample;
	return probe->options.follows_tasks ? probe->bpf->progs.on_task_sample
					    : probe->bpf->progs.on_sample;
}

/* A CPU that is offline is left without, which is no failure. */
static bool sample_cpu(struct probe *probe, int cpu, struct failure *failure)
{
	struct cpu_sampler *sampler = &probe->samplers.items[cpu];

	sampler->fd = probe_open_cpu_clock(-1, cpu, probe->options.sample_hz);
	sampler->was_refused = sampler->fd < 0 && (errno == EACCES || errno == EPERM);
	if (sampler->fd < 0)
		return errno == ENODEV || probe_explain_perf_error(errno, failure);
	sampler->link = bpf_program__attach_perf_event(sampling_program(probe), sampler->fd);
	if (sampler->link)
		return true;
	probe_explain_load_error(errno, failure);
	close(sampler->fd);
	return false;
}

static char *read_online_cpus(void)
{
	return file_read_start("/sys/devices/system/cpu/online", CPU_LIST_MAX_BYTES, NULL);
}

/* Without any, the file is missing, or has a blank line or (null). */
bool probe_has_tickless_cpus(void)
{
	char *list = file_read_start("/sys/devices/system/cpu/nohz_full", CPU_LIST_MAX_BYTES, NULL);
	bool has_any = list && strpbrk(list, "0123456789");

	free(list);
	return has_any;
}

bool probe_attach_sampler(struct probe *probe, struct failure *failure)
{
	probe->online_cpus = read_online_cpus();
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		vec_push(&probe->samplers, (struct cpu_sampler){ 0 });
		if (!sample_cpu(probe, cpu, failure))
			return false;
	}
	return true;
}

void probe_detach_sampler(struct probe *probe)
{
	vec_for_each(sampler, &probe->samplers)
		bpf_link__destroy(sampler->link);
	free(probe->samplers.items);
	free(probe->online_cpus);
	probe->online_cpus = NULL;
	memset(&probe->samplers, 0, sizeof(probe->samplers));
}

static bool advances_within(int fd, useconds_t pause_us)
{
	uint64_t first_ns, second_ns;

	if (read(fd, &first_ns, sizeof(first_ns)) <= 0)
		return false;
	if (pause_us)
		usleep(pause_us);
	return read(fd, &second_ns, sizeof(second_ns)) > 0 && second_ns != first_ns;
}

/*
 * The kernel stops a CPU's events for good when it goes offline. Without a stable TSC, their clock
 * can also stand still until the next tick.
 */
static bool still_counts(int fd)
{
	return advances_within(fd, 0) || advances_within(fd, TWO_SLOWEST_TICKS_US);
}

void probe_follow_cpus(struct probe *probe, bool thorough,
		       void (*on_change)(void *context, int cpu, bool is_online), void *context)
{
	char *online = read_online_cpus();
	bool has_changed = online && probe->online_cpus && strcmp(online, probe->online_cpus) != 0;
	struct failure ignored;

	free(probe->online_cpus);
	probe->online_cpus = online;
	for (int cpu = 0; (thorough || has_changed) && cpu < (int)probe->samplers.count; cpu++) {
		struct cpu_sampler *sampler = &probe->samplers.items[cpu];

		if (sampler->link && still_counts(sampler->fd))
			continue;
		if (sampler->link) {
			bpf_link__destroy(sampler->link);
			sampler->link = NULL;
			sampler->was_lost = true;
			on_change(context, cpu, false);
		}
		if (sample_cpu(probe, cpu, &ignored) && sampler->link) {
			sampler->was_lost = false;
			on_change(context, cpu, true);
		}
	}
}

uint32_t probe_lost_cpu_cnt(const struct probe *probe)
{
	uint32_t count = 0;

	vec_for_each(sampler, &probe->samplers)
		count += sampler->was_lost;
	return count;
}

uint32_t probe_refused_cpu_cnt(const struct probe *probe)
{
	uint32_t count = 0;

	vec_for_each(sampler, &probe->samplers)
		count += sampler->was_refused;
	return count;
}
