/* Reads the current process's objects: the task that a stack belongs to, and its endpoint. */
#include "send.bpf.h"
#include "walk/endpoints.h"

/* Types are remembered for about a second. */
#define SALT_LIFE_BITS 30

/* From the loader, by layout_index. */
struct py_heap heaps[PY_LAYOUT_MAX_CNT];
__u64 known_marks[1 << KNOWN_MARK_BITS];
__u8 entry_hints[RULE_CNT][RULE_MAX_PHRASES];

__noinline int enter_heap(const struct process_slot *process, struct cpu_scratch *cpu)
{
	if (!process || !cpu)
		return 0;
	struct task_walk *tasks = &cpu->walk.tasks;
	__u64 index = process->runtime.layout_index % PY_LAYOUT_MAX_CNT;
	bool has_asyncio = read_once(process->tasks.image_id) == process->image_id;

	/* Linux 6.12's verifier forgets the bounds of an index if it is compared as index + 1. */
	if (cpu->heap_bit != 1ULL << index)
		bpf_probe_read_kernel(&tasks->kinds.heap, sizeof(*heaps), &heaps[index]);
	cpu->heap_bit = 1ULL << index;
	tasks->kinds.salt = hash_pair(process->image_id, cpu->now_ns >> SALT_LIFE_BITS);
	tasks->running_tasks_addr = has_asyncio ? process->tasks.running_tasks_addr : 0;
	tasks->own_pid = has_asyncio ? process->tasks.own_pid : 0;
	return 0;
}

/* Leaves it in the walk's labels. */
__noinline int find_current_endpoint(struct process_slot *process, struct cpu_scratch *cpu)
{
	if (!process || !cpu)
		return 0;
	struct walk *walk = &cpu->walk;

	enter_heap(process, cpu);
	if (process->searches_left_cnt)
		process->searches_left_cnt--;
	walk->endpoints.serving = process->serving;
	find_thread_endpoint(walk);
	if (walk->endpoints.serving <= process->serving)
		return 0;
	process->serving = walk->endpoints.serving;
	/* Before 3.14, only the recorder can find where asyncio keeps the running tasks. */
	if (process->serving == SERVES_IN_TASKS)
		wake_recorder();
	return 0;
}

static long send_link_step(__u32 step, void *context)
{
	struct cpu_scratch *cpu = ((struct scratch_ref *)context)->cpu;
	struct walk *walk = &cpu->walk;
	__u64 index = bounded(step, STACK_MAX_FRAMES - 1);
	const struct raw_frame *link = &walk->stack.frames[index];

	if (link->instruction_off > LINK_LAST)
		cpu->send_failed |=
			!send_function(walk, walk->code_addrs[index], link->function_id);
	else if (link->instruction_off == LINK_TASK && link->function_id)
		cpu->send_failed |= !send_text(walk, walk->code_addrs[index], link->function_id);
	return REPEAT_CONTINUE;
}

/*
 * Follows walk_current_stack(), and returns the id to count under. Afterwards the thread's
 * step_start_ns is when its task's step was first seen.
 */
__noinline __u64 link_current_stack(struct thread_slot *thread, const struct process_slot *process,
				    struct cpu_scratch *cpu)
{
	if (!thread || !process || !cpu)
		return 0;
	struct walk *walk = &cpu->walk;
	struct task_walk *tasks = &walk->tasks;
	__u64 stack_id = walk->stack.stack_id;

	tasks->step_id = 0;
	if (is_understood(process)) {
		enter_heap(process, cpu);
		tasks->loop = thread->loop;
		if (walk_link_stack(walk)) {
			stack_id = walk->stack.stack_id;
			send_stack(cpu, send_link_step);
		}
		thread->loop = tasks->loop;
	}
	if (tasks->step_id != thread->step_id)
		thread->step_start_ns = thread->clock.since_ns;
	thread->step_id = tasks->step_id;
	return stack_id;
}
