"""Runs pitviper trace, and reads its counts in the shape that tests/workloads/counted.py gives."""

import os
import signal
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from .capture import Capture, run_pitviper
from .environment import (
    CONDA_314,
    DEBIAN,
    DEBIAN_39,
    DEBIAN_315,
    EVERY,
    LIKE,
    ONLY_PYTHON,
    ROOT,
    TAIL_CALL,
    Python,
    require,
)
from .processes import Recording, until, workload
from .progress import await_reading

MODULE_FOLDER = ROOT / "userspace" / "hook" / "python" / "module"
# Of the stacks that are sampled where there are no calls to count, as in a child that is execing.
UNTRACED_LOSSES = {
    "wait_ended_unread",
    "process_not_understood",
    "unreadable_memory",
    "inconsistent_frames",
}


@dataclass(frozen=True)
class Feed:
    python: Python
    via: str

    def __str__(self):
        return f"{self.python}-{self.via}"

    @property
    def is_timed(self):
        return not (self.via == "usdt" and self.python.minor == 11)


USDT_FEEDS = [Feed(python, "usdt") for python in (DEBIAN_39, DEBIAN, DEBIAN_315)]
HOOK_FEEDS = [Feed(python, "hook") for python in (*EVERY, DEBIAN_39, DEBIAN_315)]
EVERY_FEED = HOOK_FEEDS + USDT_FEEDS
# One of each way in which the hook gets its events.
HOOK_KINDS = [
    Feed(python, "hook") for python in (Python("3.9"), DEBIAN, CONDA_314, Python("3.14t"))
]
FEED_KINDS = HOOK_KINDS + USDT_FEEDS
TIMED_FEED_KINDS = [feed for feed in FEED_KINDS if feed.is_timed]


def by(feeds):
    if ONLY_PYTHON == TAIL_CALL:
        feeds = [Feed(TAIL_CALL, feed.via) for feed in feeds if feed.python in LIKE[TAIL_CALL]]
    return pytest.mark.parametrize("feed", feeds, ids=str)


class Tracing(Recording):
    """pitviper trace. Once it is entered, a target's next call is counted."""

    verb, announcement = "trace", "tracing process"


def traceable(python, name, *arguments, paths=(), env=None, **options):
    """A workload that any tracer can enter: before 3.14, because it has imported pitviper."""
    env = {
        "PYTHONPATH": ":".join(map(str, [MODULE_FOLDER, *paths])),
        "PYTHONHASHSEED": "0",
        "IMPORT_PITVIPER": "1" if python.minor < 14 else "",
        **(env or {}),
    }
    return workload(python, name, *arguments, env=env, **options)


def link_jinja(folder):
    """Debian's copy is pure Python, so with this folder on its path any interpreter has it."""
    for name in ("jinja2", "markupsafe"):
        package = Path("/usr/lib/python3/dist-packages") / name
        require(package.exists(), "Debian's python3-jinja2")
        (folder / name).symlink_to(package)


def attach(folder, target, *arguments, **options):
    return Tracing(
        folder / f"{target.pid}.pvp", "-p", target.pid, "-d", "10m", *arguments, **options
    )


def thread_states(tracing):
    tasks = Path(f"/proc/{tracing.pid}/task").iterdir()
    return {(task / "stat").read_text().rsplit(")", 1)[1].split()[0] for task in tasks}


@contextmanager
def stopped(tracing):
    os.kill(tracing.pid, signal.SIGSTOP)
    until(lambda: thread_states(tracing), lambda seen: seen == {"T"})
    try:
        yield
    finally:
        os.kill(tracing.pid, signal.SIGCONT)


def refusal(folder, target, *arguments):
    """Returns the message of a trace that must fail, and write nothing."""
    path = folder / "refused.pvp"
    message = run_pitviper("trace", "-p", target.pid, "-o", path, *arguments, status=1).stderr
    assert not path.exists()
    return message


def trace_one_round(folder, target, feed, *arguments):
    """Traces a ready target from one go to its answer. Returns the capture and that answer."""
    with attach(folder, target, "--via", feed.via, *arguments) as tracing:
        truth = target.go()
        return tracing.stop(), truth


def trace_workload(folder, feed, name, *arguments, options=()):
    """Like trace_one_round(), but the stop doesn't race with the calls after the answer."""
    with (
        traceable(feed.python, name, *arguments) as target,
        attach(folder, target, "--via", feed.via, *options) as tracing,
    ):
        truth = target.go()
        await_reading(target.pid)
        return tracing.stop(), truth


def trace_command(folder, command, *arguments, **options):
    """Launches a command under pitviper. Returns the capture and the finished process."""
    path = folder / "launched.pvp"
    return Capture(path), run_pitviper("trace", "-o", path, *arguments, "--", *command, **options)


def label(place):
    """As counted.py spells it."""
    if not place["file"]:
        return place["name"]
    return f"{place['file']}:{place['line']}:{place['name'].rsplit('.', 1)[-1]}"


def add_steps(counts, key, row):
    """cProfile counts a resume as a call."""
    counts[f"{key} calls"] += row["calls"] + row["resumes"]
    counts[f"{key} primitive"] += row["primitive_calls"] + row["primitive_resumes"]


def counts_like_cprofile(report):
    counts = Counter()
    for row in report["functions"]:
        add_steps(counts, label(row), row)
    for edge in report["edges"]:
        add_steps(counts, f"{label(edge['caller'])} -> {label(edge['callee'])}", edge)
    return dict(+counts)


def calls(report, name):
    return sum(f["calls"] for f in report["functions"] if f["name"].rsplit(".", 1)[-1] == name)


def assert_exact(report):
    assert report["kind"] == "traced"
    assert "calls" not in report["estimated"], report["notes"]
    assert not set(report["lost"]) - UNTRACED_LOSSES, report["lost"]


def calls_of_hook(python):
    """The system calls that docs/tracing.md lists, with those of tests/workloads/obedient.py."""
    loading = "openat fstat newfstatat lseek read close mmap mprotect brk futex"
    loading += " rt_sigreturn write ioctl" * (python.minor < 14)
    loading += " sched_yield" * python.free_threaded
    return f"{loading} mmap munmap madvise read write exit_group"
