"""Records on Debian's 6.1 and 6.12, so that nothing relies on one verifier or scheduler."""

import json
import signal

import pytest
from pytest import approx

from guest import SUPPORTED, run_in_guests
from harness.capture import Capture, seconds
from harness.incidents import place
from harness.tracing import assert_exact, calls

pytestmark = pytest.mark.full_only


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    return run_in_guests(tmp_path_factory.mktemp("guests"), dict.fromkeys(SUPPORTED, ("core",)))


@pytest.fixture(params=SUPPORTED)
def results(guests, request):
    return guests[request.param]


def read_truth(path):
    return json.loads(path.read_text().splitlines()[1])


def test_samples_and_gc_probes(results):
    capture, truth = Capture(results / "garbage.pvp"), read_truth(results / "garbage.json")
    states = capture.states("collector")
    pauses = [row["pauses"] for row in capture.view("--thread", "collector")["gc"]["generations"]]

    assert states["cpu"] + states["gc"] == approx(truth["threads"]["collector"]["cpu"], rel=0.02)
    assert states["gc"] == approx(truth["gc"]["collector"], rel=0.15)
    assert pauses[2] == truth["generations"][2]["pauses"] > 0
    assert pauses[0] == approx(truth["generations"][0]["pauses"], abs=1)
    assert capture.function("allocate")["cpu_total"] / 1e9 > 0.5 * (states["cpu"] + states["gc"])


def test_wait_states(results):
    stacks = Capture(results / "waits.pvp").stacks()

    for name, frame in [
        ("sleeper", "<sleep>"),
        ("lock_waiter", "<lock wait>"),
        ("socket_reader", "<I/O wait>"),
        ("idler", "<idle>"),
        ("gil_waiter", "<GIL wait>"),
    ]:
        assert seconds(s for s in stacks if s.has(name) and s.frames[-1] == frame) > 0.35, name


def test_a_sleep_that_the_scheduler_takes_for_queueing(results):
    """6.12's schedstat has most of these sleeps as run-queue delay."""
    truth = read_truth(results / "moved.json")
    states = Capture(results / "moved.pvp").states(truth["pid"])

    assert states["sleep"] == approx(truth["sleep"], rel=0.1)


def test_a_stall(results):
    (incident,) = Capture(results / "stall.pvp").report["incidents"]
    truth = json.loads((results / "stall.json").read_text())

    assert truth["at_least"] <= incident["duration"] / 1e9 <= truth["at_most"]
    assert 0.9 * 0.3 < incident["states"]["sleep"] / 1e9 <= truth["seconds"]
    assert (incident["cause"], place(incident)) == ("sleep", ("sleeping", truth["line"]))


def test_an_oom_kill(results):
    capture = Capture(results / "oom.pvp")
    (incident,) = capture.report["incidents"]

    assert (incident["signal"], incident["out_of_memory"]) == (signal.SIGKILL, True)
    assert place(incident)[0] == "hoarding"
    assert any(stack.has("work") for stack in capture.stacks())


def test_tasks(results):
    stacks = [s for s in Capture(results / "tasks.pvp").stacks("--tasks") if s.has("work")]

    for awaiter, child in [("grouping", "group"), ("nesting", "nested"), ("sending", "job")]:
        assert any(s.has(awaiter) and s.has(child) for s in stacks), awaiter


def test_native_and_kernel_frames(results):
    stacks = Capture(results / "native.pvp").stacks("--tasks", "--state", "sleep")

    assert any(s.has("work") and s.has("clock_nanosleep") and s.has("do_nanosleep") for s in stacks)


@pytest.mark.parametrize("name", ["parked.pvp", "caps.pvp"])
def test_attach_as_root_and_with_four_capabilities(results, name):
    (stack,) = Capture(results / name).stacks("--thread", "on_pipe")

    assert stack.names[-2:] == ("on_pipe", "<I/O wait>")


def test_the_agent_on_a_whole_host_whose_cpu_goes_and_comes_back(results):
    capture = Capture(results / "agent")
    on_cpu = capture.stacks("--clock", "cpu")

    assert "CPU 1 has gone offline." in capture.report["notes"]
    assert seconds(s for s in on_cpu if s.has("compute")) == approx(0.2, rel=0.3)
    assert seconds(s for s in on_cpu if s.frames == ("[sha256sum]",)) > 0.5
    assert capture.states("on_pipe")["io_wait"] > 1


def test_no_other_recording_takes_the_guests_unsteady_clock_for_a_lost_cpu(results):
    notes = [note for path in results.glob("*.pvp") for note in Capture(path).report["notes"]]

    assert notes
    assert not any("offline" in note for note in notes)


def test_without_cap_sys_admin_gc_is_estimated_on_an_old_kernel_and_says_why(guests):
    report = Capture(guests["6.1"] / "caps.pvp").report

    assert "gc" in report["estimated"]
    assert "CAP_SYS_ADMIN" in report["notes"][0]


def test_with_uprobe_links_gc_is_measured_without_cap_sys_admin(guests):
    assert "gc" not in Capture(guests["6.12"] / "caps.pvp").report["estimated"]


def test_debians_perf_event_paranoid_is_explained(results):
    assert "perf_event_paranoid is 3" in (results / "paranoid.txt").read_text()
    assert not (results / "refused.pvp").exists()


def test_a_signal_is_passed_on_to_a_launched_command(results):
    start, *received = (results / "signals.log").read_text().splitlines()

    assert received == [f"{signal.SIGTERM:d} {start.split()[1]}", "end"]


def test_tracing_by_the_hook(results):
    capture, truth = Capture(results / "hook.pvp"), read_truth(results / "hook.json")
    row = capture.function("sleeps_and_spins")

    assert_exact(capture.report)
    assert calls(capture.report, "tiny") == 4 * 2777
    assert row["self"] / 1e9 == approx(truth["wall"], rel=0.1)
    assert row["cpu_self"] / 1e9 == approx(truth["cpu"], rel=0.2)


def test_tracing_by_the_probes(results):
    assert calls(Capture(results / "usdt.pvp").report, "tiny") == 2000


def test_the_last_calls_of_a_killed_child(results):
    assert calls(Capture(results / "killed.pvp").report, "leaf") == 507


def test_last_calls_that_die_with_a_child_are_labelled(results):
    """These kernels tell of an exit only when the memory is gone, so it takes a sample that falls
    just before that to save the calls."""
    report = Capture(results / "unanswered.pvp").report
    is_labelled = "calls" in report["estimated"]

    assert 5007 - 512 <= calls(report, "leaf") <= 5007
    assert is_labelled or calls(report, "leaf") == 5007
    assert is_labelled == ("ended before pitviper had answered" in " ".join(report["notes"]))


def test_waits_are_walked_by_a_kprobe(results):
    assert "waits" not in Capture(results / "waits.pvp").report["estimated"]
