"""Waits for steps that a process doesn't announce. On a busy machine, any of them can be late."""

from contextlib import suppress
from pathlib import Path

from .processes import until

# Far more CPU time than a thread needs to finish a message and enter its loop.
HEAD_START_NS = 20_000_000


def await_reading(pid):
    """Until the main thread is blocked in a read of standard input."""
    until(Path(f"/proc/{pid}/syscall").read_text, lambda call: call.startswith("0 0x0 "))


def await_spinning(tid):
    """Until a thread that is about to enter an endless loop is certain to be in it."""

    def cpu_ns():
        return int(Path(f"/proc/{tid}/schedstat").read_text().split()[0])

    goal_ns = cpu_ns() + HEAD_START_NS
    until(cpu_ns, lambda now_ns: now_ns >= goal_ns)


def open_files(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            paths.append(link.readlink())
    return paths


def await_following(recorder_pid, pid):
    """A recorder keeps the memory of each Python that it follows open. `pid` is as it sees it."""
    until(lambda: open_files(recorder_pid), lambda paths: Path(f"/proc/{pid}/mem") in paths)
