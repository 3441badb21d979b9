"""A recording cut into windows, and merged again, equals one long window."""

import itertools
import os
import subprocess

import pytest
from pytest import approx

from harness.capture import Capture, seconds
from harness.environment import CONDA_314, DEBIAN, TIMEOUT_S, TOOLS, on
from harness.processes import Child, Recording, read_line, until, workload

pytestmark = pytest.mark.usefixtures("bpf")


@on([DEBIAN, CONDA_314])
@pytest.mark.full_only
def test_merged_windows_equal_one_long_window(python, tmp_path):
    with (
        workload(python, "mixed") as target,
        Recording(tmp_path / "long.pvp", "-p", target.pid, "-F", 1999) as recording,
        Child(
            [TOOLS / "record_windows", target.pid, "60ms", tmp_path],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as windows,
    ):
        assert "recording" in read_line(windows.process.stderr)
        truth = target.go()
        # A joined thread has yet to leave the kernel, which both recordings must see.
        until(lambda: os.listdir(f"/proc/{target.pid}/task"), lambda tids: len(tids) == 2)
        long = recording.stop()
        errors = windows.process.communicate(timeout=TIMEOUT_S)[1]
        assert windows.process.returncode == 0, errors
    paths = sorted(tmp_path.glob("window-*.pvp"))
    merged, reports = Capture(*paths), [Capture(path).report for path in paths]

    assert len(paths) > 15
    for earlier, later in itertools.pairwise(reports):
        assert earlier["start"] + earlier["duration"] == later["start"]
    for report in reports[1:]:
        (parked,) = (thread for thread in report["threads"] if thread["name"] == "parked")
        assert parked["states"]["lock_wait"] == report["duration"]

    for name in ("busy", "napper"):
        whole, pieced = long.states(name), merged.states(name)
        assert sum(pieced.values()) == approx(sum(whole.values()), abs=0.001)
        assert merged.thread(name)["switches"] == long.thread(name)["switches"]
        # A thread's first 10 ms of stolen time can pass for CPU time: docs/architecture.md.
        stolen = min(truth[name]["result"], 0.01)
        assert -0.005 <= pieced["cpu"] + pieced["gc"] - truth[name]["cpu"] <= 0.005 + stolen
        for state in whole:
            assert pieced[state] == approx(whole[state], abs=0.01 * sum(whole.values()) + 0.005)

    assert long.states("busy")["gc"] > 0.1
    for name in ("spin", "<GC>", "<sleep>"):
        whole, pieced = (
            seconds(s for s in capture.stacks("--thread", "busy") if s.has(name) and s.has("busy"))
            for capture in (long, merged)
        )
        assert pieced == approx(whole, abs=0.04), name
    (nap,) = merged.stacks("--thread", "napper", "--state", "sleep")
    assert nap.has("napper")
    if python.is_debian:
        assert merged.report["gc"]["generations"][2]["pauses"] == 4
