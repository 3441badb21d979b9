"""What an agent does to last for months, and that it loses nothing unsaid by that."""

import os
import signal

import pytest

from harness.agent import ANY_PORT, Agent, captures
from harness.capture import seconds
from harness.environment import CONDA_314, DEBIAN, PITVIPER, SANITIZED
from harness.processes import Target, until, workload, workload_command
from harness.scopes import Namespace, only_child
from harness.timing import about

pytestmark = pytest.mark.usefixtures("bpf")


def test_forgetting_loses_no_stack_that_is_in_use(tmp_path):
    arguments = ("--dir", tmp_path, "--interval", "200ms", "-F", 999, "--tasks")
    with (
        workload(CONDA_314, "passing_code") as target,
        Agent("-p", target.pid, *arguments, program=[SANITIZED]) as agent,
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
    assert seconds(steady) == about(truth["steady"], rel=0.2)


@pytest.mark.full_only
def test_in_a_storm_of_brief_processes_a_busy_python_is_found_and_nothing_is_lost(tmp_path):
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

    assert "process_too_brief" not in capture.report["lost"]
    assert seconds(s for s in on_cpu if s.frames[0].startswith("<string>")) > 0.9


@pytest.mark.full_only
def test_a_quiet_threads_intervals_add_up_as_one_long_one(tmp_path):
    # Half of the intervals get a sample. The loop begins once the agent is ready.
    code = """
import random, sys, time
def work():
    end = time.thread_time() + 0.001
    while time.thread_time() < end: pass
print("{}", flush=True)
sys.stdin.readline()
for _ in range(250):
    work()
    time.sleep(random.uniform(0.01, 0.03))
print("{}", flush=True)
sys.stdin.readline()
"""
    with (
        Target([DEBIAN.path, "-c", code]) as target,
        Agent("-p", target.pid, "--dir", tmp_path, "--interval", "100ms", "-F", 139) as agent,
    ):
        target.go()
        agent.stop()
    on_cpu = captures(tmp_path).stacks("--clock", "cpu")
    working_s = seconds(s for s in on_cpu if s.has("work"))

    assert not any(stack.frames[0] == "<inferred>" for stack in on_cpu)
    # Scaled one by one, half of them would be <unknown>.
    assert seconds(s for s in on_cpu if s.frames[0] == "<unknown>") < 0.02 * seconds(on_cpu)
    assert working_s > 0.5 * seconds(on_cpu)


@pytest.mark.untimed
def test_a_python_that_finds_no_room_is_listed_and_followed_later(tmp_path):
    crowd = """
import sys, threading
done = threading.Event()
threads = [threading.Thread(target=done.wait) for _ in range(70)]
[thread.start() for thread in threads]
print("{}", flush=True)
sys.stdin.readline()
done.set()
[thread.join() for thread in threads]
print("{}", flush=True)
sys.stdin.readline()
"""
    options = ("--all", "--max-threads", 64, "--listen", ANY_PORT)
    with (
        Namespace() as namespace,
        namespace.start([DEBIAN.path, "-c", crowd]) as hog,
        Agent(*options, program=[*namespace.enter, PITVIPER]) as agent,
        namespace.start(workload_command(DEBIAN, "simple")),
    ):
        agent.await_log("there is no room to follow it")
        hog.go()
        # Metrics from before the second process was found have no unread process either.
        until(
            agent.metrics,
            lambda now: (now.sum("python_processes"), now.sum("unread_processes")) == (2, 0),
        )
        os.kill(only_child(agent.pid), signal.SIGTERM)
        agent.wait()
