"""Lets a program choose what `pitviper trace` traces.

Every function here does nothing while no tracer is attached. Importing this module also lets
`pitviper trace -p` into a running CPython older than 3.14, and costs nothing until it asks.
"""

from __future__ import annotations

import errno
import os
import signal
import sys

TYPE_CHECKING = False  # Importing typing would take longer than all the rest.
if TYPE_CHECKING:
    from typing import Any

__all__ = ["clear", "is_running", "region", "save", "start", "stop"]

_CAPTURE_MAGIC = b"\x89PVP\r\n\x1a\n"


def _hook() -> Any:
    return sys.modules.get("_pitviper_hook")


def start() -> None:
    """Traces every thread of this process from here on."""
    if hook := _hook():
        hook.start()


def stop() -> None:
    """Pauses tracing in every thread of this process. What was traced is kept."""
    if hook := _hook():
        hook.stop()


def is_running() -> bool:
    """Whether a tracer is attached, and not paused."""
    hook = _hook()
    return bool(hook and hook.is_running())


def clear() -> None:
    """Forgets what has been traced of this process so far."""
    if hook := _hook():
        hook.clear()


def _may_replace(path: str | bytes | os.PathLike[str]) -> bool:
    if not os.path.isfile(path):
        return not os.path.lexists(path)
    with open(path, "rb") as file:
        start = file.read(len(_CAPTURE_MAGIC))
    return start == _CAPTURE_MAGIC or not (start or os.fsdecode(path).endswith((".py", ".pyi")))


def save(path: str | bytes | os.PathLike[str]) -> bool:
    """Writes what has been traced of this process so far as a capture, and goes on tracing.

    Returns False, and writes nothing, with no tracer attached or one that doesn't answer.
    Raises OSError if it can't write, or if the path has anything but a capture or an empty file.
    """
    hook = _hook()
    capture = hook and hook.capture()
    if not capture:
        return False
    folder, name = os.path.split(os.fsdecode(path))
    temporary = os.path.join(folder, f".{name}.{os.urandom(4).hex()}")
    try:
        fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with open(fd, "wb") as file:
                file.write(capture)
                file.flush()
                os.fsync(fd)
            if not _may_replace(path):
                raise FileExistsError(errno.EEXIST, "it is not a capture, so it is not replaced")
            os.replace(temporary, path)
        except BaseException:
            os.unlink(temporary)
            raise
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    return True


class region:
    """`with region("name"):` shows the block as a frame of its own.

    If tracing is paused, it runs for as long as any region is open.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError("a region's name must be a str")
        self.name = name
        self._tokens: dict[object, list[int]] = {}

    def __enter__(self) -> None:
        if hook := _hook():
            # One object may serve several threads or tasks at once.
            self._tokens.setdefault(sys._getframe(1), []).append(hook.open_region(self.name))

    def __exit__(self, *exception: object) -> None:
        if not self._tokens:
            return
        frame: object = sys._getframe(1)
        if frame not in self._tokens:  # as under an ExitStack
            frame = next(reversed(self._tokens))
        token = self._tokens[frame].pop()
        if not self._tokens[frame]:
            del self._tokens[frame]
        _hook().close_region(token)


def _is_from_signal_handler(error: BaseException) -> bool:
    """Any other is pitviper's own failure, or an audit hook's refusal, and stays here."""
    handlers = [signal.getsignal(number) for number in range(1, signal.NSIG)]
    codes = [getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers]
    # The first frame is this module's own handler.
    traceback = error.__traceback__ and error.__traceback__.tb_next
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


def _admit_tracer(signal_number: int, frame: object) -> None:
    """A tracer, with the rights to write this process's memory, has left a script's path."""
    scope: dict[str, Any] = {}
    try:
        if path := bytes(memoryview(_mailbox)).rstrip(b"\0"):
            with open(path, "rb") as file:
                exec(compile(file.read(), os.fsdecode(path), "exec"), scope)
    except BaseException as error:
        try:
            if _is_from_signal_handler(error):
                scope["interruption"] = error
        except BaseException:  # An audit hook refuses even that, or the stack is nearly full.
            return
    if scope.get("interruption") is not None:
        raise scope["interruption"]


def _open_mailbox() -> bytes:
    """SIGURG is ignored by default, so it can't kill a program that has dropped the handler."""
    if signal.getsignal(signal.SIGURG) != signal.SIG_DFL:
        return b""
    try:
        signal.signal(signal.SIGURG, _admit_tracer)
    except ValueError:  # Only the main thread may.
        return b""
    return bytes(512)


_mailbox = _open_mailbox()
