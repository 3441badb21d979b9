"""Drives tests/workloads/obedient.py, attached to or launched."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from .processes import Conversation, workload_command
from .tracing import Tracing, traceable


def order(target, line):
    """Returns what the line left in `result`."""
    target.process.stdin.write(line.encode() + b"\n")
    return target.receive()


def assert_alive_and_silent(target):
    assert order(target, "leaves(3); result = 'alive'") == "alive"
    target.process.stdin.close()
    assert target.process.stderr.read() == b""


def obedient(python, **options):
    return traceable(python, "obedient", stderr=subprocess.PIPE, **options)


@contextmanager
def launched_obedient(folder, python, *arguments, before=()):
    """Yields the tracer, and the command's end of the conversation."""
    command = [*before, *workload_command(python, "obedient")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with Tracing(folder / "launched.pvp", *arguments, "--", *command, **pipes) as tracing:
        target = Conversation(tracing.process)
        target.receive()
        target.pid = order(target, "result = os.getpid()")
        yield tracing, target


def status_kib(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def mapping_count(pid, name):
    return Path(f"/proc/{pid}/maps").read_text().count(name)


def block_count(pid):
    """The hook's blocks are the only shared anonymous memory in these workloads."""
    return mapping_count(pid, "/dev/zero")


def block_kib(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if "/dev/zero" in line]
    return sum(int(end, 16) - int(start, 16) for start, end in spans) // 1024


def has_given_back(pid, was_killed):
    """After a killed tracer, the hook keeps a little rather than make an unchecked call."""
    return block_kib(pid) <= (160 if was_killed else 0)


def has_hook_library(pid):
    return mapping_count(pid, "/pitviper-hook-") > 0
