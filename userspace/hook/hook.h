/*
 * The hook runs inside a target, so it must never harm one: it raises nothing into the program,
 * keeps no object alive, and goes away by itself when the tracer does.
 *
 * For each call and return it appends an event to its thread's buffer. BPF replays those.
 */
#pragma once

#include "arch.h"
#include "cpython/layout.h"
#include "hook/area.h"
#include "hook/python_api.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define HOT_PATH static inline __attribute__((always_inline))

/* A forked child finds all of this zeroed, which is how it learns of the fork. */
struct process_state {
	__u64 epoch; /* a thread that has another one must look at the session before an event */
	struct hook_area *area;
	int lock;
	int is_asking;
	int awaits_welcome; /* it is a forked child that has not heard from the recorder */
};

struct hook {
	struct process_state *process;
	struct py_layout layout;
	struct py_object_layout objects;
	struct py_task_layout tasks;
	__u8 minor;
	bool has_monitoring;

	/* The session. */
	bool is_active;
	bool is_paused;
	bool is_finalizing;
	bool watches_switches; /* greenlets can change the stack inside any C call */
	struct hook_settings settings;
	struct hook_call_cost call_cost;
	__s64 clock_offset_ns;
	__u64 session_cnt;
	__u64 epoch_cnt;
	__u64 area_cnt;
	__u32 open_region_cnt;
};

extern struct hook hook;
/* The kernel keeps this above zero for as long as a tracer is attached to the probe. */
extern volatile unsigned short pitviper_signal_semaphore;

HOT_PATH void *field(const void *object, int offset)
{
	return *(void *const *)((const char *)object + offset);
}

HOT_PATH __s32 int_field(const void *object, int offset)
{
	return *(const __s32 *)((const char *)object + offset);
}

HOT_PATH PyObject *type_of(const PyObject *object)
{
	return field(object, hook.layout.object_type);
}

/* tracer.c: the way to BPF and the recorder. */
void tracer_signal(enum hook_signal signal, const void *addr);
bool tracer_is_attached(void);
bool tracer_open_area(void);
/* Only one thread at a time may ask. The last of these is the other two. */
void tracer_tell(enum hook_question question);
enum hook_answer tracer_await_answer(__u64 patience_ns);
enum hook_answer tracer_ask(enum hook_question question);
__u64 monotonic_ticks(void);
/* Never held while Python code runs. */
void hook_lock(void);
void hook_unlock(void);

HOT_PATH __u64 read_ticks(void)
{
	return likely(hook.settings.uses_ticks) ? arch_ticks() : monotonic_ticks();
}

/* session.c */
/* Leaves an exception set if one of the program's signal handlers has raised it. */
void session_begin(PyObject *calibration_loop, PyObject *empty_function);
/* Clears the exception, or while this thread begins a session, may keep it for that. */
void session_drop_error(void);
void session_end(void);
/* These two end a session whose tracer has gone, and carry one over into a forked child. */
bool session_is_alive(void);
bool session_wants_events(void);
void session_set_paused(bool is_paused);
/* The part of that which needs the lock. It is all that pausing needs. */
void session_mark_paused(bool is_paused);
void session_watch_switches(void);
/* Makes every thread look at the session, and send its whole stack, before its next event. */
void session_renew_epoch(void);

/* forks.c. Those that return false mean that the child can't be traced. */
bool fork_follow(void);
void fork_begin_callbacks(void);
bool fork_await_welcome(bool may_put_off);

/* collections.c */
void collections_watch(void);
void collections_check(void);
void collections_release(void);

/* How the interpreter is made to report calls: monitoring.c from 3.12, profile_hook.c before. */
struct event_source {
	/* Returns false, having told the tracer why, if another tool is in the way. */
	bool (*claim)(void);
	void (*set_armed)(bool is_armed);
	/* For this thread, or this code, alone. */
	void (*set_armed_for)(PyObject *const codes[2], bool is_armed);
	void (*release)(void);
};

extern const struct event_source monitoring_source, profile_source;
py_profile_function on_profile_event;

static inline const struct event_source *event_source(void)
{
	return hook.has_monitoring ? &monitoring_source : &profile_source;
}

/* calibration.c: `loop(n)` calls `callee` n times. */
struct hook_call_cost calibrate(PyObject *loop, PyObject *callee);

/* regions.c */
long region_open(PyObject *name);
void region_close(long token);
void regions_forget(void);
/* Gives the ids of the regions that a frame is in, outermost first. */
size_t regions_of_frame(const void *frame, __u64 *out_ids, size_t max_cnt);
/* After start() or stop(), the last region to close no longer pauses. */
void regions_yield_control(void);

/* Calls into Python from an event must leave an exception that is on its way as it was. */
struct saved_error {
	PyObject *type, *value, *traceback;
};

static inline struct saved_error save_error(void)
{
	struct saved_error error;

	PyErr_Fetch(&error.type, &error.value, &error.traceback);
	return error;
}

static inline void restore_error(struct saved_error error)
{
	PyErr_Restore(error.type, error.value, error.traceback);
}

static inline PyObject *none(void)
{
	Py_IncRef(Py_None);
	return Py_None;
}

/* Takes the result of a call that was made for its effect. Returns whether it worked. */
static inline bool succeeded(PyObject *result)
{
	Py_DecRef(result);
	if (!result)
		session_drop_error();
	return result;
}
