"""The flight recorder's timeline, against what the workloads measured for themselves."""

import signal

import pytest
from pytest import approx

from harness.agent import ANY_PORT, Agent, captures
from harness.capture import Capture, run_pitviper, seconds
from harness.environment import CONDA_314, DEBIAN, PITVIPER, SANITIZED, on
from harness.processes import Recording, record_one_round, workload

pytestmark = pytest.mark.usefixtures("bpf")

ENTRY_BYTES = 112
LAST_FRAMES = {"rest": "<sleep>", "doze": "<sleep>", "collect": "<GC>", "delegate": "<lock wait>"}


def recall_one_round(folder, target, *options, program=(PITVIPER,)):
    """Returns the history of an agent that closes many windows, and the workload's truth."""
    socket, path = folder / "socket", folder / "history.pvp"
    options = ["--socket", socket, "--dir", folder, "--interval", "200ms", *options]
    with Agent("-p", target.pid, *options, program=program) as agent:
        truth = target.go()
        run_pitviper("capture", "--socket", socket, "-o", path)
        agent.stop()
    return Capture(path), truth


def stacks_between(capture, start, end, *view):
    zero = capture.report["start"] / 1e9
    return capture.stacks("--from", f"{start - zero:.6f}s", "--to", f"{end - zero:.6f}s", *view)


def assert_phases(capture, truth, period_s):
    for phase in truth["phases"]:
        start, end, name = phase["start"], phase["end"], phase["name"]
        stacks = stacks_between(capture, start, end, "--thread", "MainThread")
        own = [s for s in stacks if s.has(name) and s.frames[-1] != "<runqueue>"]
        expected = [s for s in own if s.names[-1] == LAST_FRAMES.get(name, name)]
        # /proc/stat counts in hundredths.
        stolen_s = min(seconds(s for s in stacks if s.has("<stolen CPU>")), truth["stolen"] + 0.01)
        unstolen_s = end - start - stolen_s

        assert seconds(stacks) == approx(end - start, abs=0.001), name
        assert seconds(s for s in stacks if s.has(name)) > unstolen_s - 3 * period_s, name
        assert seconds(expected) > 0.85 * seconds(own), name
    assert seconds(s for s in capture.stacks("--thread", "helper") if s.has("compute")) > 0.15


@on([DEBIAN, CONDA_314])
@pytest.mark.accuracy
def test_each_phase_is_where_it_happened(tmp_path, python):
    with workload(python, "phases") as target:
        capture, truth = recall_one_round(tmp_path, target, "-F", 99)
    recorded = captures(tmp_path).states("helper")

    assert_phases(capture, truth, 1 / 99)
    assert capture.states("helper")["cpu"] == approx(recorded["cpu"], rel=0.05)
    assert sum(capture.states("MainThread").values()) == approx(
        capture.report["duration"] / 1e9, abs=0.001
    )


@pytest.mark.full_only
def test_a_recording_with_a_timeline(tmp_path):
    with workload(CONDA_314, "phases") as target:
        capture, truth = record_one_round(tmp_path, target, "--timeline", "-F", 499)

    assert_phases(capture, truth, 1 / 499 + 0.002)


@pytest.mark.full_only
def test_short_waits_are_drawn_fairly_and_a_long_one_is_whole(tmp_path):
    with workload(DEBIAN, "switch_storm") as target:
        capture, truth = recall_one_round(tmp_path, target, "-F", 999)
    spent = truth["storm"]["result"]
    view = capture.view("--thread", "storm", "--state", "sleep")
    waits = capture.stacks("--thread", "storm", "--state", "sleep", "--state", "runqueue")
    tolerance = 4.5 * 0.5 / view["wait_samples"] ** 0.5

    assert view["wait_samples"] < view["threads"][0]["switches"] / 2
    assert seconds(s for s in waits if s.has("once")) == approx(spent["once"], rel=0.05)
    assert tolerance < 0.06
    assert seconds(s for s in waits if s.has("seldom")) / seconds(waits) == approx(
        spent["seldom"] / sum(spent.values()), abs=tolerance
    )
    assert capture.states("storm")["cpu"] == approx(truth["storm"]["cpu"], rel=0.02)


@pytest.mark.untimed
def test_the_history_keeps_the_names_that_the_windows_have_forgotten(tmp_path):
    with workload(CONDA_314, "passing_code") as target:
        options = ("-F", 4999, "--tasks")
        capture, _ = recall_one_round(tmp_path, target, *options, program=[SANITIZED])
    stacks = capture.stacks("--tasks")
    numbers = {int(n[8:]) for s in stacks for n in s.names if n.startswith("passing_")}

    assert not {"ring_buffer_full", "names_unreadable"} & set(capture.report["lost"])
    assert len([number for number in numbers if number < 200]) > 50
    assert {s.frames[0] for s in stacks if s.has("steady")} == {"<task>:main:0"}


@pytest.mark.untimed
def test_a_full_history_is_shorter_whole_and_says_so(tmp_path):
    with workload(DEBIAN, "phases") as target:
        capture, truth = recall_one_round(tmp_path, target, "-F", 4999, "--history-size", "64K")
    report = capture.report

    assert report["start"] / 1e9 > truth["phases"][0]["end"]
    assert sum(capture.states("MainThread").values()) == approx(report["duration"] / 1e9, abs=0.001)
    assert any("Raise --history-size" in note for note in report["notes"])


@pytest.mark.full_only
def test_a_timeline_goes_on_when_its_ring_has_gone_round(tmp_path):
    with workload(DEBIAN, "phases") as target:
        options = ("--timeline", "-F", 4999, "--history-size", "256K")
        capture, _ = record_one_round(tmp_path, target, *options)
    all_but_the_end = capture.view("--to", f"{capture.report['duration'] / 1e9 - 1e-6:.6f}s")

    assert capture.report["cpu_samples"] * ENTRY_BYTES > 256 << 10
    assert "timeline_full" not in capture.report["lost"]
    assert all_but_the_end["total"] == approx(capture.report["total"], abs=100_000)


@pytest.mark.untimed
def test_a_timeline_that_a_stopped_recorder_loses_keeps_the_totals(tmp_path):
    options = ("--timeline", "-F", 4999, "--history-size", "64K")
    with (
        workload(DEBIAN, "phases") as target,
        Recording(tmp_path / "a.pvp", "-p", target.pid, *options) as recording,
    ):
        recording.process.send_signal(signal.SIGSTOP)
        target.go()
        recording.process.send_signal(signal.SIGCONT)
        capture = recording.stop()

    assert capture.report["lost"]["timeline_full"] > 0
    assert any(stack.has("collect") for stack in capture.stacks())


@pytest.mark.untimed
def test_ended_threads_are_kept_only_in_proportion_to_the_history(tmp_path):
    with workload(DEBIAN, "stall_corners", "many_threads") as target:
        options = ["--socket", tmp_path / "socket", "--interval", "100ms", "--history-size", "1M"]
        with Agent("-p", target.pid, "--listen", ANY_PORT, *options) as agent:
            target.go()
            agent.await_growth("intervals_total", 3)
            run_pitviper("capture", *options[:2], "-o", tmp_path / "a.pvp")
    report = Capture(tmp_path / "a.pvp").report

    assert 1000 < len(report["threads"]) < 1200
    assert any("Raise --history-size" in note for note in report["notes"])
