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
	for (size_t i = 0; code->name && i < count; i++) {
		if (!strcmp(plain_name(code), list[i].name) &&
		    text_ends_with(code->file, list[i].file_ending))
			return true;
	}
	return false;
}

bool py_is_selector_frame(const struct py_code *code)
{
	/* In any file, for the sake of subclasses. */
	static const struct known_frame frames[] = { { "", "select" } };

	return is_listed(code, frames, ARRAY_LEN(frames));
}

bool py_is_event_loop_frame(const struct py_code *code)
{
	static const struct known_frame frames[] = {
		{ "/asyncio/base_events.py", "_run_once" },
		{ "/socketserver.py", "serve_forever" },
		{ "/asyncore.py", "poll" },
		{ "/asyncore.py", "poll2" },
		{ "/waitress/wasyncore.py", "poll" },
		{ "/waitress/wasyncore.py", "poll2" },
		{ "/gevent/hub.py", "run" },
		{ "/eventlet/hubs/poll.py", "do_poll" },
		{ "/eventlet/hubs/selects.py", "wait" },
		{ "/twisted/internet/pollreactor.py", "doPoll" },
		{ "/twisted/internet/selectreactor.py", "doSelect" },
		{ "/gunicorn/workers/sync.py", "wait" },
	};

	return is_listed(code, frames, ARRAY_LEN(frames));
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
