"""A trace's times, against the clocks that a workload reads for itself."""

import json

import pytest
from pytest import approx

from harness.capture import run_pitviper, seconds
from harness.environment import CONDA_314, WORKLOADS
from harness.timing import about
from harness.tracing import (
    FEED_KINDS,
    TIMED_FEED_KINDS,
    Feed,
    by,
    calls,
    trace_command,
    trace_workload,
)

pytestmark = pytest.mark.usefixtures("bpf")


@pytest.fixture(scope="module", params=FEED_KINDS, ids=str)
def timed(request, tmp_path_factory, bpf):
    capture, truth = trace_workload(tmp_path_factory.mktemp("timed"), request.param, "timed_calls")
    return request.param, capture, truth


@pytest.mark.accuracy
def test_a_function_that_sleeps_and_spins_has_both_times(timed):
    feed, capture, truth = timed
    row = capture.function("sleeps_and_spins")
    # Only the thread's total of stolen time is known, and /proc/stat counts it in hundredths.
    slack = truth["stolen"] + (0.01 if feed.is_timed else 0.02)

    assert truth["wall"] >= 0.29 and truth["cpu"] >= 0.1
    assert row["self"] / 1e9 == approx(truth["wall"], abs=slack)
    assert row["cpu_self"] / 1e9 == approx(truth["cpu"], abs=slack)
    assert ("functions" in capture.report["estimated"]) == (not feed.is_timed)


def test_waits_land_on_no_other_call_of_the_batch(timed):
    _, capture, _ = timed
    stacks = capture.stacks("--thread", "worker")

    assert calls(capture.report, "tiny") == 4 * 2777
    assert {s.names[-2] for s in stacks if s.frames[-1] == "<sleep>"} == {"sleeps_and_spins"}
    assert all(s.has("idles") for s in stacks if s.frames[-1] == "<idle>")
    assert capture.states("worker")["idle"] == about(0.15, abs=0.02)


def test_gc_is_measured_and_is_nobodys_self_time(timed):
    feed, capture, truth = timed
    report = capture.view("--thread", "worker")
    oldest = report["gc"]["generations"][2]

    assert capture.states("worker")["gc"] == about(truth["gc"], rel=0.1, abs=truth["stolen"])
    assert oldest["pauses"] == 3
    assert oldest["triggers"][0]["name"] == "collects"
    assert capture.function("collects")["cpu_self"] / 1e9 < 0.1 * truth["gc"]
    assert "gc" not in report["estimated"]
    if feed.is_timed:
        assert [
            s
            for s in capture.stacks()
            if s.names[-3:-1] == ("collects", "<GC>") or s.names[-2:] == ("collects", "<GC>")
        ]
    (edge,) = (e for e in report["edges"] if e["callee"]["name"].endswith("__del__"))
    assert (edge["caller"]["name"], edge["calls"]) == ("collects", 1)


@pytest.mark.accuracy
def test_a_threads_states_add_up_to_its_life_and_its_cpu_clock(timed):
    _, capture, truth = timed
    states, report = capture.states("worker"), capture.report

    assert sum(states.values()) == approx(truth["lifetime"], abs=0.02)
    assert states["cpu"] + states["gc"] == approx(truth["thread_cpu"], rel=0.03, abs=0.005)
    assert states["runqueue"] == approx(truth["runqueue"], rel=0.1, abs=0.005)
    assert (
        sum(f["self"] for f in report["functions"])
        + report["states"]["gc"]
        + report["states"]["idle"]
        == report["total"]
    )


def test_a_thread_that_only_waits_is_there_with_its_stack(timed):
    _, capture, truth = timed
    waits = [s for s in capture.stacks("--thread", "MainThread") if s.frames[-1] == "<lock wait>"]
    joining_s = seconds(s for s in waits if s.has("join"))

    # The lifetime includes any wait for a CPU at either end, but the worker's last step does not.
    assert joining_s > 0.15
    assert joining_s == about(truth["lifetime"], rel=0.2)


@by(FEED_KINDS)
def test_the_tracers_cost_is_moved_out_of_tiny_calls(tmp_path, feed):
    count = 1_000_000 if feed.via == "hook" else 200_000
    capture, truth = trace_workload(tmp_path, feed, "timed_tiny_calls", count)
    shown = capture.function("many_calls")["cpu_total"] / 1e9
    moved = capture.function("<tracing overhead>")["cpu_total"] / 1e9

    assert calls(capture.report, "tiny") == count
    assert shown + moved == about(truth["cpu"], rel=0.05, abs=0.02)
    assert capture.report["tracing"]["call_cost"] * count / 1e9 == about(moved, rel=0.1, abs=0.01)
    # Tracing multiplies an empty call's time. How near the rest comes to the truth is a benchmark.
    assert moved > 0.25 * truth["cpu_at_best"]
    assert capture.report["tracing"]["memory_bytes"] > 2**20


def slices(capture):
    """The beginnings of the slices, as (depth, name), in order."""
    events = json.loads(run_pitviper("export", *capture.paths, "-f", "chrome").stdout)[
        "traceEvents"
    ]
    depth, begun = 0, []
    for event in events:
        if event["ph"] == "B":
            begun.append((depth, event["name"], event["ts"]))
        depth += {"B": 1, "E": -1}.get(event["ph"], 0)
        assert depth >= 0
    return begun


@by(TIMED_FEED_KINDS)
def test_the_timeline_keeps_the_order_of_calls(tmp_path, feed):
    capture, _ = trace_workload(tmp_path, feed, "mid_call", options=["--timeline"])
    begun = [
        (depth, name.split(":")[1]) for depth, name, _ in slices(capture) if "mid_call" in name
    ]
    after_the_start = begun[begun.index((3, "fresh")) :]

    assert after_the_start == [(3, "fresh"), (4, "leaf")] * 100 + [(2, "leaf"), (2, "parked")]
    assert begun[:3] == [(0, "<module>"), (1, "outer"), (2, "inner")]


def test_the_timeline_has_waits_at_their_true_length(tmp_path):
    capture, _ = trace_workload(
        tmp_path, Feed(CONDA_314, "hook"), "timed_calls", options=["--timeline"]
    )
    begun = slices(capture)
    (sleep_us,) = (start for _, name, start in begun if name == "<sleep>")
    (next_us,) = (start for _, name, start in begun if ":collects:" in name)

    assert next_us - sleep_us > 300_000
    assert sum(":tiny:" in name for _, name, _ in begun) == 4 * 2777


@pytest.mark.untimed
def test_a_full_timeline_says_so_and_costs_no_count(tmp_path):
    command = [CONDA_314.path, WORKLOADS / "tiny_calls.py", 50_000]
    capture, result = trace_command(
        tmp_path, command, "--timeline", "--max-timeline", 5000, input="go\n"
    )

    assert calls(capture.report, "tiny") == 50_000
    assert capture.report["tracing"]["timeline_segments"] == 5000
    assert capture.report["lost"]["timeline_full"] > 95_000
    assert "raise --max-timeline" in result.stderr
