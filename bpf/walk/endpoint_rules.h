/*
 * Where each framework keeps the name of what it is serving. To add one, add a rule and a test.
 *
 * A rule names a function and the end of its file's path, and matches if the function has all the
 * locals that the rule uses. Its steps then lead from a local to a value, and say what that is. The
 * next path starts at the same local. A stack's rules run from its outermost frame inwards, until
 * one gives a route or a name. A path that leads to nothing, or to None, is passed over.
 */
#pragma once

#include "walk/phrase.h"

#define RULE_MAX_PHRASES 18
#define RULE_MAX_LOCALS 3

enum rule_flag {
	/* The function is no sign that the process serves anything. */
	RULE_IS_GENERAL = 1,
	/* A request may be spread over tasks and the threads that they await. */
	RULE_IS_ASYNC = 2,
	/* The frames above it are those of the process that this one was forked from. */
	RULE_BEGINS_PROCESS = 4,
	/* Another task of the same request is suspended too, and its awaiting is the one to count.
	 */
	RULE_AWAITS_ELSEWHERE = 8,
};

enum rule_step {
	STEP_END,
	/* These move along a path. */
	STEP_LOCAL, /* ends the rule while it is unbound */
	STEP_ATTRIBUTE,
	STEP_ITEM,
	STEP_FIRST,	 /* a tuple's first item, or a coroutine's or a partial's first argument */
	STEP_LAST_OWNER, /* the object whose method is a list's last item */
	STEP_QUALIFIED_NAME,
	/* These end one. */
	STEP_KEEP, /* later paths start from this value */
	STEP_METHOD,
	STEP_PREFIX,
	STEP_PREFIX_IS_ROUTE,	/* if there is a value */
	STEP_PREFIX_HAS_ROUTES, /* likewise */
	STEP_ROUTE,
	STEP_DJANGO_ROUTE,
	STEP_NAME,
	STEP_WORK,	     /* the future for what this thread is doing */
	STEP_CONTINUES,	     /* if there is a value, tasks that await this one may have prefixes */
	STEP_NEEDED_BY_NEXT, /* without a value, the next path counts for nothing */
	STEP_NEEDED_BY_REST,
	STEP_STOPS_REST,
	/* These end the rule, unless its frame is the first or last of those with a rule. */
	STEP_IF_OUTERMOST,
	STEP_IF_INNERMOST,
};

/* clang-format off */
#define RULE(file, function, flags, ...)                                                           \
	{ PHRASE_FOR(flags, function), PHRASE_FOR(0, file), __VA_ARGS__ }
#define LOCAL(name) PHRASE_FOR(STEP_LOCAL, name)
#define ATTRIBUTE(name) PHRASE_FOR(STEP_ATTRIBUTE, name)
#define ITEM(key) PHRASE_FOR(STEP_ITEM, key)
#define STEP(name) PHRASE_FOR(STEP_##name, "")

#define DJANGO_REQUEST                                                                             \
	ATTRIBUTE("method"), STEP(METHOD),                                                         \
	ATTRIBUTE("resolver_match"), ATTRIBUTE("route"), STEP(DJANGO_ROUTE)
/* A view that is called across sync and async. It gets the request, or as a method has it in self. */
#define DJANGO_ARGUMENT                                                                            \
	STEP(FIRST), STEP(KEEP), ATTRIBUTE("request"), STEP(KEEP),                                 \
	ATTRIBUTE("resolver_match"), STEP(NEEDED_BY_REST), DJANGO_REQUEST
/* A streamed body is made as it is sent, after Django has returned. It closes its request last. */
#define DJANGO_STREAM                                                                              \
	ATTRIBUTE("_iterator"), STEP(NEEDED_BY_REST),                                              \
	ATTRIBUTE("_resource_closers"), STEP(LAST_OWNER), STEP(KEEP), DJANGO_REQUEST
#define FLASK_CONTEXT                                                                              \
	ATTRIBUTE("request"), STEP(KEEP), ATTRIBUTE("method"), STEP(METHOD),                       \
	ATTRIBUTE("url_rule"), ATTRIBUTE("rule"), STEP(ROUTE)
/* For middleware. After a mount, the scope has only the last part of the route. */
#define ROUTE_IN_SCOPE                                                                             \
	STEP(IF_INNERMOST), ITEM("app_root_path"), STEP(STOPS_REST),                               \
	ITEM("fastapi"), ITEM("effective_route_context"), ATTRIBUTE("path"), STEP(ROUTE),          \
	ITEM("route"), ATTRIBUTE("path"), STEP(ROUTE)
#define ROUTER                                                                                     \
	STEP(IF_OUTERMOST), LOCAL("scope"), STEP(CONTINUES), ITEM("method"), STEP(METHOD)

static const struct phrase endpoint_rules[][RULE_MAX_PHRASES] = {
	RULE("django/core/handlers/base.py", "get_response", 0,
	     LOCAL("request"), DJANGO_REQUEST),
	RULE("django/core/handlers/base.py", "_get_response", 0,
	     LOCAL("request"), DJANGO_REQUEST),
	RULE("django/core/handlers/base.py", "get_response_async", RULE_IS_ASYNC,
	     LOCAL("request"), DJANGO_REQUEST),
	RULE("django/core/handlers/base.py", "_get_response_async", RULE_IS_ASYNC,
	     LOCAL("request"), DJANGO_REQUEST),
	RULE("asgiref/sync.py", "main_wrap", RULE_IS_ASYNC | RULE_AWAITS_ELSEWHERE,
	     LOCAL("awaitable"), DJANGO_ARGUMENT),
	RULE("asgiref/sync.py", "main_wrap", RULE_IS_ASYNC | RULE_AWAITS_ELSEWHERE,
	     LOCAL("args"), DJANGO_ARGUMENT),
	RULE("asgiref/sync.py", "thread_handler", RULE_IS_ASYNC,
	     LOCAL("args"), STEP(FIRST), DJANGO_ARGUMENT),
	RULE("django/core/handlers/asgi.py", "send_response", RULE_IS_ASYNC,
	     LOCAL("response"), DJANGO_STREAM),
	RULE("gunicorn/workers/sync.py", "handle_request", 0, LOCAL("respiter"), DJANGO_STREAM),
	RULE("gunicorn/workers/gthread.py", "handle_request", 0,
	     LOCAL("respiter"), DJANGO_STREAM),
	RULE("gunicorn/workers/base_async.py", "handle_request", 0,
	     LOCAL("respiter"), DJANGO_STREAM),
	RULE("wsgiref/handlers.py", "finish_response", 0,
	     LOCAL("self"), ATTRIBUTE("result"), STEP(KEEP), DJANGO_STREAM),

	RULE("flask/app.py", "wsgi_app", 0, LOCAL("ctx"), FLASK_CONTEXT),
	/* That of stream_with_context(). */
	RULE("flask/helpers.py", "generator", 0, LOCAL("req_ctx"), FLASK_CONTEXT),
	RULE("flask/helpers.py", "generator", 0, LOCAL("ctx"), FLASK_CONTEXT),

	RULE("starlette/applications.py", "__call__", RULE_IS_ASYNC,
	     LOCAL("scope"), ITEM("method"), STEP(METHOD), ROUTE_IN_SCOPE),
	RULE("starlette/middleware/base.py", "coro", RULE_IS_ASYNC,
	     LOCAL("scope"), ITEM("app_root_path"), STEP(CONTINUES), ITEM("method"), STEP(METHOD),
	     ROUTE_IN_SCOPE),
	RULE("starlette/middleware/base.py", "call_next", RULE_IS_ASYNC | RULE_AWAITS_ELSEWHERE),
	RULE("starlette/middleware/base.py", "body_stream", RULE_IS_ASYNC | RULE_AWAITS_ELSEWHERE),
	RULE("starlette/routing.py", "app", RULE_IS_ASYNC, ROUTER),
	RULE("fastapi/routing.py", "app", RULE_IS_ASYNC, ROUTER),
	RULE("starlette/routing.py", "handle", RULE_IS_ASYNC,
	     LOCAL("self"), ATTRIBUTE("path"), STEP(PREFIX),
	     ATTRIBUTE("endpoint"), STEP(PREFIX_IS_ROUTE),
	     ATTRIBUTE("_base_app"), STEP(KEEP), ATTRIBUTE("router"), STEP(KEEP),
	     ATTRIBUTE("routes"), STEP(PREFIX_HAS_ROUTES)),
	/* In recent releases a route's own path lacks the prefixes of the routers around it. */
	RULE("fastapi/routing.py", "handle", RULE_IS_ASYNC,
	     LOCAL("effective_context"),
	     ATTRIBUTE("original_route"), ATTRIBUTE("methods"), STEP(NEEDED_BY_NEXT),
	     ATTRIBUTE("path"), STEP(ROUTE),
	     LOCAL("self"), ATTRIBUTE("path"), STEP(ROUTE)),

	RULE("aiohttp/web_app.py", "_handle", RULE_IS_ASYNC,
	     LOCAL("request"), ATTRIBUTE("_method"), STEP(METHOD),
	     LOCAL("match_info"), ATTRIBUTE("_route"), ATTRIBUTE("_resource"), STEP(KEEP),
	     ATTRIBUTE("_formatter"), STEP(ROUTE), ATTRIBUTE("_path"), STEP(ROUTE),
	     ATTRIBUTE("_prefix"), STEP(PREFIX)),

	RULE("celery/app/trace.py", "trace_task", 0, LOCAL("name"), STEP(NAME)),
	RULE("grpc/_server.py", "_unary_response_in_pool", 0,
	     LOCAL("behavior"), STEP(QUALIFIED_NAME), STEP(NAME)),
	RULE("grpc/_server.py", "_stream_response_in_pool", 0,
	     LOCAL("behavior"), STEP(QUALIFIED_NAME), STEP(NAME)),
	RULE("_pytest/runner.py", "runtestprotocol", 0,
	     LOCAL("item"), ATTRIBUTE("_nodeid"), STEP(NAME),
	     ATTRIBUTE("_id"), ATTRIBUTE("_str_cache"), STEP(NAME)),

	RULE("anyio/_backends/_asyncio.py", "run", RULE_IS_ASYNC, LOCAL("future"), STEP(WORK)),
	RULE("anyio/_backends/_asyncio.py", "_run_job", RULE_IS_ASYNC, LOCAL("future"), STEP(WORK)),
	RULE("/current_thread_executor.py", "run", RULE_IS_GENERAL,
	     LOCAL("self"), ATTRIBUTE("future"), STEP(WORK)),
	RULE("concurrent/futures/thread.py", "run", RULE_IS_GENERAL,
	     LOCAL("self"), ATTRIBUTE("future"), STEP(WORK)),
	RULE("multiprocessing/process.py", "_bootstrap", RULE_IS_GENERAL | RULE_BEGINS_PROCESS),
	RULE("billiard/process.py", "_bootstrap", RULE_IS_GENERAL | RULE_BEGINS_PROCESS),
};
/* clang-format on */

#define RULE_CNT (sizeof(endpoint_rules) / sizeof(*endpoint_rules))

/* The places in a rule. */
enum {
	RULE_FUNCTION,
	RULE_FILE,
	RULE_FIRST_STEP
};
