/* Puts the current thread's stack under its asyncio task, and those that await that. */
#include "send.bpf.h"
#include "walk/running_task.h"

/* Types are remembered for about a second. */
#define SALT_LIFE_BITS 30

/* stacks.bpf.c has it. */
int walk_describe_task_name(struct walk *walk, __u64 addr, __u64 id);

static __always_inline bool send_task_name(struct walk *walk, __u64 addr, __u64 id)
{
	if (was_sent(id))
		return true;
	if (!walk_describe_task_name(walk, addr, id) ||
	    !send_record(&walk->code, code_record_size(&walk->code)))
		return false;
	mark_sent(id);
	return true;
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
		cpu->send_failed |=
			!send_task_name(walk, walk->code_addrs[index], link->function_id);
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
	const struct task_runtime *runtime =
		bpf_map_lookup_elem(&task_runtimes, &(__u32){ thread->process_index });
	struct walk *walk = &cpu->walk;
	struct task_walk *tasks = &walk->tasks;
	__u64 stack_id = walk->stack.stack_id;

	tasks->step_id = 0;
	if (runtime && read_once(runtime->image_id) == process->image_id) {
		bpf_probe_read_kernel(&tasks->kinds.heap, sizeof(runtime->heap), &runtime->heap);
		tasks->kinds.salt = hash_pair(process->image_id, cpu->now_ns >> SALT_LIFE_BITS);
		tasks->running_tasks_addr = runtime->running_tasks_addr;
		tasks->own_pid = runtime->own_pid;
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
