"""--native: C frames in their place among the Python ones, against the workload's own clocks."""

import signal

import pytest

from harness.agent import Agent, capture_paths, captures
from harness.capture import run_pitviper, seconds
from harness.environment import DEBIAN, EVERY, STATISTICAL, on
from harness.expectations import dump
from harness.native import native_caller, own_names
from harness.processes import Recording, record_one_round, until, workload
from harness.timing import about

pytestmark = pytest.mark.usefixtures("bpf")

CALLER = ("<module>", "caller", "outer", "middle")
CHAINS = {
    "inner_with_gil": (*CALLER, "inner_with_gil"),
    "inner_without_gil": (*CALLER, "inner_without_gil"),
    "innermost": (*CALLER, "callback", "outer", "middle", "innermost"),
}
PARKED = ("<lambda>", "outer", "middle", "sleeper")


def assert_chains(capture, truth, rel):
    stacks = capture.stacks("--clock", "cpu")

    for name, chain in CHAINS.items():
        in_place = [s for s in stacks if own_names(s)[: len(chain)] == chain]
        assert seconds(in_place) == about(truth[name], rel=rel), name
    assert not [n for s in stacks for n in s.names if "_PyEval_" in n or "Vectorcall" in n]


@on(EVERY)
def test_a_chain_of_calls_with_callbacks(tmp_path, python):
    with native_caller(tmp_path, python, 0.1) as target:
        capture, truth = record_one_round(tmp_path, target, "--native", "-F", 999)
    (parked,) = capture.stacks("--thread", "parked")

    assert_chains(capture, truth, rel=0.1)
    assert own_names(parked) == PARKED
    assert "select" in parked.names[-2] or "nanosleep" in parked.names[-2]
    assert parked.frames[-1] == "<sleep>"


@on(STATISTICAL)
def test_the_split_by_kind_of_code(tmp_path, python):
    with native_caller(tmp_path, python, 0.2) as target:
        capture, truth = record_one_round(tmp_path, target, "--native", "-F", 999)
    rows = {row["name"]: row for row in capture.report["native"]["functions"]}
    caller, spin = rows["caller"], rows["spin"]

    assert caller["library"] / 1e9 == about(
        truth["inner_with_gil"] + truth["inner_without_gil"], rel=0.05
    )
    assert caller["gil_released"] / 1e9 == about(truth["inner_without_gil"], rel=0.05)
    assert spin["cpu"] / 1e9 == about(truth["innermost"], rel=0.1)
    assert spin["interpreter"] > 0.6 * spin["cpu"]
    assert spin["gil_released"] == 0
    assert spin["cpu"] == spin["interpreter"] + spin["library"] + spin["kernel"]
    assert "CPU time by kind of code" in capture.text()


def test_callers_that_leave_the_same_registers_are_told_apart(tmp_path):
    with native_caller(tmp_path, DEBIAN, 0, "twins") as target:
        capture, truth = record_one_round(tmp_path, target, "--native", "-F", 999)

    for way, by_twin in truth.items():
        stacks = capture.stacks("--clock", "cpu" if way == "spin" else "wall")
        for twin, expected in by_twin.items():
            seen = seconds(s for s in stacks if s.has(way) and s.has(twin))
            assert seen == about(expected, abs=0.03), (way, twin)


@pytest.mark.untimed
def test_a_stopped_recorder_loses_native_frames_but_no_python_ones(tmp_path):
    with (
        workload(DEBIAN, "deep_through_c") as target,
        Recording(tmp_path / "a.pvp", "-p", target.pid, "--native", "-F", 999) as recording,
    ):
        recording.process.send_signal(signal.SIGSTOP)
        target.go()
        recording.process.send_signal(signal.SIGCONT)
        capture = recording.stop()
    stacks = capture.stacks("--clock", "cpu")

    assert capture.report["lost"]["ring_buffer_full"] > 100
    assert seconds(s for s in stacks if s.has("spin")) > 0.95 * seconds(stacks)


def test_the_agent_keeps_frames_across_windows(tmp_path):
    with native_caller(tmp_path, DEBIAN, 0.2) as target:
        options = ["-p", target.pid, "--native", "-F", 999, "--dir", tmp_path / "agent"]
        with Agent(*options, "--interval", "500ms") as agent:
            truth = target.go()
            until(lambda: capture_paths(tmp_path / "agent"))
            agent.stop()
    capture = captures(tmp_path / "agent")

    assert len(capture.paths) > 1
    assert_chains(capture, truth, rel=0.1)
    assert {own_names(s) for s in capture.stacks("--thread", "parked")} == {PARKED}


@pytest.mark.untimed
@on([DEBIAN, STATISTICAL[-1]])
def test_dump(tmp_path, python):
    with native_caller(tmp_path, python, 0) as target:
        text = run_pitviper("dump", "-p", target.pid, "--native").stdout
        (process,) = dump(target.pid, "--native")
    (parked,) = (thread for thread in process["threads"] if thread["name"] == "parked")
    names = [frame["name"] for frame in parked["stack"]]

    assert tuple(name for name in names if name in PARKED) == PARKED
    assert "native_chain.so:middle\n" in text


@pytest.mark.untimed
def test_top(tmp_path):
    with native_caller(tmp_path, DEBIAN, 100) as target:
        target.send()
        text = run_pitviper("top", "-p", target.pid, "--native", "-d", "1s").stdout

    assert "inner_with_gil" in text


@pytest.mark.untimed
def test_with_tasks(tmp_path):
    with workload(DEBIAN, "task_steps", "asyncio") as target:
        capture, _ = record_one_round(tmp_path, target, "--native", "--tasks", "-F", 999)
    stacks = [s for s in capture.stacks("--tasks") if s.has("work")]

    assert any(s.has("grouping") and s.has("group") and s.has("clock_nanosleep") for s in stacks)
