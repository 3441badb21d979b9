"""What the benchmarks share: CPU accounting, BPF's run-time statistics, and tables."""

import ctypes
import os
import re
import statistics
import struct
import time
from contextlib import contextmanager
from pathlib import Path

from harness.environment import ROOT
from harness.processes import Target

HERE = Path(__file__).resolve().parent
TARGET_CPU, OTHER_CPU = max(os.sched_getaffinity(0)), min(os.sched_getaffinity(0))
SYS_BPF, BPF_ENABLE_STATS = 321, 32


def start_target(python, script, *arguments, **options):
    command = ["taskset", "--cpu-list", TARGET_CPU, python.path, HERE / script, *arguments]
    return Target(command, **options)


def empty_hooks(*arguments):
    return Target([ROOT / "build" / "bench" / "empty_hooks", *arguments])


def cpu_seconds(pid):
    """Of all its threads, those that have ended included."""
    clock_id = ~pid << 3 | 2  # as clock_getcpuclockid() makes it
    return time.clock_gettime(clock_id)


@contextmanager
def timed_programs():
    """The kernel times BPF programs for as long as this descriptor is open."""
    attributes = ctypes.create_string_buffer(struct.pack("I", 0))
    fd = ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, attributes, 4)
    assert fd >= 0
    try:
        yield
    finally:
        os.close(fd)


def descriptors(pid, kind):
    """The facts of its BPF programs or maps, by id."""
    found = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            facts = dict(re.findall(r"(\w+):\s+(\d+)$", path.read_text(), re.M))
        except FileNotFoundError:
            continue
        if f"{kind}_type" in facts:
            found[facts[f"{kind}_id"]] = {key: int(value) for key, value in facts.items()}
    return found


def spread(values, digits=2):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def quartiles(values, digits=2):
    low, middle, high = statistics.quantiles(values, method="inclusive")
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" * len(cells) + "|")
