/* One tracer's stay in this process: its start, its pauses, a fork, and its end. */
#include "hook/stack.h"

#include <sys/mman.h>

/* Arming and disarming make the interpreter redo its code, so a short pause isn't worth that. */
#define PAUSED_EVENTS_BEFORE_DISARMING 20000
/* A clock that differs by more than this is in another time namespace. */
#define SAME_CLOCK_MARGIN_NS (6 * NS_PER_S)

struct hook hook;

static PyObject *gc_callbacks, *own_gc_callback;
static __u32 paused_event_cnt;

static void renew_epoch(void)
{
	__atomic_store_n(&hook.process->epoch,
			 __atomic_add_fetch(&hook.epoch_cnt, 1, __ATOMIC_RELAXED),
			 __ATOMIC_RELEASE);
}

/* Another thread may change its mind while this one is inside the interpreter. */
static void arm_as_needed(void)
{
	struct hook_header *header = &hook.process->area->header;
	bool was_wanted;

	write_once(header->is_armed, false);
	do {
		was_wanted = hook.is_active && !read_once(hook.is_paused);
		event_source()->set_armed(was_wanted);
	} while (was_wanted != (read_once(hook.is_active) && !read_once(hook.is_paused)));
	write_once(header->is_armed, was_wanted && !hook.is_finalizing);
}

void session_mark_paused(bool is_paused)
{
	if (hook.is_paused == is_paused)
		return;
	tracer_signal(is_paused ? SIGNAL_PAUSE : SIGNAL_RESUME, NULL);
	hook.is_paused = is_paused;
	write_once(hook.process->area->header.is_armed, false);
	paused_event_cnt = 0;
	renew_epoch();
}

void session_set_paused(bool is_paused)
{
	hook_lock();

	bool resumes = hook.is_paused && !is_paused;

	session_mark_paused(is_paused);
	hook_unlock();
	if (resumes) {
		arm_as_needed();
		stack_send_own();
	}
}

void session_watch_switches(void)
{
	if (hook.watches_switches)
		return;
	hook.watches_switches = true;
	arm_as_needed();
}

static void watch_collections(PyObject *callback)
{
	PyObject *gc = PyImport_ImportModule("gc");

	if (gc && !gc_callbacks)
		gc_callbacks = PyObject_GetAttrString(gc, "callbacks");
	succeeded(gc);
	if (!gc_callbacks) {
		PyErr_Clear();
		return;
	}
	Py_IncRef(callback);
	own_gc_callback = callback;
	succeeded(PyObject_CallMethod(gc_callbacks, "append", "(O)", callback));
}

void session_end(void)
{
	if (!__atomic_exchange_n(&hook.is_active, false, __ATOMIC_ACQ_REL))
		return;

	struct saved_error error = save_error();
	struct hook_area *area = hook.process->area;

	renew_epoch();
	event_source()->set_armed(false);
	event_source()->release();
	if (own_gc_callback)
		succeeded(PyObject_CallMethod(gc_callbacks, "remove", "(O)", own_gc_callback));
	Py_DecRef(own_gc_callback);
	own_gc_callback = NULL;
	/* The recorder reads the last names before it lets go of the probe. */
	if (area && !tracer_is_attached())
		madvise(area->names, sizeof(area->names), MADV_REMOVE);
	restore_error(error);
}

static void take_settings(const struct hook_header *header)
{
	hook.settings = header->settings;
	hook.clock_offset_ns = 0;

	__s64 offset_ns = (__s64)(hook.settings.tracer_time_ns - monotonic_ticks());

	if (offset_ns > (__s64)SAME_CLOCK_MARGIN_NS || offset_ns < -(__s64)SAME_CLOCK_MARGIN_NS)
		hook.clock_offset_ns = offset_ns;
}

bool session_begin(const struct session_tools *tools)
{
	session_end();
	if (!pitviper_signal_semaphore || !tracer_open_area())
		return false;

	struct hook_header *header = &hook.process->area->header;

	*header = (struct hook_header){ .asked_cnt = header->asked_cnt,
					.answered_cnt = header->asked_cnt };
	hook.session_cnt++;
	if (!functions_begin_session() || !event_source()->claim())
		return false;
	if (tracer_ask(ASK_TO_START) != ANSWER_YES) {
		event_source()->release();
		return false;
	}
	take_settings(header);
	regions_forget();
	renew_epoch();
	hook.watches_switches = PyDict_GetItemString(PySys_GetObject("modules"), "greenlet");
	hook.is_paused = false;
	if (hook.settings.starts_paused)
		session_mark_paused(true);
	header->call_cost = hook.call_cost =
		calibrate(tools->calibration_loop, tools->empty_function);
	watch_collections(tools->gc_callback);
	hook.is_active = true;
	arm_as_needed();
	stack_send_own();
	return true;
}

/* Only the thread that forked is left, unless it has started others before its first event. */
static bool follow_fork(void)
{
	hook_lock();

	bool followed = hook.process->area;

	if (!followed && tracer_open_area()) {
		hook.process->area->header.call_cost = hook.call_cost;
		hook.process->area->header.settings = hook.settings;
		hook.process->area->header.is_armed = !hook.is_paused;
		followed = tracer_ask(ASK_TO_FOLLOW_FORK) == ANSWER_YES;
		if (hook.is_paused)
			tracer_signal(SIGNAL_PAUSE, NULL);
		renew_epoch();
	}
	hook_unlock();
	return followed;
}

bool session_is_alive(void)
{
	if (read_once(hook.is_active) &&
	    !(tracer_is_attached() && (hook.process->epoch || follow_fork())))
		session_end();
	return read_once(hook.is_active);
}

bool session_wants_events(void)
{
	if (!session_is_alive())
		return false;
	if (!read_once(hook.is_paused))
		return true;
	if (++paused_event_cnt == PAUSED_EVENTS_BEFORE_DISARMING) {
		struct saved_error error = save_error();

		arm_as_needed();
		restore_error(error);
	}
	return false;
}
