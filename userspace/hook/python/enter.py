"""Loads the hook into the process that runs this, with the SETTINGS that pitviper fills in.

It imports only what is built in, and raises nothing. An exception from one of the program's own
signal handlers is left in `interruption`, for whoever ran this to raise.
"""

import _imp
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS = "@SETTINGS@"
FOLDER, LIBRARY_NAME, SESSION_ID, OPTIONS = SETTINGS.split()
HOOK_MARKS_REQUESTS, HOOK_SAMPLES_MEMORY = 16, 32


def empty() -> None:
    pass


def calibration_loop(call_count: int) -> None:
    for _ in range(call_count):
        empty()  # noqa: F821


def open_library() -> "Any":
    import atexit
    import posix

    spec = sys.modules["_frozen_importlib"].ModuleSpec(
        "_pitviper_hook", None, origin=f"{FOLDER}/{LIBRARY_NAME}"
    )
    hook: Any = _imp.create_dynamic(spec)
    _imp.exec_dynamic(hook)
    hook.library_name = LIBRARY_NAME
    posix.register_at_fork(before=hook.before_fork, after_in_child=hook.after_fork)
    atexit.register(hook.before_exit)
    sys.modules["_pitviper_hook"] = hook
    return hook


def load() -> "Any":
    # PEP 768 calls every script <string>, and these frames are known as pitviper's by their file.
    _imp._fix_co_filename(own_code, f"{FOLDER}/enter.py")  # type: ignore[attr-defined]
    loaded = sys.modules.get("_pitviper_hook")
    # A library can't be unloaded, so one that an earlier tracer left is used again.
    is_loaded = getattr(loaded, "library_name", None) == LIBRARY_NAME
    return loaded if is_loaded else open_library()  # noqa: F821


def mark_requests(hook: "Any") -> None:
    import posix

    if not hasattr(hook, "request_marks"):
        # Unlike open(), these make only system calls that pitviper has checked.
        path = f"{FOLDER}/pitviper-request-marks.py"
        fd = posix.open(path, posix.O_RDONLY)
        try:
            source = posix.read(fd, posix.fstat(fd).st_size)
        finally:
            posix.close(fd)
        scope = {"__name__": "_pitviper_request_marks"}
        exec(compile(source, path, "exec"), scope)
        hook.request_marks = scope
    hook.request_marks["install"]()


def sample_memory(hook: "Any") -> None:
    class NumpyWatcher:
        """It stays for good: to take it out would make an import under way skip a finder."""

        has_found = False

        @classmethod
        def find_spec(cls, *_: object, **__: object) -> None:
            """numpy imports many more modules after the one that this waits for."""
            if cls.has_found or not hook.are_allocations_heard():
                return
            for package in ("numpy._core", "numpy.core"):
                names = getattr(sys.modules.get(package + "._multiarray_umath"), "__dict__", {})
                if not cls.has_found and "get_handler_name" in names and "_ARRAY_API" in names:
                    cls.has_found = hook.sample_numpy(names["_ARRAY_API"])

    if not hook.sample_allocations():
        return
    if not hasattr(hook, "numpy_watcher"):
        hook.numpy_watcher = NumpyWatcher
        sys.meta_path.insert(0, hook.numpy_watcher)
    hook.numpy_watcher.find_spec()


def is_from_signal_handler(error: BaseException) -> bool:
    """Any other is pitviper's own failure, or an audit hook's refusal, and stays here."""
    signals: Any = __import__("_signal")
    handlers = [signals.getsignal(number) for number in range(1, signals.NSIG)]
    codes = [getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers]
    traceback = error.__traceback__
    while traceback:
        frame, traceback = traceback.tb_frame, traceback.tb_next
        # A handler that has removed itself is still known by its arguments: a number and a frame.
        names = frame.f_code.co_varnames[: frame.f_code.co_argcount + 1]
        values = [frame.f_locals.get(name) for name in names]
        groups = [values, *(value for value in values if type(value) is tuple)]
        if frame.f_code in codes or any(
            {int, type(frame)} <= set(map(type, group)) for group in groups
        ):
            return True
    return isinstance(error, KeyboardInterrupt)


interruption = None
is_remote = False
try:
    try:
        own_code = sys._getframe().f_code
        is_remote = own_code.co_filename == "<string>"
        if int(OPTIONS) & HOOK_MARKS_REQUESTS:
            mark_requests(load())
        if int(OPTIONS) & HOOK_SAMPLES_MEMORY:
            sample_memory(load())
        if not int(OPTIONS) & (HOOK_MARKS_REQUESTS | HOOK_SAMPLES_MEMORY):
            load().install(int(SESSION_ID), int(OPTIONS), calibration_loop, empty)
    except BaseException as error:
        interruption = error if is_from_signal_handler(error) else None
        # PEP 768 would print it and go on.
        if interruption is not None and is_remote:
            load().raise_later(error)
except BaseException:  # An audit hook may refuse even that.
    pass
# They refer to this namespace, and a program may never collect such a cycle.
del (
    empty,
    calibration_loop,
    open_library,
    load,
    mark_requests,
    sample_memory,
    is_from_signal_handler,
)
