/*
 * The hook's end of the link to the tracer: the probe, and the wait for an answer.
 *
 * The tracer may be stopped, or starved of CPU or memory, so no wait for it is long. Until it has
 * answered, nothing is known of this thread's seccomp filter, so the hook spins and doesn't sleep.
 */
#include "hook/hook.h"

#include <errno.h>
#include <time.h>

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */
#include <sys/sdt.h>

/*
 * For all the questions about memory that come with no longer rest between them. A child that
 * starts a new Python spends it twice, after the fork and after the exec, and has 50 ms in all.
 */
#define ALLOWANCE_NS (20 * NS_PER_MS)
#define REST_NS (100 * NS_PER_MS)
/* The rest doubles while the tracer stays late, or a slow one would cost a fifth of the time. */
#define REST_DOUBLINGS_MAX 6
/* In a longer step of a spin the thread had lost its CPU, which is not the tracer's doing. */
#define LONGEST_SPIN_STEP_NS (500 * NS_PER_US)
#define REQUEST_SILENCE_NS (45 * NS_PER_MS)
#define REQUEST_POLL_NS (200 * NS_PER_US)
/* A clock that differs by more than this is in another time namespace. */
#define SAME_CLOCK_MARGIN_NS ((__s64)NS_PER_S)

__attribute__((section(".probes"))) volatile unsigned short pitviper_signal_semaphore;

__attribute__((noinline)) void tracer_signal(enum hook_signal signal, const void *addr)
{
	order_on_this_cpu();
	STAP_PROBE2(pitviper, signal, (int)signal, addr);
}

void tracer_report_phase(enum hook_phase phase)
{
	hook.status.phase = phase;
	tracer_signal(SIGNAL_STATUS, &hook.status);
}

void tracer_report_flag(__u8 *flag)
{
	if (*flag)
		return;
	*flag = true;
	tracer_signal(SIGNAL_STATUS, &hook.status);
}

/* A sibling that shares this library may have its own tracer, so that one also says goodbye. */
bool tracer_is_attached(void)
{
	const struct block *first = read_once(process.blocks.of[BLOCK_BUFFERS][0]);

	return pitviper_signal_semaphore && !read_once(process.is_dismissed) &&
	       !(first && read_once(first->is_abandoned));
}

static __u64 clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

__u64 monotonic_ticks(void)
{
	return clock_ns() + hook.clock_offset_ns;
}

static void put_question(struct hook_exchange *exchange, enum question_kind kind, __u64 size,
			 const void *addr)
{
	exchange->answer = (struct hook_answer){ 0 };
	exchange->question =
		(struct hook_question){ hook.status.session_id, exchange->question.serial + 1, kind,
					size, (__u64)addr };
	tracer_signal(SIGNAL_ASK, exchange);
}

static bool is_answered(const struct hook_exchange *exchange)
{
	return __atomic_load_n(&exchange->answered_serial, __ATOMIC_ACQUIRE) ==
	       exchange->question.serial;
}

static bool has_rested(__u64 now_ns)
{
	return now_ns - process.last_wait_end_ns >
	       REST_NS << min_u64(excess_u64(process.unanswered_cnt, 1), REST_DOUBLINGS_MAX);
}

bool tracer_may_be_asked(void)
{
	if (!is_answered(&process.exchange) &&
	    process.exchange.question.session_id == hook.status.session_id)
		return false;
	return process.waited_ns < ALLOWANCE_NS || has_rested(clock_ns());
}

static void set_clock(__u64 tracer_time_ns, __u64 asked_ns, __u64 now_ns)
{
	__s64 offset_ns = (__s64)(tracer_time_ns - now_ns);

	if (!hook.clock_offset_ns && now_ns - asked_ns < SAME_CLOCK_MARGIN_NS &&
	    (offset_ns > SAME_CLOCK_MARGIN_NS || offset_ns < -SAME_CLOCK_MARGIN_NS))
		hook.clock_offset_ns = offset_ns;
}

enum answer_kind tracer_ask(enum question_kind kind, __u64 size, const void *addr)
{
	struct hook_exchange *exchange = &process.exchange;
	__u64 asked_ns = clock_ns();

	if (has_rested(asked_ns))
		process.waited_ns = 0;
	/* A yes goes stale, but a no that came late still holds. */
	if (exchange->answer.kind == ANSWER_NO &&
	    exchange->question.session_id == hook.status.session_id)
		return ANSWER_NO;
	put_question(exchange, kind, size, addr);

	/* From here, since the thread may have lost its CPU before the question was out. */
	__u64 now_ns = clock_ns();
	__u64 deadline_ns = now_ns + excess_u64(ALLOWANCE_NS, process.waited_ns);

	while (!is_answered(exchange) && now_ns < deadline_ns && pitviper_signal_semaphore) {
		__u64 before_ns = now_ns;

		now_ns = clock_ns();
		process.waited_ns += min_u64(now_ns - before_ns, LONGEST_SPIN_STEP_NS);
	}

	enum answer_kind answer = is_answered(exchange) ? exchange->answer.kind : ANSWER_NONE;

	process.last_wait_end_ns = clock_ns();
	if (answer == ANSWER_NONE || answer == ANSWER_NOT_FOLLOWED) {
		process.waited_ns = ALLOWANCE_NS;
		process.unanswered_cnt++;
	} else {
		process.unanswered_cnt = 0;
		set_clock(exchange->answer.tracer_time_ns, asked_ns, process.last_wait_end_ns);
	}
	return answer;
}

enum answer_kind tracer_request(struct hook_exchange *exchange, enum question_kind kind, __u64 size)
{
	int error = errno;

	put_question(exchange, kind, size, NULL);
	for (__u64 heard_ns = clock_ns(), tracer_time_ns = 0;;) {
		/* Read first, so that time which this thread loses isn't taken for silence. */
		__u64 now_ns = clock_ns();

		if (is_answered(exchange))
			break;
		if (read_once(exchange->answer.tracer_time_ns) != tracer_time_ns) {
			tracer_time_ns = read_once(exchange->answer.tracer_time_ns);
			heard_ns = now_ns;
		}
		if (now_ns - heard_ns > REQUEST_SILENCE_NS || !pitviper_signal_semaphore) {
			exchange->question.serial++;
			tracer_report_flag(&hook.status.missed_request);
			break;
		}
		if (read_once(exchange->answer.may_sleep))
			clock_nanosleep(CLOCK_MONOTONIC, 0,
					&(struct timespec){ 0, REQUEST_POLL_NS }, NULL);
	}
	errno = error;
	return is_answered(exchange) ? exchange->answer.kind : ANSWER_NONE;
}
