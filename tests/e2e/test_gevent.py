"""Under gevent, greenlets' stacks never mix, and the hub's wait is idle."""

import pytest

from harness.capture import seconds
from harness.environment import CONDA_314, DEBIAN
from harness.processes import record_workload
from harness.timing import about
from harness.tracing import Feed, calls, trace_workload

pytestmark = pytest.mark.usefixtures("bpf")


def assert_apart_and_idle(capture, truth):
    stacks = capture.stacks("--thread", "MainThread")
    spun = [stack for stack in capture.stacks("--clock", "cpu") if stack.has("spin")]
    idle = [stack for stack in stacks if stack.frames[-1] == "<idle>"]

    for name, cpu in truth["spent"].items():
        own = [stack for stack in spun if stack.has(f"{name}_part")]
        assert {stack.names[:3] for stack in own} == {(name, f"{name}_part", "spin")}
        assert seconds(own) / seconds(spun) == about(cpu / sum(truth["spent"].values()), abs=0.05)
    assert not any(s.has("sleep") for s in stacks if s.frames[-1] == "<I/O wait>")
    assert seconds(idle) == about(truth["blocked"], rel=0.1)


@pytest.mark.parametrize(
    ("python", "loop", "backend"),
    [
        (DEBIAN, "libev-cext", "epoll"),
        (DEBIAN, "libev-cext", "select"),
        (CONDA_314, "libev-cext", "poll"),
        (CONDA_314, "libuv", "default"),
        (CONDA_314, "libev-cffi", "epoll"),
    ],
    ids=str,
)
def test_a_recording(tmp_path, python, loop, backend):
    capture, truth = record_workload(tmp_path, python, "gevent_workers", loop, backend, hz=9999)
    idle = capture.stacks("--state", "idle")

    assert_apart_and_idle(capture, truth)
    assert seconds(s for s in idle if s.frames[0].startswith("hub.py:")) > 0.99 * seconds(idle)


@pytest.mark.parametrize("python", [DEBIAN, CONDA_314], ids=str)
def test_a_trace(tmp_path, python):
    capture, truth = trace_workload(
        tmp_path, Feed(python, "hook"), "gevent_workers", "libev-cext", "epoll"
    )

    assert_apart_and_idle(capture, truth)
    assert calls(capture.report, "heavy_part") == truth["rounds"]
