/*
 * The hook runs inside a target, so it must never harm one: it raises nothing into the program,
 * keeps no object alive, and goes away by itself when the tracer does.
 *
 * For each call and return it appends an event to its thread's buffer. BPF replays those.
 *
 * Calls between its files go one way. From the top: what the interpreter calls; the start of a
 * session; thread_prepare.c; session.c and stack.c; tasks and names; memory.c; thread.c; arming;
 * and the link to the tracer.
 *
 * A seccomp filter can kill a process for any system call, and the program may install one at any
 * time. So the hook makes a call only when the tracer has checked it: in memory.c to map and unmap,
 * and in tracer.c to sleep. Keep injection/hook_safety.c in step with those. Beyond that it only
 * allocates, locks and reads the clock, through the functions that the interpreter itself uses.
 */
#pragma once

#include "cpython/layout.h"
#include "hook/blocks.h"
#include "hook/python_api.h"
#include "trace/hook_protocol.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define HOT_PATH static inline __attribute__((always_inline))

#define VISIT_SHARD_CNT 32

/* A forked child finds all of this zeroed, which is how it learns of the fork. It fills a page. */
struct process_state {
	__u64 epoch;   /* a thread that has another one must look at the session before an event */
	int chore_cnt; /* see visits.h */
	PyMutex lock;
	bool must_release;
	bool is_dismissed; /* the tracer has refused it memory */
	bool is_in_fork;   /* it is a forked child, in which fork() has not returned yet */
	void *request_lock;

	struct blocks blocks;
	size_t mapped_sz;
	struct hook_exchange exchange; /* about blocks */
	__u64 waited_ns;	       /* for those answers, lately */
	__u64 last_wait_end_ns;
	__u32 unanswered_cnt; /* in a row */

	/* Threads that are inside the hook. With a GIL, only the first is used. */
	struct {
		int count;
	} __attribute__((aligned(64))) visits[VISIT_SHARD_CNT];
} __attribute__((aligned(ARCH_MAX_PAGE_SZ)));

struct hook_settings {
	bool uses_ticks;
	bool traces_builtins;
	bool follows_tasks;
};

struct hook {
	struct py_layout layout;
	struct py_object_layout objects;
	struct py_task_layout tasks;
	__u8 minor;
	bool has_monitoring;
	bool is_free_threaded;
	/* For the interpreter to call. The hook itself only registers and compares them. */
	py_profile_function *profile_function;
	const struct monitoring_event *monitoring_events;

	/* The session. */
	bool is_active;
	bool is_paused;
	bool is_finalizing;
	bool watches_switches; /* greenlets can change the stack inside any C call */
	struct hook_settings settings;
	struct hook_status status;
	__s64 clock_offset_ns;
	__u64 session_cnt;
	__u64 epoch_cnt;
	__u32 open_region_cnt;
};

extern struct process_state process;
extern struct hook hook;
/* The kernel keeps this above zero for as long as a tracer is attached to the probe. */
extern volatile unsigned short pitviper_signal_semaphore;

/* Makes every thread look at the session, and send its whole stack, before its next event. */
void hook_renew_epoch(void);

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
void tracer_report_phase(enum hook_phase phase);
/* Sets one of hook.status's flags, and reports it if it is news. */
void tracer_report_flag(__u8 *flag);
/* Only while the session is active, since it reads a block. */
bool tracer_is_attached(void);
/* False while the last question has no answer, or waits have used up the hook's allowance. */
bool tracer_may_be_asked(void);
/* Under the lock. It waits for what is left of that allowance. */
enum answer_kind tracer_ask(enum question_kind kind, __u64 size, const void *addr);
/* With the GIL released. It waits for as long as the tracer shows that it is at work. */
enum answer_kind tracer_request(struct hook_exchange *exchange, enum question_kind kind,
				__u64 size);
__u64 monotonic_ticks(void);

/* Never held while Python code runs. The GIL does its job, where there is one. */
static inline void hook_lock(void)
{
	if (hook.is_free_threaded)
		PyMutex_Lock(&process.lock);
}

static inline void hook_unlock(void)
{
	if (hook.is_free_threaded)
		PyMutex_Unlock(&process.lock);
}

/* memory.c. These are called under the lock. */
/* Returns an array's item, having mapped its segment if need be; or NULL. */
void *memory_reach(enum block_kind kind, __u32 index);
/* is_checked_anew: a new tracer has just checked the filters, to get in. */
void memory_release(bool is_checked_anew);

static inline bool tasks_lack_memory(void)
{
	return hook.settings.follows_tasks && !read_once(process.blocks.of[BLOCK_TASK_AREA][0]);
}

HOT_PATH __u64 read_ticks(void)
{
	return likely(hook.settings.uses_ticks) ? arch_ticks() : monotonic_ticks();
}

/* session_start.c */
/* Leaves an exception set if one of the program's signal handlers has raised it. */
void session_begin(__u64 session_id, unsigned options, PyObject *calibration_loop,
		   PyObject *empty_function);

/* session.c */
void session_end(void);
/* The last step of session_end(), and the only one for a session that never became active. */
void session_leave(void);
/* Returns whether it has begun them. */
bool session_try_to_begin_tasks(bool may_have_older_tasks);
/* Ends a session whose tracer has gone, and carries one over into a forked child. */
bool session_is_alive(void);
/* For an event that came all the same. */
bool session_wants_events(void);
/* The part of session_set_paused() that needs the lock. It is all that pausing needs. */
void session_mark_paused(bool is_paused);

/* pausing.c */
void session_set_paused(bool is_paused);

/* forks.c */
bool forks_watch(void);
void fork_follow(void);
/* In the parent, just before. By it the child tells when fork() has returned. */
void fork_note_call(void);
void fork_check_return(void);

/* saving.c */
void request_clear(void);
/* Returns bytes, None if the tracer doesn't answer, or NULL with an exception set. */
PyObject *request_capture(void);

/* request_probe.c: functions of the module. */
PyObject *request_probe_make_variable(PyObject *self, PyObject *default_value);
PyObject *request_probe_is_heard(PyObject *self, PyObject *nothing);
PyObject *request_probe_fire(PyObject *self, PyObject *const *arguments, ssize_t argument_cnt);

/* allocations.c: likewise. */
PyObject *allocations_start(PyObject *self, PyObject *nothing);
PyObject *allocations_add_numpy(PyObject *self, PyObject *capsule);
PyObject *allocations_are_heard(PyObject *self, PyObject *nothing);
/* The interpreter is about to free everything, and what was alive until now counts as alive. */
void allocations_stop_at_exit(void);

/* collections.c */
void collections_watch(PyMethodDef *method);
void collections_check(void);
void collections_release(void);

/* How the interpreter is made to report calls: monitoring.c from 3.12, profile_hook.c before. */
struct event_source {
	/* Returns HOOK_STARTING, or the phase that says which tool is in the way. */
	enum hook_phase (*claim)(void);
	void (*set_armed)(bool is_armed);
	/* For this thread, or this code, alone. */
	void (*set_armed_for)(PyObject *const codes[2], bool is_armed);
	void (*release)(void);
};

extern const struct event_source monitoring_source, profile_source;

static inline const struct event_source *event_source(void)
{
	return hook.has_monitoring ? &monitoring_source : &profile_source;
}

/* profile_events.c and collection_events.c */
py_profile_function on_profile_event;
extern PyMethodDef collection_callback;

/* arming.c */
void arm_as_needed(void);
/* From now on C calls' returns are events too, since a greenlet can switch inside one. */
void arm_for_switches(void);

/* calibration.c: `loop(n)` calls `callee` n times. */
struct hook_call_cost calibrate(PyObject *loop, PyObject *callee);

/* regions.c */
long region_open(PyObject *name);
void region_close(long token);
void regions_forget(void);
/* After start() or stop(), the last region to close no longer pauses. */
void regions_yield_control(void);

/* Calls into Python from an event must leave an exception that is on its way as it was. */
struct saved_error {
	PyObject *type, *value, *traceback;
};

/* errors.c */
/* Clears the exception, or keeps it if it is the first that may be a signal handler's. */
void errors_drop(void);
/* Says where this thread keeps that one. With NULL, it keeps none. */
void errors_keep_in(struct saved_error *error);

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

/* The interpreter's cache of attributes keeps each name alive, so a new str each time fills it. */
static inline PyObject *attribute_of(PyObject *object, const char *name)
{
	PyObject *key = PyUnicode_InternFromString(name);
	PyObject *value = key ? PyObject_GetAttr(object, key) : NULL;

	Py_DecRef(key);
	return value;
}

/* A format follows the name, as for Py_BuildValue(). */
#define call_method(object, name, ...)                                                             \
	({                                                                                         \
		PyObject *method_ = attribute_of(object, name);                                    \
		PyObject *result_ = method_ ? PyObject_CallFunction(method_, __VA_ARGS__) : NULL;  \
		Py_DecRef(method_);                                                                \
		result_;                                                                           \
	})

/* Takes the result of a call that was made for its effect. Returns whether it worked. */
static inline bool succeeded(PyObject *result)
{
	Py_DecRef(result);
	if (!result)
		errors_drop();
	return result;
}
