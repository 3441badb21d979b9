"""Storms, deaths and rivals: nothing crashes or leaks, the target is right, and losses are counted.

PITVIPER_FULL_TESTS=1 gives the full sizes, and more interpreters.
"""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from itertools import islice, pairwise

import pytest
from pytest import approx

from harness.agent import Agent, status_of
from harness.capture import Capture, run_sanitized, seconds
from harness.environment import (
    CONDA_314,
    DEBIAN,
    DEBIAN_39,
    IS_FULL,
    TIMEOUT_S,
    TOOLS,
    Python,
    on,
)
from harness.obedient import block_count
from harness.processes import Recording, until
from harness.stepping import Stepped
from harness.timing import about
from harness.tracing import Feed, Tracing, assert_exact, by, calls, traceable

pytestmark = pytest.mark.usefixtures("bpf")

SANITIZED = [TOOLS / "pitviper-sanitized"]


def size(small, full):
    return full if IS_FULL else small


def some(usual, more):
    return [*usual, *more] if IS_FULL else usual


THREAD_COUNT = 1000
FORK_COUNT = size(400, 10_000)
CODE_COUNT = size(50_000, 1_000_000)
HOOK, MODULE, PROBES = Feed(CONDA_314, "hook"), Feed(DEBIAN, "hook"), Feed(DEBIAN, "usdt")
MORE_FEEDS = [MODULE, Feed(Python("3.14t"), "hook"), Feed(DEBIAN_39, "usdt")]
MORE_PYTHONS = [DEBIAN_39, Python("3.14t")]


@contextmanager
def storm(python, name, count):
    """Afterwards it must end normally, and have printed no error."""
    with traceable(python, "storms", name, count, stderr=subprocess.PIPE) as target:
        yield target
        assert target.process.communicate(timeout=TIMEOUT_S) == (b"", b"")
        assert target.process.returncode == 0


def weather(target):
    truth = target.go()
    assert truth["wrong"] == 0
    return truth


def recording(path, target, *arguments, program=SANITIZED):
    return Recording(path, "-p", target.pid, "-F", 999, *arguments, program=program)


def tracing(path, target, via, *arguments, program=SANITIZED):
    return Tracing(path, "-p", target.pid, "-d", "1h", "--via", via, *arguments, program=program)


def start(way, path, target, *arguments):
    if way == "record":
        return recording(path, target, *arguments)
    return tracing(path, target, way, *arguments)


def descriptor_count(pid):
    """Without the file that a recording is written to, which it opens after some seconds."""
    return sum(".part" not in os.path.realpath(entry) for entry in os.scandir(f"/proc/{pid}/fd"))


def extra_block_count(profiler, target):
    """libbpf has some shared anonymous memory of its own."""
    return block_count(profiler.pid) - block_count(target.pid)


def through(profiler, target):
    """Runs one storm under a profiler, which must then hold only what the target itself needs."""
    with profiler:
        before = descriptor_count(profiler.pid)
        blocks_before = extra_block_count(profiler, target)
        truth = weather(target)
        until(lambda: descriptor_count(profiler.pid), lambda count: count <= before)
        until(lambda: extra_block_count(profiler, target), lambda count: count <= blocks_before)
        return profiler.stop(), truth


def assert_sampled(stacks, name, truth_s, hz, disturbed_share=0):
    bound_s = 4.5 * (truth_s / hz) ** 0.5 + disturbed_share * truth_s

    assert seconds(s for s in stacks if s.has(name)) == about(truth_s, abs=bound_s)


@on(some([DEBIAN], [CONDA_314, *MORE_PYTHONS]))
def test_recording_a_thousand_threads(python, tmp_path):
    with storm(python, "threads", THREAD_COUNT) as target:
        capture, truth = through(recording(tmp_path / "a.pvp", target, "-F", 4999), target)
    stacks = capture.stacks()

    assert len(capture.report["threads"]) == THREAD_COUNT + 1
    assert_sampled(capture.stacks("--clock", "cpu"), "compute", truth["compute"], 4999)
    assert seconds(s for s in stacks if s.has("nap")) == about(truth["nap"], rel=0.05)


@by(some([HOOK, PROBES], MORE_FEEDS))
@pytest.mark.untimed
@pytest.mark.full_only
def test_tracing_a_thousand_threads(feed, tmp_path):
    with storm(feed.python, "threads", THREAD_COUNT) as target:
        capture, truth = through(tracing(tmp_path / "a.pvp", target, feed.via), target)

    assert_exact(capture.report)
    assert len(capture.report["threads"]) == THREAD_COUNT + 1
    assert calls(capture.report, "step") == truth["steps"]


@on(some([CONDA_314], [DEBIAN, *MORE_PYTHONS]))
def test_recording_a_fork_storm(python, tmp_path):
    """A job must span several periods, or its first sample's cost decides where the next falls."""
    with storm(python, "forks", FORK_COUNT) as target:
        capture, truth = through(recording(tmp_path / "a.pvp", target, "-F", 4999), target)

    print(capture.report["states"], capture.report["cpu_samples"], capture.report["lost"])
    assert len(capture.report["processes"]) == truth["children"] + 1
    assert_sampled(capture.stacks("--clock", "cpu"), "compute", truth["compute"], 4999, 0.03)


@by(some([HOOK], MORE_FEEDS[:2]))
def test_tracing_a_fork_storm(feed, tmp_path):
    """It runs alone, since the storm ends itself after a time."""
    with storm(feed.python, "forks", FORK_COUNT) as target:
        capture, truth = through(tracing(tmp_path / "a.pvp", target, feed.via), target)

    assert_exact(capture.report)
    assert len(capture.report["processes"]) == truth["children"] + 1
    assert calls(capture.report, "step") == truth["steps"]


@pytest.mark.untimed
def test_the_probes_count_the_children_that_they_miss(tmp_path):
    with storm(DEBIAN, "forks", FORK_COUNT) as target:
        capture, truth = through(tracing(tmp_path / "a.pvp", target, "usdt"), target)
    report = capture.report
    notes = " ".join(report["notes"])
    missed = sum(map(int, re.findall(r"In all, (\d+) processes ended before", notes)))
    late = sum(map(int, re.findall(r"In all, (\d+) processes started while", notes)))

    assert "calls" in report["estimated"]
    assert calls(report, "step") < truth["steps"]
    # One that is alone in its kind has no sum.
    assert truth["children"] - truth["execs"] - 1 <= missed + late <= truth["children"]


@pytest.mark.parametrize("way", ["record", "hook"])
@pytest.mark.parametrize("name", ["threads", "forks"])
@pytest.mark.untimed
def test_each_thread_that_finds_no_room_is_counted(name, way, tmp_path):
    with storm(CONDA_314, name, 48) as target:
        capture, truth = through(start(way, tmp_path / "a.pvp", target, "--max-threads", 4), target)
    report = capture.report

    assert len(report["threads"]) + report["lost"]["threads_full"] == truth.get("children", 48) + 1
    assert way == "record" or "calls" in report["estimated"]


def assert_no_name_is_stale(stacks):
    """A function at a reused address would show under the name of one that called the other."""
    pairs = {
        (caller.split("_")[1], callee)
        for stack in stacks
        for caller, callee in pairwise(stack.names)
        if caller.startswith("brief_") and callee in ("left", "right")
    }
    assert pairs == {("left", "left"), ("right", "right")}


@on(some([DEBIAN], [CONDA_314, *MORE_PYTHONS]))
def test_recording_brief_code(python, tmp_path):
    with storm(python, "code", CODE_COUNT) as target:
        capture, truth = through(recording(tmp_path / "a.pvp", target, "-F", 4999), target)
    stacks = capture.stacks("--clock", "cpu")

    assert_no_name_is_stale(stacks)
    assert seconds(s for s in stacks if s.has("churn")) == about(truth["churn"], rel=0.05)
    assert capture.lost_share < 0.02


@by(some([HOOK, PROBES], MORE_FEEDS))
@pytest.mark.untimed
def test_tracing_more_brief_code_than_the_tree_holds(feed, tmp_path):
    options = size(("--max-stacks", 8192), ())
    with storm(feed.python, "code", CODE_COUNT) as target:
        capture, truth = through(tracing(tmp_path / "a.pvp", target, feed.via, *options), target)
    report = capture.report
    brief = sum(f["calls"] for f in report["functions"] if re.match("brief_[lr]", f["name"]))
    named = brief + sum(calls(report, name) for name in ("left", "right", "step"))
    unnamed = calls(report, "<tree full>") + calls(report, "<unknown>")

    assert "calls" in report["estimated"]
    assert calls(report, "brief_function") == CODE_COUNT
    assert calls(report, "<tree full>") == report["lost"]["tree_full"] > 0
    assert calls(report, "<unknown>") == report["lost"].get("names_unreadable", 0)
    # The rest of the round makes a few calls too.
    assert named + unnamed == approx(3 * truth["steps"] + 10, abs=10)
    if feed.is_timed:
        assert_no_name_is_stale(capture.stacks())


def private_kib(pid):
    return int(status_of(pid)["RssAnon"][0])


@pytest.mark.full_only
@pytest.mark.untimed
def test_an_agent_stops_growing(tmp_path):
    """Each round is 200 threads and processes, and 10,000 functions, that it must forget."""
    options = ("--dir", tmp_path, "--interval", "100ms", "--history", "1s", "-F", 999)
    with (
        storm(CONDA_314, "mixed", 100) as target,
        Agent("-p", target.pid, *options) as agent,
    ):
        before, sizes = descriptor_count(agent.pid), []
        for _ in range(200):
            weather(target)
            sizes.append(private_kib(agent.pid))
        until(lambda: descriptor_count(agent.pid), lambda now: now == before)
        agent.stop()

    assert max(sizes[150:]) < max(sizes[:100]) + 1024


DEATHS = {
    "record": (DEBIAN, ["record"]),
    "pep768": (CONDA_314, ["trace"]),
    "module": (DEBIAN, ["trace"]),
    "probes": (DEBIAN, ["trace", "--via", "usdt"]),
    "agent": (CONDA_314, ["agent", "--tasks", "--native"]),
}


def spread(items, count):
    """From the first to the last."""
    return sorted({items[round(i * (len(items) - 1) / (count - 1))] for i in range(count)})


@pytest.mark.parametrize("way", some(["record", "pep768", "probes"], ["module", "agent"]))
@pytest.mark.untimed
@pytest.mark.full_only
def test_a_target_that_is_killed_between_any_two_system_calls_of_the_attach(way, tmp_path):
    python, words = DEATHS[way]

    def attach(target, output):
        option = "--dir" if way == "agent" else "-o"
        command = [*SANITIZED, *words, "-p", target.pid, option, output]
        return Stepped(command, stderr=subprocess.PIPE)

    with traceable(python, "echo_service") as target, attach(target, tmp_path / "a") as whole:
        moments = range(len(list(whole.moments(target.pid))))
        target.process.kill()
        whole.finish()

    attached = set()
    for moment in spread(moments, size(4, 60)):
        output = tmp_path / str(moment)
        with traceable(python, "echo_service") as target, attach(target, output) as pitviper:
            list(islice(pitviper.moments(target.pid), moment + 1))
            target.process.kill()
            # A zombie's files in /proc are empty, and a reaped one's are gone.
            os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
            if moment % 2:
                target.process.wait()
            status, messages = pitviper.finish()
        # A target that dies before it takes the hook fails the trace, though the attach is over.
        missed_the_hook = way in ("pep768", "module") and "never took the hook" in messages
        attached.add(status == 0 or missed_the_hook)
        if status:
            last_line = messages.splitlines()[-1]
            endings = r"process \d+ (has )?exited|the target ended|no call was traced"
            assert re.match(f"pitviper: ({endings})", last_line)
            assert way == "agent" or output.exists() == (str(output) in messages)
        elif way != "agent":
            assert Capture(output).report["version"] == 1
    assert attached == {False, True}


PAIRS = some(
    [("record", "record"), ("record", "hook"), ("usdt", "usdt"), ("usdt", "hook")],
    [("hook", "record"), ("record", "usdt"), ("usdt", "record"), ("hook", "usdt")],
)


@pytest.mark.parametrize("ways", PAIRS, ids="+".join)
@pytest.mark.untimed
def test_two_pitvipers_each_see_all_and_one_outlasts_the_other(ways, tmp_path):
    count = size(50, THREAD_COUNT)
    with (
        storm(DEBIAN, "threads", count) as target,
        start(ways[0], tmp_path / "first.pvp", target) as first,
        start(ways[1], tmp_path / "second.pvp", target) as second,
    ):
        steps = weather(target)["steps"]
        reports = [first.stop().report]
        weather(target)
        reports.append(second.stop().report)

    for rounds, (way, report) in enumerate(zip(ways, reports, strict=True), 1):
        assert len(report["threads"]) == rounds * count + 1
        if way == "record":
            assert any(f["name"] == "nap" for f in report["functions"])
        else:
            assert_exact(report)
            assert calls(report, "step") == rounds * steps


@by(some([HOOK], [MODULE]))
@pytest.mark.untimed
def test_a_second_hook_is_declined_even_before_the_first_has_gone_in(feed, tmp_path):
    with storm(feed.python, "threads", 10) as target:
        target.process.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        with tracing(tmp_path / "first.pvp", target, "hook") as first:
            second = run_sanitized(
                "trace", "-p", target.pid, "-d", "1s", "-o", "-", status=1, text=False
            )
            target.process.send_signal(signal.SIGCONT)
            truth = weather(target)
            report = first.stop().report

    assert b"another 'pitviper trace' is attached" in second.stderr
    assert_exact(report)
    assert calls(report, "step") == truth["steps"]
