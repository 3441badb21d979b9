"""Each way of waiting gets its state, with its stack."""

import os
import signal
import time
from pathlib import Path

import pytest
from pytest import approx

from harness.capture import WAIT_FRAMES, Capture, run_pitviper, seconds
from harness.environment import CONDA_314, DEBIAN, EVERY, FREE_THREADED, Python, on
from harness.processes import (
    Recording,
    record_command,
    record_one_round,
    record_workload,
    until,
    workload,
    workload_command,
)
from harness.timing import IS_ALONE, about

pytestmark = pytest.mark.usefixtures("bpf")

WAIT_SECONDS = 0.5
STATE_OF_THREAD = {
    "sleeper": "sleep",
    "lock_waiter": "lock_wait",
    "queue_waiter": "lock_wait",
    "socket_reader": "io_wait",
    "pipe_reader": "io_wait",
    "communicator": "io_wait",
    "child_waiter": "other",
    "idler": "idle",
    "gil_holder": "sleep",
    "gil_waiter": "gil_wait",
}
STATE_OF_PARKED = {
    "on_lock": "lock_wait",
    "on_pipe": "io_wait",
    "in_sleep": "sleep",
    "in_selector": "idle",
}


@on(EVERY)
def test_each_wait_has_its_state_and_only_a_selector_is_idle(python, tmp_path):
    # An import can turn the GIL on in a free-threaded build, as this does.
    with workload(python, "waits", env={"PYTHON_GIL": "1"}) as target:
        capture, truth = record_one_round(tmp_path, target)
    stacks = capture.stacks()

    for name, state in STATE_OF_THREAD.items():
        states = capture.states(name)
        own = [s for s in stacks if s.has(name) and s.frames[-1] == WAIT_FRAMES[state]]
        least_s = 0.85 * WAIT_SECONDS if IS_ALONE else 0
        assert least_s < seconds(own) < truth[name]["lifetime"], (name, states)
        assert states["idle"] == 0 or state == "idle", name
    assert any(stack.has("run_threads") and stack.has("<runqueue>") for stack in stacks)


@on(FREE_THREADED)
@pytest.mark.full_only
def test_a_stop_the_world_pause_is_a_gil_wait(python, tmp_path):
    capture, truth = record_workload(tmp_path, python, "garbage", 1)
    bystander = capture.states("bystander")

    # It sleeps through some pauses, and parts of a collection let the world run.
    assert 0.3 * truth["gc"]["collector"] < bystander["gil_wait"]
    assert bystander["lock_wait"] < 0.1 * bystander["gil_wait"]


@on(EVERY)
def test_threads_blocked_before_the_attach_have_their_stacks_and_time(python, tmp_path):
    with workload(python, "parked") as target:
        run_pitviper("record", "-p", target.pid, "-d", "300ms", "-o", tmp_path / "parked.pvp")
    capture = Capture(tmp_path / "parked.pvp")
    duration = capture.report["duration"] / 1e9

    assert duration >= 0.3
    for name, state in STATE_OF_PARKED.items():
        (stack,) = capture.stacks("--thread", name)
        assert stack.has(name) and stack.has("_bootstrap")
        assert stack.frames[-1] == WAIT_FRAMES[state]
        assert stack.seconds == about(duration, abs=0.03)
        assert capture.thread(name)["switches"] == 0


def record_after_signal(path, target, number, letter):
    """Until all threads have been in the state with that letter for WAIT_SECONDS."""

    def letters():
        files = Path(f"/proc/{target.pid}/task").glob("*/stat")
        return {file.read_text().rpartition(")")[2].split()[0] for file in files}

    with Recording(path, "-p", target.pid) as recording:
        os.kill(target.pid, number)
        until(letters, lambda seen: seen == {letter})
        time.sleep(WAIT_SECONDS)
        return recording.stop()


def test_a_stopped_process_is_other_and_its_sleep_resumes_as_sleep(tmp_path):
    with workload(DEBIAN, "parked") as target:
        stopped = record_after_signal(tmp_path / "stopped.pvp", target, signal.SIGSTOP, "T")
        resumed = record_after_signal(tmp_path / "resumed.pvp", target, signal.SIGCONT, "S")

    for capture, states in [
        (stopped, dict.fromkeys(STATE_OF_PARKED, "other")),
        (resumed, STATE_OF_PARKED),
    ]:
        stacks = capture.stacks()
        for name, state in states.items():
            tid = capture.thread(name)["tid"]
            own = [s for s in stacks if s.tid == tid and s.frames[-1] == WAIT_FRAMES[state]]
            assert seconds(own) > 0.85 * WAIT_SECONDS, (name, capture.states(name))


@pytest.mark.untimed
def test_selves_gc_and_idle_add_up_to_the_total(tmp_path):
    capture, _ = record_workload(tmp_path, DEBIAN, "waits")
    finalizing, _ = record_workload(tmp_path, DEBIAN, "finalizers")

    for source in (capture, finalizing):
        for clock in ("wall", "cpu"):
            view = source.view("--clock", clock)
            states = view["states"]
            selves = sum(function["self"] for function in view["functions"])
            by_thread = sum(sum(thread["states"].values()) for thread in view["threads"])
            assert selves + states["gc"] + states["idle"] == view["total"] == by_thread
            assert sum(states.values()) == view["total"]
            exported = seconds(source.stacks("--clock", clock))
            assert exported == approx(view["total"] / 1e9, abs=2e-6)
    assert capture.report["states"]["idle"] and finalizing.report["states"]["gc"]


@on([Python("3.12"), CONDA_314])
def test_gil_waits_of_a_launched_commands_unwalked_threads(python, tmp_path):
    capture, _ = record_command(tmp_path, workload_command(python, "gil_crowd"))
    states = capture.report["states"]

    assert states["lock_wait"] < 0.02 * states["gil_wait"]


def test_a_thousand_napping_threads_keep_their_stacks(tmp_path):
    capture, _ = record_workload(tmp_path, CONDA_314, "nappers", hz=99)
    asleep = capture.stacks("--state", "sleep")

    assert len(capture.report["threads"]) == 1001
    assert seconds(s for s in asleep if s.has("nap")) > 0.97 * seconds(asleep)
