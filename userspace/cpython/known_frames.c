#include "cpython/known_frames.h"

#include "target/hook_folder.h"
#include "util/alloc.h"
#include "util/text.h"

struct known_frame {
	const char *file_ending;
	const char *name; /* unqualified, since that is all there is before 3.11 */
};

static const char *plain_name(const struct py_code *code)
{
	const char *dot = strrchr(code->name, '.');

	return dot ? dot + 1 : code->name;
}

static bool is_listed(const struct py_code *code, const struct known_frame *list, size_t count)
{
	const char *name = code->name ? plain_name(code) : "";

	for (size_t i = 0; i < count; i++) {
		if (!strcmp(name, list[i].name) && text_ends_with(code->file, list[i].file_ending))
			return true;
	}
	return false;
}

/* The first is in any file, for the sake of subclasses. The last says as little as they do. */
static const struct known_frame selectors[] = {
	{ "", "select" },
	{ "/kombu/utils/eventio.py", "poll" },
	{ "/kombu/utils/eventio.py", "_poll" },
	{ "/socket.py", "readinto" },
};

static const struct known_frame receivers[] = {
	{ "/threading.py", "wait" },
	{ "/multiprocessing/connection.py", "recv" },
	{ "/multiprocessing/connection.py", "recv_bytes" },
	{ "/multiprocessing/connection.py", "_recv_bytes" },
	{ "/multiprocessing/connection.py", "_recv" },
	{ "/multiprocessing/connection.py", "poll" },
	{ "/multiprocessing/connection.py", "_poll" },
	{ "/multiprocessing/connection.py", "wait" },
	{ "/multiprocessing/synchronize.py", "__enter__" },
	{ "/billiard/connection.py", "recv_bytes" },
	{ "/billiard/connection.py", "_recv_bytes" },
	{ "/billiard/connection.py", "_recv" },
	{ "/billiard/connection.py", "poll" },
	{ "/billiard/connection.py", "_poll" },
	{ "/billiard/connection.py", "wait" },
	{ "/billiard/synchronize.py", "__enter__" },
	{ "/billiard/queues.py", "get_payload" },
	{ "/loky/backend/synchronize.py", "__enter__" },
	{ "/loky/backend/synchronize.py", "acquire" },
	{ "/gevent/_threading.py", "acquire_with_timeout" },
	{ "/gevent/_threading.py", "wait" },
};

static const struct known_frame queue_readers[] = {
	{ "/queue.py", "get" },
	{ "/multiprocessing/queues.py", "get" },
	{ "/billiard/queues.py", "get" },
	{ "/gevent/_threading.py", "get" },
};

static const struct known_frame event_loops[] = {
	{ "/asyncio/base_events.py", "_run_once" },
	{ "/socketserver.py", "serve_forever" },
	{ "/socketserver.py", "handle_request" },
	{ "/asyncore.py", "poll" },
	{ "/asyncore.py", "poll2" },
	{ "/waitress/wasyncore.py", "poll" },
	{ "/waitress/wasyncore.py", "poll2" },
	{ "/gevent/hub.py", "run" },
	{ "/gevent/libev/corecffi.py", "run" },
	{ "/gevent/libuv/loop.py", "run" },
	{ "/eventlet/hubs/poll.py", "wait" },
	{ "/eventlet/hubs/poll.py", "do_poll" },
	{ "/eventlet/hubs/epolls.py", "do_poll" },
	{ "/eventlet/hubs/selects.py", "wait" },
	{ "/twisted/internet/epollreactor.py", "doPoll" },
	{ "/twisted/internet/pollreactor.py", "doPoll" },
	{ "/twisted/internet/selectreactor.py", "doSelect" },
	{ "/trio/_core/_io_epoll.py", "get_events" },
	{ "/gunicorn/workers/sync.py", "wait" },
	{ "/gunicorn/workers/gthread.py", "run" },
	{ "/gunicorn/workers/gthread.py", "wait_for_and_dispatch_events" },
	{ "/kombu/asynchronous/hub.py", "create_loop" },
	{ "/gi/overrides/GLib.py", "run" },
	{ "/gi/overrides/Gio.py", "run" },
	{ "/gi/overrides/Gtk.py", "main" },
	{ "/gi/overrides/Gtk.py", "run" },
};

static const struct known_frame workers[] = {
	{ "/threading.py", "_shutdown" },
	{ "/logging/handlers.py", "dequeue" },
	{ "/concurrent/futures/thread.py", "_worker" },
	{ "/concurrent/futures/process.py", "_process_worker" },
	{ "/concurrent/futures/process.py", "_queue_management_worker" },
	{ "/concurrent/futures/process.py", "wait_result_broken_or_wakeup" },
	{ "/multiprocessing/pool.py", "worker" },
	{ "/multiprocessing/pool.py", "_wait_for_updates" },
	{ "/multiprocessing/pool.py", "_handle_tasks" },
	{ "/multiprocessing/pool.py", "_handle_results" },
	{ "/multiprocessing/forkserver.py", "main" },
	{ "/multiprocessing/resource_tracker.py", "main" },
	{ "/multiprocessing/managers.py", "serve_forever" },
	{ "/multiprocessing/managers.py", "serve_client" },
	{ "/http/server.py", "handle_one_request" },
	{ "/django/core/servers/basehttp.py", "handle_one_request" },
	{ "/gunicorn/arbiter.py", "sleep" },
	{ "/gunicorn/arbiter.py", "wait_for_signals" },
	{ "/billiard/pool.py", "_recv" },
	{ "/billiard/pool.py", "receive" },
	{ "/loky/process_executor.py", "_process_worker" },
	{ "/loky/process_executor.py", "wait_result_broken_or_wakeup" },
	{ "/loky/backend/resource_tracker.py", "main" },
	{ "/trio/_core/_thread_cache.py", "_work" },
	{ "/gevent/threadpool.py", "run" },
};

static const struct known_frame supervisors[] = {
	{ "/uvicorn/supervisors/multiprocess.py", "run" },
	{ "/uvicorn/supervisors/multiprocess.py", "always_pong" },
	{ "/uvicorn/supervisors/basereload.py", "run" },
	{ "/django/utils/autoreload.py", "restart_with_reloader" },
	{ "/django/utils/autoreload.py", "run" },
	{ "/werkzeug/_reloader.py", "restart_with_reloader" },
	{ "/werkzeug/_reloader.py", "run" },
};

static const struct known_frame accepters[] = {
	{ "/socket.py", "accept" },
};

static const struct known_frame thread_starts[] = {
	{ "/threading.py", "run" },
	{ "/threading.py", "_bootstrap_inner" },
	{ "/multiprocessing/process.py", "run" },
	{ "/multiprocessing/process.py", "_bootstrap" },
	/* These wrap every thread's run(). */
	{ "/sentry_sdk/integrations/threading.py", "_run_old_run_func" },
	{ "/opentelemetry/instrumentation/threading/__init__.py", "__wrap_threading_run" },
};

static const struct known_frame job_starts[] = {
	{ "/asyncio/events.py", "_run" },
	{ "/socketserver.py", "finish_request" },
	{ "/django/core/handlers/base.py", "get_response" },
	{ "/flask/app.py", "wsgi_app" },
	{ "/celery/app/trace.py", "trace_task" },
	{ "/_pytest/runner.py", "pytest_runtest_call" },
};

enum wait_role py_find_wait_role(const struct py_code *code)
{
	static const struct {
		const struct known_frame *frames;
		size_t count;
	} lists[] = {
		[WAIT_ROLE_SELECTOR] = { selectors, ARRAY_LEN(selectors) },
		[WAIT_ROLE_RECEIVER] = { receivers, ARRAY_LEN(receivers) },
		[WAIT_ROLE_QUEUE_READER] = { queue_readers, ARRAY_LEN(queue_readers) },
		[WAIT_ROLE_EVENT_LOOP] = { event_loops, ARRAY_LEN(event_loops) },
		[WAIT_ROLE_WORKER] = { workers, ARRAY_LEN(workers) },
		[WAIT_ROLE_ACCEPT] = { accepters, ARRAY_LEN(accepters) },
		[WAIT_ROLE_SUPERVISOR] = { supervisors, ARRAY_LEN(supervisors) },
		[WAIT_ROLE_THREAD_START] = { thread_starts, ARRAY_LEN(thread_starts) },
		[WAIT_ROLE_JOB_START] = { job_starts, ARRAY_LEN(job_starts) },
	};

	for (size_t role = 0; role < ARRAY_LEN(lists); role++) {
		if (is_listed(code, lists[role].frames, lists[role].count))
			return role;
	}
	return WAIT_ROLE_NONE;
}

bool py_is_finalizer_frame(const struct py_code *code)
{
	static const struct known_frame frames[] = {
		{ "", "__del__" },
		{ "/weakref.py", "__call__" },
		{ "/weakref.py", "remove" },
		{ "/_weakrefset.py", "_remove" },
	};

	return is_listed(code, frames, ARRAY_LEN(frames));
}

bool py_is_start_up_frame(const struct py_code *code)
{
	return code->name && text_starts_with(code->file, "<frozen ") &&
	       strcmp(code->file, "<frozen runpy>") != 0;
}

bool py_is_tracer_frame(const struct py_code *code)
{
	static const char *const module_functions[] = { "_hook",	"start",     "stop",
							"is_running",	"clear",     "save",
							"__init__",	"__enter__", "__exit__",
							"_admit_tracer" };

	if (!code->name)
		return false;
	if (strstr(code->file, "/" HOOK_FOLDER_PREFIX) && text_ends_with(code->file, "/enter.py"))
		return true;
	if (!text_ends_with(code->file, "/pitviper.py") &&
	    !text_ends_with(code->file, "/pitviper/__init__.py"))
		return false;
	/* The file's name alone could be that of a user's script. */
	for (size_t i = 0; i < ARRAY_LEN(module_functions); i++) {
		if (!strcmp(plain_name(code), module_functions[i]))
			return true;
	}
	return false;
}
