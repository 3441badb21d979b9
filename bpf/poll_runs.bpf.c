/* Joins the polls of one wait: see poll_run.h. */
#include "flight.bpf.h"

/* At a switch-out, once the kind of the new wait is known. */
__noinline int poll_run_note_switch(struct thread_slot *thread)
{
	if (!thread)
		return 0;
	struct thread_clock *clock = &thread->clock;
	struct poll_run *run = &thread->poll_run;
	bool may_go_on = run->timed_out_ns && poll_run_is_open(run, clock);
	struct blocking_call call;

	arch_blocking_call(bpf_get_current_task_btf(), &call);
	/* The program asked for none of these. Outside a system call, it is a page fault. */
	if (may_go_on &&
	    (clock->wait_kind == TIME_GIL || clock->wait_kind == TIME_RUNQUEUE || call.number < 0))
		return 0;

	__u64 timeout_ns = clock->wait_kind == TIME_POLL ? arch_poll_timeout_ns(NULL, &call) : 0;
	__s64 fd = timeout_ns ? waited_descriptor(NULL, &call) : -1;

	if (may_go_on && fd == run->fd) {
		run->earlier_ns += run->timeout_ns;
	} else {
		watch_end_polls(thread, run->timed_out_ns);
		*run = (struct poll_run){ .start_ns = fd >= 0 ? clock->left_ns : 0, .fd = fd };
	}
	run->timeout_ns = timeout_ns;
	run->cpu_ns = clock->total_ns[TIME_CPU];
	run->timed_out_ns = 0;
	clock->earlier_ns = run->earlier_ns;
	return 0;
}

/* As one of its polls returns. */
__noinline int poll_run_note_return(struct thread_slot *thread, __u64 now_ns, __u64 was_walked)
{
	if (!thread)
		return 0;
	struct poll_run *run = &thread->poll_run;

	if (was_walked)
		run->stack_id = thread->clock.stack_id;
	if (now_ns + POLL_HEAD_START_NS >= thread->clock.left_ns + run->timeout_ns) {
		run->timed_out_ns = now_ns;
		return 0;
	}
	watch_end_polls(thread, now_ns);
	run->start_ns = 0;
	return 0;
}
