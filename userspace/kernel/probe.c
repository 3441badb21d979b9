#include "kernel/internal.h"

#include "util/descriptors.h"
#include "util/duration.h"
#include "util/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SPARE_ALLOCATION_SCRATCH_CNT 4
#define SENT_IDS_CAPACITY 32768
#define OFFERS_CAPACITY 16384
#define LEFT_OUT_CAPACITY 8192
#define PROGRAMS_CAPACITY 8192
#define LOCK_HANDOVERS_CAPACITY 2048
#define NATIVE_RING_BYTES (16U << 20)
#define DRAIN_BATCH 1024
#define ADOPT_MAX_PASSES 8
/* For the maps, the programs and their links, and what a first target takes. */
#define DESCRIPTORS_BESIDE_CPUS 104
#define DESCRIPTORS_PER_CPU 2

static int on_ring_record(void *context, void *record, size_t size)
{
	const struct probe *probe = context;

	probe->options.on_record(probe->options.context, record, size);
	return 0;
}

static int on_exec_piece(void *context, void *record, size_t size)
{
	const struct exec_taker *taker = context;

	taker->take(taker->context, record);
	return 0;
}

static int on_wake(void *context, void *record, size_t size)
{
	return 0;
}

static void size_maps(struct probe *probe)
{
	const struct probe_options *options = &probe->options;
	struct pitviper_bpf *bpf = probe->bpf;

	bpf_map__set_max_entries(bpf->maps.thread_indexes, options->slot_capacity);
	bpf_map__set_max_entries(bpf->maps.threads, options->slot_capacity);
	bpf_map__set_max_entries(bpf->maps.processes, options->slot_capacity);
	if (options->discovers) {
		bpf_map__set_max_entries(bpf->maps.offers, OFFERS_CAPACITY);
		bpf_map__set_max_entries(bpf->maps.programs, PROGRAMS_CAPACITY);
	}
	bpf_map__set_max_entries(bpf->maps.free_threads, options->slot_capacity);
	bpf_map__set_max_entries(bpf->maps.free_processes, options->slot_capacity);
	bpf_map__set_max_entries(bpf->maps.even_counters, options->counter_capacity);
	bpf_map__set_max_entries(bpf->maps.odd_counters, options->counter_capacity);
	bpf_map__set_max_entries(bpf->maps.left_out, LEFT_OUT_CAPACITY);
	bpf_map__set_max_entries(bpf->maps.sent_ids, SENT_IDS_CAPACITY);
	bpf_map__set_max_entries(bpf->maps.lock_handovers, LOCK_HANDOVERS_CAPACITY);
	bpf_map__set_max_entries(bpf->maps.cpu_scratches, libbpf_num_possible_cpus());
	if (options->samples_memory)
		bpf_map__set_max_entries(bpf->maps.allocation_scratches,
					 libbpf_num_possible_cpus() + SPARE_ALLOCATION_SCRATCH_CNT);
	if (options->native_parts) {
		bpf_map__set_max_entries(bpf->maps.native_scratches, libbpf_num_possible_cpus());
		bpf_map__set_max_entries(bpf->maps.records, NATIVE_RING_BYTES);
	}
}

/* A map of maps is never used by BPF here: the kernel ends each update of one with a grace period.
 */
static bool create_barrier(struct probe *probe)
{
	probe->barrier_inner_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, 4, 1, NULL);
	if (probe->barrier_inner_fd < 0)
		return false;

	LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = probe->barrier_inner_fd);

	probe->barrier_outer_fd =
		bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, NULL, 4, 4, 1, &options);
	return probe->barrier_outer_fd >= 0;
}

static void fix_settings(struct probe *probe)
{
	const struct probe_options *options = &probe->options;
	struct settings *settings = &probe->bpf->rodata->settings;

	*settings = options->flight;
	settings->period_ns = NS_PER_S / options->sample_hz;
	settings->exec_staleness_ns =
		probe_has_tickless_cpus() ? TICKLESS_EXEC_STALENESS_NS : EXEC_STALENESS_NS;
	settings->finds_holders = options->purpose == PROBE_SAMPLES;
	settings->marks_requests = options->marks_requests;
	settings->allocation_scratch_cnt =
		bpf_map__max_entries(probe->bpf->maps.allocation_scratches);
	settings->native_parts = options->native_parts;
	settings->counter_capacity = options->counter_capacity;
	settings->slot_capacity = options->slot_capacity;
	settings->discovers = options->discovers;
	settings->takes_all = options->takes_all;
	settings->is_patient = options->is_patient;
	probe->shared.settings = *settings;
}

static bool load(struct probe *probe)
{
	probe->bpf = pitviper_bpf__open();
	if (!probe->bpf)
		return false;
	size_maps(probe);
	fix_settings(probe);
	probe_choose_programs(probe);
	probe_prepare_resume_hook(probe);
	probe_prepare_gc_programs(probe);
	probe_prepare_flight(probe);
	if (probe->options.purpose != PROBE_SAMPLES)
		probe_size_trace_maps(probe);
	if (pitviper_bpf__load(probe->bpf) || !create_barrier(probe))
		return false;

	probe->shared.control = &probe->bpf->bss->control;
	probe->shared.history = probe_map_memory(probe, probe->bpf->maps.history);
	probe->shared.threads = probe_map_memory(probe, probe->bpf->maps.threads);
	probe->shared.processes = probe_map_memory(probe, probe->bpf->maps.processes);
	memcpy(probe->bpf->bss->heaps, probe->options.heaps, sizeof(probe->options.heaps));
	probe->records = ring_buffer__new(bpf_map__fd(probe->bpf->maps.records), on_ring_record,
					  probe, NULL);
	probe->wakes = ring_buffer__new(probe_wake_fd(probe), on_wake, NULL, NULL);
	probe->exec_pieces = ring_buffer__new(bpf_map__fd(probe->bpf->maps.exec_pieces),
					      on_exec_piece, &probe->exec_taker, NULL);
	return probe->exec_pieces && probe->shared.threads && probe->shared.processes &&
	       probe->records && probe->wakes && probe->shared.history &&
	       (probe->options.purpose == PROBE_SAMPLES || probe_map_trace_memory(probe));
}

bool probe_load(struct probe *probe, struct failure *failure)
{
	return descriptors_check_room(DESCRIPTORS_BESIDE_CPUS +
					      DESCRIPTORS_PER_CPU * libbpf_num_possible_cpus(),
				      failure) &&
	       (load(probe) || probe_explain_load_error(errno, failure));
}

bool probe_attach_scheduler(struct probe *probe, struct failure *failure)
{
	const struct pitviper_bpf *bpf = probe->bpf;
	const struct bpf_program *programs[] = { probe->options.purpose == PROBE_SAMPLES
							 ? bpf->progs.on_switch
							 : bpf->progs.on_traced_switch,
						 bpf->progs.on_waking,
						 bpf->progs.on_exec,
						 bpf->progs.on_fork,
						 bpf->progs.on_new_mapping,
						 bpf->progs.on_traced_exit,
						 bpf->progs.before_traced_exec };

	probe_attach_resume_hook(probe);
	for (size_t i = 0; i < ARRAY_LEN(programs); i++) {
		if (bpf_program__autoload(programs[i]) && !probe_attach_program(probe, programs[i]))
			return probe_explain_load_error(errno, failure);
	}
	return true;
}

struct probe *probe_new(const struct probe_options *options)
{
	struct probe *probe = alloc_zeroed(1, sizeof(*probe));

	probe->options = *options;
	probe->barrier_inner_fd = -1;
	probe->barrier_outer_fd = -1;
	probe_route_library_log();
	return probe;
}

struct probe *probe_open(const struct probe_options *options, struct failure *failure)
{
	struct probe *probe = probe_new(options);

	probe->may_use_uprobe_links = true;
	if (probe_check_btf(failure) && probe_load(probe, failure) &&
	    probe_attach_scheduler(probe, failure) && probe_attach_triggers(probe, failure) &&
	    probe_attach_sampler(probe, failure))
		return probe;
	probe_close(probe);
	return NULL;
}

void probe_detach(struct probe *probe)
{
	probe_detach_sampler(probe);
	bpf_link__destroy(probe->call_exits);
	probe->call_exits = NULL;
	while (probe->links.count)
		bpf_link__destroy(probe->links.items[--probe->links.count]);
}

void probe_close(struct probe *probe)
{
	if (!probe)
		return;
	probe_detach(probe);
	free(probe->links.items);
	ring_buffer__free(probe->records);
	ring_buffer__free(probe->wakes);
	ring_buffer__free(probe->exec_pieces);
	ring_buffer__free(probe->questions);
	vec_for_each(hook, &probe->hooks)
		bpf_link__destroy(hook->link);
	free(probe->hooks.items);
	vec_for_each(mapping, &probe->mappings)
		munmap(mapping->start, mapping->size);
	free(probe->mappings.items);
	if (probe->barrier_outer_fd >= 0)
		close(probe->barrier_outer_fd);
	if (probe->barrier_inner_fd >= 0)
		close(probe->barrier_inner_fd);
	pitviper_bpf__destroy(probe->bpf);
	free(probe);
}

struct probe_shared probe_shared(const struct probe *probe)
{
	return probe->shared;
}

uint32_t probe_thread_slot_cnt(const struct probe *probe)
{
	return min_u64(read_once(probe->shared.control->thread_high_water),
		       probe->options.slot_capacity);
}

uint32_t probe_process_slot_cnt(const struct probe *probe)
{
	return min_u64(read_once(probe->shared.control->process_high_water),
		       probe->options.slot_capacity);
}

void probe_free_thread_slot(struct probe *probe, uint32_t index)
{
	probe->shared.threads[index] = (struct thread_slot){ 0 };
	__sync_fetch_and_sub(&probe->shared.control->ended_thread_cnt, 1);
	bpf_map_update_elem(bpf_map__fd(probe->bpf->maps.free_threads), NULL, &index, BPF_ANY);
}

void probe_free_process_slot(struct probe *probe, uint32_t index)
{
	probe->shared.processes[index] = (struct process_slot){ 0 };
	bpf_map_update_elem(bpf_map__fd(probe->bpf->maps.free_processes), NULL, &index, BPF_ANY);
}

bool probe_adopt(struct probe *probe, pid_t pid, const struct py_runtime *runtime, bool awaits_exec,
		 struct failure *failure)
{
	struct control *control = probe->shared.control;

	control->adopt_runtime = runtime ? *runtime : (struct py_runtime){ 0 };
	control->adopt_awaits_exec = awaits_exec;
	control->adopt_process_index = NO_SLOT;
	control->adopt_found_no_room = false;
	/* A thread that is not followed yet may start another behind the iterator's back. */
	for (int pass = 0; pass < ADOPT_MAX_PASSES; pass++) {
		control->adopted_cnt = 0;

		int error = probe_iterate_threads(probe->bpf->progs.adopt, pid, 0);

		if (error)
			return probe_explain_load_error(error, failure);
		if (!control->adopted_cnt || control->adopt_found_no_room)
			break;
	}
	/* A thread that was ended from here may still be writing to its slot, on its own CPU. */
	if (control->adopt_met_exit)
		probe_await_old_writers(probe);
	control->adopt_met_exit = false;
	return true;
}

int probe_wake_fd(const struct probe *probe)
{
	return bpf_map__fd(probe->bpf->maps.wakes);
}

enum wake_request probe_take_wakes(struct probe *probe)
{
	const struct control *control = probe->shared.control;

	ring_buffer__consume(probe->wakes);
	return read_once(control->hurry_pending)  ? WAKE_AT_ONCE
	       : read_once(control->wake_pending) ? WAKE_SOON
						  : WAKE_NONE;
}

enum wake_request probe_acknowledge_wake(struct probe *probe)
{
	struct control *control = probe->shared.control;
	enum wake_request request = probe_take_wakes(probe);

	__atomic_store_n(&control->wake_pending, false, __ATOMIC_SEQ_CST);
	return __atomic_exchange_n(&control->hurry_pending, false, __ATOMIC_SEQ_CST) ? WAKE_AT_ONCE
										     : request;
}

void probe_read_records(struct probe *probe)
{
	ring_buffer__consume(probe->records);
}

uint64_t probe_switch_counters(struct probe *probe)
{
	struct control *control = probe->shared.control;
	uint32_t epoch = control->epoch + 1;

	control->counter_cnt[epoch % 2] = 0;
	control->cut_ns[epoch % 2] = monotonic_ns();
	__atomic_store_n(&control->epoch, epoch, __ATOMIC_SEQ_CST);
	return control->cut_ns[epoch % 2];
}

void probe_await_old_writers(struct probe *probe)
{
	bpf_map_update_elem(probe->barrier_outer_fd, &(__u32){ 0 }, &probe->barrier_inner_fd,
			    BPF_ANY);
}

void probe_drain_old_counters(struct probe *probe,
			      void (*take)(void *context, const struct counter_key *key,
					   const struct counter *counter),
			      void *context)
{
	int fd = bpf_map__fd(probe->shared.control->epoch % 2 ? probe->bpf->maps.even_counters
							      : probe->bpf->maps.odd_counters);
	struct counter_key keys[DRAIN_BATCH];
	struct counter counters[DRAIN_BATCH];
	__u32 position = 0;

	for (int error = 0; !error;) {
		__u32 count = DRAIN_BATCH;

		error = bpf_map_lookup_and_delete_batch(fd, &position, &position, keys, counters,
							&count, NULL);
		/* ENOENT comes with the last batch. */
		for (__u32 i = 0; (!error || error == -ENOENT) && i < count; i++)
			take(context, &keys[i], &counters[i]);
	}
}

bool probe_counters_are_filling(const struct probe *probe)
{
	const struct control *control = probe->shared.control;

	return read_once(control->counter_cnt[control->epoch % 2]) >
	       probe->options.counter_capacity / 2;
}

uint64_t probe_kernel_bytes(const struct probe *probe)
{
	static const char label[] = "memlock:";
	const struct bpf_map *map;
	uint64_t size = 0;

	bpf_object__for_each_map(map, probe->bpf->obj)
	{
		char path[48];

		snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", bpf_map__fd(map));

		char *facts = file_read_start(path, 4096, NULL);
		const char *line = facts ? strstr(facts, label) : NULL;

		size += line ? strtoull(line + strlen(label), NULL, 10) : 0;
		free(facts);
	}
	return size;
}
