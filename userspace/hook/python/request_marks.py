"""Marks the start and the end of each request, for --requests.

It wraps the function through which a framework serves each request. Only 3.12 and later could watch
one function in any other way. Each wrapped name is one that its framework looks up anew for every
request, so that a running server notices, and one that is never pickled. When no recorder hears the
marks any more, the next request puts the framework's own functions back.

A request must get the name that bpf/walk/endpoint_rules.h gives its samples. To add a framework,
add an entry to WRAPPED, and a site to the tests.

Like enter.py, this imports only what is built in.
"""

import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Arguments = tuple[Any, ...]
    Endpoint = tuple[int, str]  # its kind, and a text as in bpf/request_mark.h
    Function = Callable[..., Any]
    Naming = Callable[[Any, Arguments], Endpoint]
    Admission = Callable[[Any, Arguments], bool]
    Note = Callable[[Any, Arguments, Any], None]
    Wrapping = Callable[[Any], Any]
else:  # Even __future__ is not built in, so annotations are evaluated.
    Any = Arguments = Endpoint = Function = Naming = Admission = Note = Wrapping = object

HOOK_IS_IN, BEGINS, MOVES_TO_TASK, ENDS = range(4)
UNROUTED, MOUNT, ROUTE, DJANGO_ROUTE, NAME = range(1, 6)
CO_VARARGS, CO_VARKEYWORDS = 0x4, 0x8
# Frames whose file has this name are left out of every capture.
WRAPPERS_FILE = "<wrappers>/pitviper-request-marks.py"
NO_ROUTE = (UNROUTED, " ")
# From a release of a framework that keeps its things elsewhere.
UNEXPECTED = (AttributeError, LookupError, TypeError)

hook: Any = sys.modules["_pitviper_hook"]
mark, is_heard = hook.mark_request, hook.are_requests_heard
# By module and name: what holds it, what it was, and what it is now.
replaced: "dict[tuple[str, str], tuple[Any, Any, Any]]" = {}
# Those that were being imported as the hook came in.
unfinished_modules: "set[str]" = set()
is_installed = False
current_greenlet: "Function | None" = None
current_span: "Function | None" = None


class Request:
    """The recorder reads `parts` and `trace_id` while it is open."""

    is_open = True
    # The coroutines or the greenlet that it can be suspended in, outermost first.
    parts: Arguments = ()
    trace_id = ""
    name: "Naming | None" = None  # tells whose it is: a test or a task may call a framework
    routing: Any = None  # what its framework's notes have found


NO_REQUEST = Request()
NO_REQUEST.is_open = False
# A context keeps a request that has ended, since it may end in another context.
current = hook.make_request_variable(NO_REQUEST)


def admit(name: Naming, is_request: "Admission | None", arguments: Arguments) -> "Request | None":
    """Without `is_request`, a call is a request unless it is inside another."""
    outer = current.get()
    if not is_heard():
        uninstall()
        return None
    try:
        if not is_request(outer, arguments) if is_request else outer.is_open:
            return None
    except UNEXPECTED:
        return None
    request = Request()
    request.name = name
    if current_greenlet and current_greenlet().parent is not None:
        request.parts = (current_greenlet(),)
    current.set(request)
    return request


def spell_trace_id(span: Any) -> str:
    number = span.get_span_context().trace_id
    return f"{number:032x}" if number else ""


def end(request: Request, name: Naming, arguments: Arguments) -> None:
    request.is_open = False
    kind, text = NO_ROUTE
    try:
        kind, text = name(request.routing, arguments)
        # A span around the whole application. One that has ended has leaked from another request.
        if current_span and not request.trace_id and current_span().is_recording():
            request.trace_id = spell_trace_id(current_span())
    except UNEXPECTED:
        pass
    finally:
        mark(ENDS, request, request.parts != (), kind, text, request.trace_id)
        request.parts, request.routing = (), None


# The bodies of wrappers. Their own names can't be those of a framework's parameters.
MARKED = """
    _request = admit(_name, _is_request, {positional})
    if _request is None:
        return {call}
    try:
        mark(BEGINS, _request, _request.parts != ())
        return {call}
    finally:
        end(_request, _name, {positional})
"""
MARKED_ASYNC = """
    _request = admit(_name, _is_request, {positional})
    if _request is None:
        return await {call}
    try:
        _request.parts = ({call},)
        mark(BEGINS, _request, 1)
        return await _request.parts[0]
    finally:
        end(_request, _name, {positional})
"""
NOTED = """
    _result = {call}
    _request = current.get()
    try:
        if _request.is_open:
            _note(_request, {positional}, _result)
    except UNEXPECTED:
        pass
    return {awaits} _result
"""
HANDED_OVER = """
    _token = current.set(NO_REQUEST)
    try:
        return {call}
    finally:
        current.reset(_token)
"""


def spell_parameters(code: Any) -> "tuple[list[str], list[str], list[str]]":
    """As a definition has them, those of them that are positional, and the keywords in a call."""
    names = list(code.co_varnames)
    positional = [names.pop(0) for _ in range(code.co_argcount)]
    keyword_only = [names.pop(0) for _ in range(code.co_kwonlyargcount)]
    positional += ["*" + names.pop(0)] if code.co_flags & CO_VARARGS else []
    rest = ["**" + names.pop(0)] if code.co_flags & CO_VARKEYWORDS else []
    star = ["*"] if keyword_only and not code.co_flags & CO_VARARGS else []
    keywords = [f"{name}={name}" for name in keyword_only]
    return positional + star + keyword_only + rest, positional, keywords + rest


def make_wrapper(original: Any, body: str, is_async: bool = False, **values: Any) -> Any:
    """It has the original's parameters, since a server may learn what it has by a wrong call."""
    parameters, positional, keywords = spell_parameters(original.__code__)
    source = f"{'async ' if is_async else ''}def wrapper({', '.join(parameters)}):" + body.format(
        call=f"_original({', '.join(positional + keywords)})",
        positional=f"({', '.join(positional)},)",
        awaits="await" if is_async else "",
    )
    scope = {"admit": admit, "end": end, "mark": mark, "current": current, "_original": original}
    scope.update(values, BEGINS=BEGINS, UNEXPECTED=UNEXPECTED, NO_REQUEST=NO_REQUEST)
    exec(compile(source, WRAPPERS_FILE, "exec"), scope)
    wrapper: Any = scope["wrapper"]
    names = {"co_name": original.__name__}
    if hasattr(wrapper.__code__, "co_qualname"):
        names["co_qualname"] = original.__qualname__
    wrapper.__code__ = wrapper.__code__.replace(**names)
    for name in ("module", "name", "qualname", "doc", "defaults", "kwdefaults"):
        setattr(wrapper, f"__{name}__", getattr(original, f"__{name}__"))
    vars(wrapper).update(vars(original), __wrapped__=original)
    return wrapper


def marked(name: Naming, is_request: "Admission | None" = None) -> Wrapping:
    """For a function of which each call is a request."""
    return lambda original: make_wrapper(original, MARKED, _name=name, _is_request=is_request)


def marked_async(name: Naming, is_request: "Admission | None" = None) -> Wrapping:
    return lambda original: make_wrapper(
        original, MARKED_ASYNC, is_async=True, _name=name, _is_request=is_request
    )


def noted(note: Note, is_async: bool = False) -> Wrapping:
    """For a function that tells something of the open request. The note also gets its result."""
    return lambda original: make_wrapper(original, NOTED, is_async, _note=note)


def handed_over(original: Function) -> Any:
    """For one in which a thread only waits while its request goes on in a task."""
    return make_wrapper(original, HANDED_OVER)


def name_django(routing: None, arguments: Arguments) -> Endpoint:
    request = arguments[1]
    return DJANGO_ROUTE, f"{request.method} {request.resolver_match.route}"


def note_part(request: Request, arguments: Arguments, coroutine: Any) -> None:
    if not request.parts:
        mark(MOVES_TO_TASK, request, 1)
    # Each call of async code from sync code makes one, and the earlier ones have mostly ended.
    request.parts = (*(part for part in request.parts if not has_ended(part)), coroutine)


def has_ended(part: Any) -> bool:
    """Without cr_frame, which would give a coroutine a frame object, and alert audit hooks."""
    return getattr(part, "cr_await", part) is None and not part.cr_running


def note_flask_context(request: Request, arguments: Arguments, context: Any) -> None:
    if request.name is name_flask:
        request.routing = request.routing or context


def name_flask(context: Any, arguments: Arguments) -> Endpoint:
    return ROUTE, f"{context.request.method} {context.request.url_rule.rule}"


def is_starlette_request(outer: Request, arguments: Arguments) -> bool:
    """uvicorn leaks a request's context into the next, which its background tasks can outlast."""
    scope = arguments[1]
    is_inside_another = outer.is_open and outer.name is not name_starlette
    return scope["type"] == "http" and "router" not in scope and not is_inside_another


def note_starlette_path(request: Request, kind: int, path: str, coroutine: Any) -> None:
    earlier_kind, prefix = request.routing or (UNROUTED, "")
    if earlier_kind != ROUTE and request.name is name_starlette:
        request.routing = kind, prefix + path
        request.parts += (coroutine,)


def note_mount(request: Request, arguments: Arguments, coroutine: Any) -> None:
    mount = arguments[0]
    app = getattr(mount, "_base_app", mount.app)
    has_routes = hasattr(getattr(app, "router", app), "routes")
    note_starlette_path(request, UNROUTED if has_routes else MOUNT, mount.path, coroutine)


def note_route(request: Request, arguments: Arguments, coroutine: Any) -> None:
    route, scope = arguments[:2]
    # In recent releases of FastAPI, a route's own path lacks the prefixes of its routers.
    context = scope["fastapi"].get("effective_route_context") if "fastapi" in scope else None
    if context is not None and context.original_route is route and context.path:
        route = context
    note_starlette_path(request, ROUTE, route.path, coroutine)


def name_starlette(routing: Endpoint, arguments: Arguments) -> Endpoint:
    return routing[0], f"{arguments[1]['method']} {routing[1]}"


def is_aiohttp_request(outer: Request, arguments: Arguments) -> bool:
    return not outer.is_open and not arguments[1]._message.upgrade


def name_aiohttp(routing: None, arguments: Arguments) -> Endpoint:
    request = arguments[1]
    resource = vars(request._match_info.route.resource)
    route = resource.get("_formatter") or resource.get("_path")
    return ROUTE if route else MOUNT, f"{request.method} {route or resource['_prefix']}"


def marked_celery_tracers(original: None) -> property:
    """Each task has its own function in this attribute. What calls that goes to workers pickled."""

    def trace_task(task: Any, *arguments: Any, **keywords: Any) -> Any:
        return vars(task)["__trace__"](*arguments, **keywords)

    def keep(task: Any, tracer: Function) -> None:
        vars(task)["__trace__"] = tracer

    serve = marked(lambda routing, arguments: (NAME, f" {arguments[0].name}"))(trace_task)
    return property(lambda task: vars(task).get("__trace__") and serve.__get__(task), keep)


def name_grpc(routing: None, arguments: Arguments) -> Endpoint:
    return NAME, f" {arguments[2].__qualname__}"


def name_test(routing: None, arguments: Arguments) -> Endpoint:
    return NAME, f" {arguments[0].nodeid}"


def note_span(request: Request, arguments: Arguments, token: Any) -> None:
    if current_span and not request.trace_id:
        request.trace_id = spell_trace_id(current_span())


WRAPPED: "dict[str, dict[str, Wrapping]]" = {
    "django.core.handlers.base": {
        "BaseHandler.get_response": marked(name_django),
        "BaseHandler.get_response_async": marked_async(name_django),
    },
    # Its coroutine is made in the request's context, but may start in another.
    "asgiref.sync": {"AsyncToSync.main_wrap": noted(note_part)},
    "asgiref.current_thread_executor": {"CurrentThreadExecutor.run_until_future": handed_over},
    "flask.app": {
        "Flask.__call__": marked(name_flask),
        "Flask.request_context": noted(note_flask_context),
    },
    "starlette.applications": {
        "Starlette.__call__": marked_async(name_starlette, is_starlette_request)
    },
    "starlette.routing": {
        "Mount.handle": noted(note_mount, is_async=True),
        "Route.handle": noted(note_route, is_async=True),
    },
    "fastapi.routing": {"APIRoute.handle": noted(note_route, is_async=True)},
    "aiohttp.web_protocol": {
        "RequestHandler._handle_request": marked_async(name_aiohttp, is_aiohttp_request)
    },
    "celery.app.task": {"Task.__trace__": marked_celery_tracers},
    "grpc._server": {
        "_unary_response_in_pool": marked(name_grpc),
        "_stream_response_in_pool": marked(name_grpc),
    },
    "_pytest.runner": {"runtestprotocol": marked(name_test)},
    "opentelemetry.context.contextvars_context": {
        "ContextVarsRuntimeContext.attach": noted(note_span)
    },
    # These are only looked at.
    "opentelemetry.trace": {},
    "gevent.hub": {},
    "eventlet.hubs.hub": {},
}


def wrap_name(module_name: str, path: str, wrap: Wrapping) -> None:
    class_name, _, name = path.rpartition(".")
    module = sys.modules[module_name]
    owner = vars(module)[class_name] if class_name else module
    original = vars(owner)[name]
    # Another tool's wrapper may be an object that has to be got as an attribute.
    wrapper = wrap(getattr(owner, name))
    entry = owner, original, wrapper
    if replaced.setdefault((module_name, path), entry) is entry:
        setattr(owner, name, wrapper)


def wrap_module(module_name: str) -> None:
    global current_greenlet, current_span  # noqa: PLW0603

    if not is_installed:
        return
    for path, wrap in WRAPPED[module_name].items():
        try:  # noqa: SIM105
            wrap_name(module_name, path, wrap)
        except UNEXPECTED:
            pass
    # To ask greenlet would change a thread that doesn't use it.
    if "gevent.hub" in sys.modules or "eventlet.hubs.hub" in sys.modules:
        current_greenlet = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)


def wrap_finished_modules() -> None:
    for name in list(unfinished_modules):
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if not getattr(spec, "_initializing", False):
            unfinished_modules.discard(name)
            wrap_module(name)


class WrappingLoader:
    """Stands in for a module's own loader until that runs the module."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        wrap_module(module.__spec__.name)
        wrap_finished_modules()


class ImportWatcher:
    """It stays for good. To take it out would make an import that is under way skip a finder."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        if not is_heard():
            return None
        wrap_finished_modules()
        finders: list[Any] = list(sys.meta_path) if name in WRAPPED else []
        for finder in finders[finders.index(cls) + 1 :] if cls in finders else []:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = WrappingLoader(spec.loader)
                return spec
        return None


def install() -> None:
    global is_installed  # noqa: PLW0603

    is_installed = True
    finders: list[Any] = sys.meta_path
    if ImportWatcher not in finders:
        finders.insert(0, ImportWatcher)
    unfinished_modules.update(name for name in WRAPPED if name in sys.modules)
    wrap_finished_modules()
    mark(HOOK_IS_IN, None, 0)


def uninstall() -> None:
    global is_installed  # noqa: PLW0603

    if not is_installed:
        return
    is_installed = False
    for key, (owner, original, wrapper) in list(replaced.items()):
        name = key[1].rpartition(".")[2]
        # One that another tool has wrapped in turn stays, and only passes its calls on.
        if vars(owner).get(name) is wrapper:
            setattr(owner, name, original)
            replaced.pop(key, None)
    # A recorder that has come meanwhile found nothing to do.
    if is_heard():
        install()


def forget_parents_request() -> None:
    current.set(NO_REQUEST)


posix.register_at_fork(after_in_child=forget_parents_request)
