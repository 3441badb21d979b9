/* kernel/probe.h, on the scripted kernel. */
#include "kernel.h"

#include "cpython/walker.h"
#include "timekeeping_ports.h"

REPLACES(probe_open);
struct probe *__wrap_probe_open(const struct probe_options *options, struct failure *failure)
{
	control = (struct control){ 0 };
	settings = options->flight;
	settings.period_ns = NS_PER_S / options->sample_hz;
	settings.slot_capacity = options->slot_capacity;
	settings.takes_all = options->takes_all;
	settings.is_patient = options->is_patient;
	kernel = (struct probe){
		.options = *options,
		.shared = { settings, &control,
			    alloc_zeroed(settings.slot_capacity, sizeof(struct thread_slot)),
			    alloc_zeroed(settings.slot_capacity, sizeof(struct process_slot)),
			    alloc_zeroed(settings.history_capacity, sizeof(struct history_entry)) },
		.tasks = alloc_zeroed(host.processes.count, sizeof(struct kernel_task)),
		.walk = walker_new(),
		.counters = { TABLE_OF(struct counter_entry), TABLE_OF(struct counter_entry) },
		.programs = { TABLE_OF(struct program_entry), TABLE_OF(struct program_entry) },
		.executables = TABLE_OF(struct told),
		.memberships = TABLE_OF(struct told),
		.sent_ids = SET_OF(uint64_t),
	};
	for (size_t i = 0; i < host.processes.count; i++)
		kernel.tasks[i].is_running =
			!host.processes.items[i].start_ms && host.processes.items[i].run_ms;
	return &kernel;
}

REPLACES(probe_detach);
void __wrap_probe_detach(struct probe *probe)
{
}

REPLACES(probe_close);
void __wrap_probe_close(struct probe *probe)
{
	struct table *tables[] = { &probe->counters[0], &probe->counters[1], &probe->programs[0],
				   &probe->programs[1], &probe->executables, &probe->memberships,
				   &probe->sent_ids };

	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		table_clear(tables[i]);
	vec_for_each(record, &probe->records)
		free(record->bytes);
	free(probe->records.items);
	free(probe->exec_pieces.items);
	free(probe->shared.threads);
	free(probe->shared.processes);
	free((void *)probe->shared.history);
	free(probe->tasks);
	walker_free(probe->walk);
}

REPLACES(probe_shared);
struct probe_shared __wrap_probe_shared(const struct probe *probe)
{
	return probe->shared;
}

REPLACES(probe_thread_slot_cnt);
uint32_t __wrap_probe_thread_slot_cnt(const struct probe *probe)
{
	return control.thread_high_water;
}

REPLACES(probe_process_slot_cnt);
uint32_t __wrap_probe_process_slot_cnt(const struct probe *probe)
{
	return control.process_high_water;
}

REPLACES(probe_free_thread_slot);
void __wrap_probe_free_thread_slot(struct probe *probe, uint32_t index)
{
	probe->shared.threads[index] = (struct thread_slot){ 0 };
}

REPLACES(probe_free_process_slot);
void __wrap_probe_free_process_slot(struct probe *probe, uint32_t index)
{
	probe->shared.processes[index] = (struct process_slot){ 0 };
}

REPLACES(probe_adopt);
bool __wrap_probe_adopt(struct probe *probe, pid_t pid, const struct py_runtime *runtime,
			bool awaits_exec, struct failure *failure)
{
	control.adopt_process_index = NO_SLOT;
	control.adopt_found_no_room = host_find(pid) && !kernel_follow(host_find(pid), runtime);
	return true;
}

REPLACES(probe_scan);
bool __wrap_probe_scan(struct probe *probe, struct failure *failure)
{
	kernel_scan();
	return true;
}

REPLACES(probe_identify);
struct process_identity __wrap_probe_identify(struct probe *probe, pid_t pid)
{
	const struct host_process *process = host_find(pid);

	return process ? (struct process_identity){ process->program_id, 1,
						    kernel_cgroups_id(process) }
		       : (struct process_identity){ 0 };
}

REPLACES(probe_describe_peer);
void __wrap_probe_describe_peer(struct probe *probe, pid_t tid, uint32_t fd, struct peer *out)
{
	out->kind = PEER_NONE;
}

REPLACES(probe_tell_executable);
void __wrap_probe_tell_executable(struct probe *probe, uint64_t id,
				  const struct known_executable *known)
{
	((struct told *)table_upsert(&probe->executables, &id))->value =
		!known			     ? 0
		: known->place.header_digest ? TOLD_PYTHON
					     : TOLD_NOT_PYTHON;
}

REPLACES(probe_tell_membership);
void __wrap_probe_tell_membership(struct probe *probe, uint64_t cgroups_id,
				  enum membership membership)
{
	((struct told *)table_upsert(&probe->memberships, &cgroups_id))->value = membership;
}

REPLACES(probe_read_exec_pieces);
void __wrap_probe_read_exec_pieces(struct probe *probe,
				   void (*take)(void *context, const struct exec_piece *piece),
				   void *context)
{
	vec_for_each(piece, &probe->exec_pieces)
		take(context, piece);
	probe->exec_pieces.count = 0;
}

REPLACES(probe_read_records);
void __wrap_probe_read_records(struct probe *probe)
{
	vec_for_each(record, &probe->records) {
		probe->options.on_record(probe->options.context, record->bytes, record->size);
		free(record->bytes);
	}
	probe->records.count = 0;
}

REPLACES(probe_wake_fd);
int __wrap_probe_wake_fd(const struct probe *probe)
{
	return -1;
}

REPLACES(probe_take_wakes);
enum wake_request __wrap_probe_take_wakes(struct probe *probe)
{
	probe->has_rung = false;
	return control.hurry_pending ? WAKE_AT_ONCE : control.wake_pending ? WAKE_SOON : WAKE_NONE;
}

REPLACES(probe_acknowledge_wake);
enum wake_request __wrap_probe_acknowledge_wake(struct probe *probe)
{
	enum wake_request request = __wrap_probe_take_wakes(probe);

	host.look_cnt++;
	control.hurry_pending = control.wake_pending = false;
	return request;
}

REPLACES(probe_switch_counters);
uint64_t __wrap_probe_switch_counters(struct probe *probe)
{
	return control.cut_ns[++control.epoch % 2] = host.now_ns;
}

REPLACES(probe_await_old_writers);
void __wrap_probe_await_old_writers(struct probe *probe)
{
}

REPLACES(probe_drain_old_counters);
void __wrap_probe_drain_old_counters(struct probe *probe,
				     void (*take)(void *context, const struct counter_key *key,
						  const struct counter *counter),
				     void *context)
{
	struct table *old = &probe->counters[(control.epoch + 1) % 2];

	table_for_each(const struct counter_entry, entry, old)
		take(context, &entry->key, &entry->counter);
	table_clear(old);
}

REPLACES(probe_drain_old_programs);
void __wrap_probe_drain_old_programs(struct probe *probe,
				     void (*take)(void *context, const struct program_key *key,
						  const struct program_samples *samples),
				     void *context)
{
	struct table *old = &probe->programs[(control.epoch + 1) % 2];

	table_for_each(const struct program_entry, entry, old)
		take(context, &entry->key, &entry->samples);
	table_clear(old);
}

REPLACES(probe_counters_are_filling);
bool __wrap_probe_counters_are_filling(const struct probe *probe)
{
	return false;
}

REPLACES(probe_watches_all_calls);
bool __wrap_probe_watches_all_calls(const struct probe *probe)
{
	return false;
}

REPLACES(probe_refused_cpu_cnt);
uint32_t __wrap_probe_refused_cpu_cnt(const struct probe *probe)
{
	return 0;
}

REPLACES(probe_kernel_bytes);
uint64_t __wrap_probe_kernel_bytes(const struct probe *probe)
{
	return 0;
}

REPLACES(probe_lost_cpu_cnt);
uint32_t __wrap_probe_lost_cpu_cnt(const struct probe *probe)
{
	return 0;
}

REPLACES(probe_follow_cpus);
void __wrap_probe_follow_cpus(struct probe *probe, bool thorough,
			      void (*on_change)(void *context, int cpu, bool is_online),
			      void *context)
{
}
