/* Measures what tracing adds to a call, on this interpreter and CPU, in about a millisecond. */
#include "hook/thread.h"

#include "util/alloc.h"

#define CALL_CNT 256
/* The middle one counts: the first are still being specialised, and some are disturbed. */
#define ROUND_CNT 9

struct round {
	__u64 ticks;
	__u64 inner_ticks;
};

/* Between the two events of each of the callee's calls. */
static __u64 sum_inner_ticks(const struct event_buffer *buffer)
{
	__u64 ticks = 0;

	for (__u64 i = 1; i < min_u64(buffer->head.written_cnt, EVENT_BATCH_CNT); i++) {
		__u64 before = buffer->events[i - 1].ticks_and_kind;
		__u64 after = buffer->events[i].ticks_and_kind;

		if (before % (1 << EVENT_KIND_BITS) == EVENT_CALL &&
		    after % (1 << EVENT_KIND_BITS) == EVENT_LEAVE)
			ticks += (after >> EVENT_KIND_BITS) - (before >> EVENT_KIND_BITS);
	}
	return ticks;
}

static int by_ticks(const void *left, const void *right)
{
	return compare_numbers(((const struct round *)left)->ticks,
			       ((const struct round *)right)->ticks);
}

static struct round middle_round(PyObject *loop, struct event_buffer *buffer)
{
	struct round rounds[ROUND_CNT];

	for (int i = 0; i < ROUND_CNT; i++) {
		buffer->head.written_cnt = 0;

		__u64 start_ticks = read_ticks();

		succeeded(PyObject_CallFunction(loop, "i", CALL_CNT));
		rounds[i].ticks = read_ticks() - start_ticks;
		rounds[i].inner_ticks = min_u64(sum_inner_ticks(buffer), rounds[i].ticks);
	}
	qsort(rounds, ROUND_CNT, sizeof(*rounds), by_ticks);
	return rounds[ROUND_CNT / 2];
}

static struct hook_call_cost compare(PyObject *loop, PyObject *const codes[2],
				     struct event_buffer *buffer)
{
	struct round plain = middle_round(loop, buffer);

	event_source()->set_armed_for(codes, true);

	struct round traced = middle_round(loop, buffer);

	event_source()->set_armed_for(codes, false);
	/* A CPU that has just woken, or shares its core, is slow for a while. */
	plain.ticks = min_u64(plain.ticks, middle_round(loop, buffer).ticks);

	/* The cost is taken to fall inside the call in the same share as the traced time did. */
	__u64 added_ticks = excess_u64(traced.ticks, plain.ticks);
	__u64 inner_ticks = added_ticks * traced.inner_ticks / max_u64(traced.ticks, 1);

	return (struct hook_call_cost){ inner_ticks / CALL_CNT,
					(added_ticks - inner_ticks) / CALL_CNT,
					plain.ticks / CALL_CNT };
}

struct hook_call_cost calibrate(PyObject *loop, PyObject *callee)
{
	PyObject *const codes[2] = { attribute_of(loop, "__code__"),
				     attribute_of(callee, "__code__") };
	struct hook_thread *own_thread = this_thread;
	struct hook_thread stand_in = { .epoch = process.epoch,
					.stack_epoch = process.epoch,
					.buffer = calloc(1, sizeof(struct event_buffer)) };
	struct hook_call_cost cost = { 0 };

	if (codes[0] && codes[1] && stand_in.buffer &&
	    thread_resize_stack(&stand_in, FIRST_STACK_CAPACITY)) {
		this_thread = &stand_in;
		cost = compare(loop, codes, stand_in.buffer);
		this_thread = own_thread;
	}
	free(stand_in.bottom);
	free(stand_in.buffer);
	succeeded(codes[0]);
	succeeded(codes[1]);
	return cost;
}
