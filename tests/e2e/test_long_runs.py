"""What an agent does to last for months: it forgets old stacks, and puts brief processes off."""

import os
import signal

import pytest
from pytest import approx

from harness.agent import Agent, captures
from harness.capture import seconds
from harness.environment import CONDA_314, DEBIAN, PITVIPER, TOOLS
from harness.processes import workload
from harness.scopes import Namespace, only_child

pytestmark = pytest.mark.usefixtures("bpf")


def test_forgetting_loses_no_stack_that_is_in_use(tmp_path):
    arguments = ("--dir", tmp_path, "--interval", "200ms", "-F", 999, "--tasks")
    with (
        workload(CONDA_314, "passing_code") as target,
        Agent("-p", target.pid, *arguments, program=[TOOLS / "pitviper-sanitized"]) as agent,
    ):
        truth = target.go()
        agent.stop()
    capture = captures(tmp_path)
    by_task = capture.stacks("--tasks")
    passing = {name for s in by_task for name in s.names if name.startswith("passing_")}

    assert not {"ring_buffer_full", "names_unreadable"} & set(capture.report["lost"])
    assert all(s.has("parked") for s in capture.stacks("--thread", "parked"))
    assert len(passing) > 0.5 * truth["functions"]
    steady = [s for s in by_task if s.has("steady") and s.frames[-1].startswith("protocol.py")]
    assert {s.frames[0] for s in steady} == {"<task>:main:0"}
    assert seconds(steady) == approx(truth["steady"], rel=0.2)


def test_in_a_storm_of_brief_processes_a_busy_one_is_found_and_the_rest_are_counted(tmp_path):
    busy = "import time\nwhile time.thread_time() < 1: pass"
    script = f"""
        (while :; do sleep 0.25 & sleep 0.002; done) &
        sleep 1; {DEBIAN.path} -c '{busy}'; kill $!
    """
    with (
        Namespace() as namespace,
        Agent("--all", "--dir", tmp_path, program=[*namespace.enter, PITVIPER]) as agent,
    ):
        namespace.run(script)
        os.kill(only_child(agent.pid), signal.SIGTERM)
        agent.wait()
    capture = captures(tmp_path)
    on_cpu = capture.stacks("--clock", "cpu")

    assert capture.report["lost"]["process_too_brief"] > 50
    assert seconds(s for s in on_cpu if s.frames[0].startswith("<string>")) > 0.5
