/* Does to the slots what the BPF programs do. The clocks and the walker are the real ones. */
#include "kernel.h"

#include "cpython/walker.h"
#include "timekeeping.h"
#include "util/text.h"
#include "walk/names.h"

struct probe kernel;
struct control control;
struct settings settings;

__u64 read_time_ns(void)
{
	return host.now_ns;
}

__u32 read_random(void)
{
	return hash_step(0, host.now_ns) >> 32;
}

int count_time(struct thread_slot *thread, const struct counter_key *key,
	       const struct counter *amount, __u32 epoch)
{
	counter_add(
		&((struct counter_entry *)table_upsert(&kernel.counters[epoch % 2], key))->counter,
		amount);
	return 0;
}

int history_write(const struct thread_slot *thread, const struct history_entry *source)
{
	uint64_t number = control.history.entry_cnt++;
	struct history_entry *entry =
		(struct history_entry *)&kernel.shared.history[number % settings.history_capacity];

	*entry = *source;
	entry->thread_id = thread->id;
	entry->written_ns = host.now_ns;
	entry->serial = number + 1;
	return 0;
}

static struct kernel_task *task_of(const struct host_process *process)
{
	return &kernel.tasks[process - host.processes.items];
}

static struct process_slot *slot_of(const struct kernel_task *task)
{
	return &kernel.shared.processes[task->thread->process_index];
}

static uint32_t told_of(const struct table *table, uint64_t key)
{
	const struct told *told = table_find(table, &key);

	return told ? told->value : 0;
}

uint64_t kernel_cgroups_id(const struct host_process *process)
{
	return hash_text(0, host_cgroup_of(process));
}

static void ring(__u32 *is_pending)
{
	kernel.has_rung |= !*is_pending;
	*is_pending = true;
}

static void send(const void *record, size_t size)
{
	vec_push(&kernel.records, (struct queued_record){ alloc_copy(record, size), size });
}

static bool is_unsent(uint64_t id)
{
	uint32_t sent_cnt = kernel.sent_ids.count;

	id ^= control.sent_salt;
	return table_intern(&kernel.sent_ids, &id) == sent_cnt;
}

static uint64_t walk_task(const struct kernel_task *task)
{
	struct walk *walk = kernel.walk;

	walker_read_stack(walk,
			  &(struct walker_request){ &host.interpreter->reader,
						    &slot_of(task)->runtime, FAKE_THREAD_POINTER });
	if (!is_unsent(walk->stack.stack_id))
		return walk->stack.stack_id;
	for (uint32_t i = 0; i < walk->stack.frame_cnt; i++) {
		walk_describe_code(walk, walk->code_addrs[i], walk->stack.frames[i].function_id);
		send(&walk->code, code_record_size(&walk->code));
	}
	send(&walk->stack, stack_record_size(&walk->stack));
	return walk->stack.stack_id;
}

static void advance(struct kernel_task *task)
{
	timekeeping_advance(task->thread, &(struct sched_counters){ task->exec_ns });
}

static uint32_t free_slot_index(void)
{
	uint32_t index = 0;

	while (index < settings.slot_capacity &&
	       (kernel.shared.processes[index].id || kernel.shared.threads[index].id))
		index++;
	return index;
}

bool kernel_follow(const struct host_process *process, const struct py_runtime *runtime)
{
	struct kernel_task *task = task_of(process);
	uint32_t index = task->thread ? task->thread->process_index : free_slot_index();

	if (index == settings.slot_capacity)
		return false;
	control.adopt_process_index = index;
	if (task->thread)
		return true;

	uint64_t id = ++control.last_id, start_ns = HOST_START_NS + process->start_ms * NS_PER_MS;

	kernel.shared.processes[index] = (struct process_slot){
		.id = id,
		.image_id = id,
		.cgroups_id = kernel_cgroups_id(process),
		.start_time_ns = start_ns,
		.live_thread_cnt = 1,
		.pid = process->pid,
		.comm = "python",
		.runtime = *runtime,
	};
	kernel.shared.processes[index].runtime.image_id = id;
	task->thread = &kernel.shared.threads[index];
	*task->thread = (struct thread_slot){ .process_index = index,
					      .thread_pointer = FAKE_THREAD_POINTER,
					      .id = ++control.last_id,
					      .tid = process->pid,
					      .process_id = id,
					      .start_time_ns = start_ns };
	timekeeping_start(task->thread, &(struct sched_counters){ task->exec_ns });
	task->thread->clock.wait_kind = task->is_running ? TIME_CPU : TIME_SLEEP;
	control.thread_high_water = control.process_high_water =
		max_u64(control.thread_high_water, index + 1);
	return true;
}

static void offer(const struct host_process *process, bool needs_learning)
{
	struct kernel_task *task = task_of(process);
	struct candidate_record record = { RECORD_CANDIDATE,
					   process->pid,
					   kernel_cgroups_id(process),
					   process->program_id,
					   task->sample_cnt >= BUSY_SAMPLE_CNT,
					   needs_learning,
					   host.now_ns };

	task->offered_cgroups_id = record.cgroups_id;
	if (told_of(&kernel.memberships, record.cgroups_id) == MEMBERSHIP_OUTSIDE)
		return;
	send(&record, sizeof(record));
	ring(needs_learning ? &control.hurry_pending : &control.wake_pending);
}

static void describe(const struct host_process *process, struct process_slot *slot)
{
	size_t arguments_sz;
	struct proc_words words = host_words_of(process, &arguments_sz);
	struct exec_piece piece = { slot->image_id, arguments_sz, words.size };

	memcpy(piece.bytes, words.bytes, words.size);
	vec_push(&kernel.exec_pieces, piece);
	free(words.bytes);
	slot->executable_id = slot->header_digest = process->program_id;
	slot->runs_known_python = true;
	slot->exec_ns = host.now_ns;
}

static void exec(const struct host_process *process)
{
	uint32_t known = told_of(&kernel.executables, process->program_id);
	uint32_t membership = told_of(&kernel.memberships, kernel_cgroups_id(process));
	bool needs_learning =
		known ? known == TOLD_PYTHON && !membership
		      : membership != MEMBERSHIP_OUTSIDE && control.learning_allowance-- > 0;

	if (known == TOLD_PYTHON && (settings.takes_all || membership == MEMBERSHIP_INSIDE) &&
	    kernel_follow(process, &host.interpreter->runtime)) {
		describe(process, slot_of(task_of(process)));
		if (needs_learning || !settings.is_patient)
			ring(needs_learning ? &control.hurry_pending : &control.wake_pending);
	} else if (known != TOLD_NOT_PYTHON || membership != MEMBERSHIP_INSIDE) {
		offer(process, needs_learning);
	}
}

void kernel_scan(void)
{
	vec_for_each(process, &host.processes) {
		struct kernel_task *task = task_of(process);

		if (!host_is_alive(process))
			continue;
		if (!task->thread && task->offered_cgroups_id != kernel_cgroups_id(process))
			offer(process, false);
		if (task->thread && slot_of(task)->cgroups_id != kernel_cgroups_id(process)) {
			slot_of(task)->cgroups_id = kernel_cgroups_id(process);
			ring(&control.hurry_pending);
		}
	}
}

static void sample(const struct host_process *process)
{
	struct kernel_task *task = task_of(process);

	if (task->thread) {
		advance(task);
		task->thread->sample_cnt++;
		timekeeping_count_sample(
			task->thread,
			&(struct counter_key){ walk_task(task), task->thread->id, TIME_CPU }, 0);
		return;
	}

	struct program_key key = { "other", settings.takes_all ? 0 : process->program_id,
				   kernel_cgroups_id(process) };

	if (process->is_python)
		memcpy(key.comm, "python", sizeof("python"));

	struct program_entry *entry = table_upsert(&kernel.programs[control.epoch % 2], &key);

	entry->samples = (struct program_samples){ entry->samples.count + 1, process->pid };
	if (++task->sample_cnt == BUSY_SAMPLE_CNT || task->offered_cgroups_id != key.cgroups_id)
		offer(process, false);
}

static void set_running(struct kernel_task *task, bool is_running)
{
	struct thread_slot *thread = task->thread;

	if (thread && is_running && !task->is_running) {
		uint64_t weight_ns = timekeeping_draw_wait(thread, host.now_ns);

		thread->clock.stack_id = weight_ns ? walk_task(task) : 0;
		timekeeping_end_wait(thread, host.now_ns, weight_ns);
	} else if (thread && !is_running && task->is_running) {
		advance(task);
		timekeeping_begin_wait(thread);
		thread->clock.wait_kind = TIME_SLEEP;
	}
	task->is_running = is_running;
}

static void end(const struct host_process *process)
{
	struct kernel_task *task = task_of(process);

	set_running(task, true);
	set_running(task, false);
	if (!task->thread)
		return;
	timekeeping_close_entry(task->thread);
	task->thread->clock.ended = true;
	slot_of(task)->exit_signal = process->exit_signal;
	slot_of(task)->live_thread_cnt = 0;
	task->thread = NULL;
	if (!settings.is_patient)
		ring(&control.wake_pending);
}

bool kernel_step(void)
{
	uint64_t now_ms = host_ms();

	vec_for_each(process, &host.processes) {
		struct kernel_task *task = task_of(process);

		if (task->is_running) {
			task->exec_ns += HOST_STEP_NS;
			if (!(host.now_ns % settings.period_ns))
				sample(process);
		}
		if (process->start_ms == now_ms) {
			task->is_running = true;
			exec(process);
		}
		if (process->end_ms == now_ms)
			end(process);
		else if (host_is_alive(process))
			set_running(task, (now_ms - process->start_ms) %
							  (process->run_ms + process->sleep_ms) <
						  process->run_ms);
	}
	return kernel.has_rung;
}
