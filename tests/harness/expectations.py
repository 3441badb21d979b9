"""Checks that several test files make."""

import json

from .capture import run_pitviper, seconds
from .timing import about


def dump(pid, *arguments, **options):
    """Returns the processes of dump --json."""
    return json.loads(run_pitviper("dump", "-p", pid, "--json", *arguments, **options).stdout)[
        "processes"
    ]


def threads_by_name(process):
    return {thread["name"]: thread for thread in process["threads"]}


def assert_simple_workload(capture, truth):
    """For a recording of tests/workloads/simple.py."""
    stacks = capture.stacks("--thread", "worker")
    asleep = seconds(s for s in stacks if s.names[-2:] == ("rest", "<sleep>"))
    pid = capture.thread("worker")["pid"]
    (process,) = (process for process in capture.report["processes"] if process["pid"] == pid)

    assert seconds(s for s in stacks if s.names[-2:] == ("compute", "spin")) == about(0.2, rel=0.1)
    assert truth["blocked"] - 0.01 < asleep <= truth["slept"]
    assert process["python"].rstrip("t") == truth["version"]
