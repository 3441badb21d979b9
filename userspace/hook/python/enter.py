"""Loads the hook into the process that runs this. It lies beside the hook's library.

It imports only what is built in, and whatever goes wrong, the program runs on undisturbed.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def empty() -> None:
    pass


def calibration_loop(call_count: int) -> None:
    for _ in range(call_count):
        empty()


def load(folder: str) -> "Any":
    import _imp
    import atexit
    import posix

    name = next(name for name in posix.listdir(folder) if name.endswith(".so"))
    loaded = sys.modules.get("_pitviper_hook")
    # A library can't be unloaded, so one that an earlier tracer left is used again.
    if getattr(loaded, "library_name", None) == name:
        return loaded
    spec = sys.modules["_frozen_importlib"].ModuleSpec(
        "_pitviper_hook", None, origin=f"{folder}/{name}"
    )
    hook: Any = _imp.create_dynamic(spec)
    _imp.exec_dynamic(hook)
    hook.library_name = name

    # A frame of pitviper's own, so that the wait for the tracer counts as its overhead.
    def after_fork() -> None:
        hook.after_fork()

    posix.register_at_fork(after_in_child=after_fork)
    atexit.register(hook.before_exit)
    sys.modules["_pitviper_hook"] = hook
    return hook


def enter() -> None:
    folder = enter.__code__.co_filename.rpartition("/")[0]
    load(folder).install(hash(folder), calibration_loop, empty)


try:  # noqa: SIM105
    enter()
except Exception:
    pass
