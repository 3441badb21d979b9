"""The speedscope export, against speedscope's schema and the rules of its importer."""

import json
import re
from collections import Counter

import jsonschema
import pytest

from harness.environment import DEPS, require
from harness.exports import VIEWS, assert_same_as_collapsed, run_export, save_examples
from harness.trace_builder import Trace
from harness.trace_examples import HOSTILE_NAMES, US

SCHEMA = DEPS / "speedscope" / "dist" / "release" / "file-format-schema.json"


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    return save_examples(tmp_path_factory.mktemp("captures"))


def export(capture, *arguments):
    require(SCHEMA.exists(), "speedscope's schema; scripts/test fetches it with npm")
    document = json.loads(run_export(capture, "speedscope", *arguments).stdout)
    jsonschema.Draft7Validator(json.loads(SCHEMA.read_text())).validate(document)
    return document


def stretches_of(document, profile):
    """Yields stacks with their start and end. It checks that events nest, and never go back."""
    names = [frame["name"] for frame in document["shared"]["frames"]]
    stack, now_ns = [], profile["startValue"]
    for frames, weight in zip(profile.get("samples", []), profile.get("weights", []), strict=True):
        yield tuple(names[frame] for frame in frames), now_ns, now_ns + weight
        now_ns += weight
    for event in profile.get("events", []):
        assert event["at"] >= now_ns
        if stack and event["at"] > now_ns:
            yield tuple(names[frame] for frame in stack), now_ns, event["at"]
        now_ns = event["at"]
        if event["type"] == "O":
            stack.append(event["frame"])
        else:
            assert stack.pop() == event["frame"]
    assert (stack, now_ns, profile["unit"]) == ([], profile["endValue"], "nanoseconds")


def times_ns_of(document):
    times_ns = Counter()
    for profile in document["profiles"]:
        tid = int(re.search(r"tid (\d+)\)$", profile["name"])[1])
        for stack, start_ns, end_ns in stretches_of(document, profile):
            times_ns[tid, stack] += end_ns - start_ns
    return times_ns


@pytest.mark.parametrize(("example", "view"), VIEWS)
def test_it_agrees_with_the_report_and_collapsed(captures, example, view):
    capture, view = captures[example], view.split()
    times_ns = times_ns_of(export(capture, *view))

    assert times_ns.total() == capture.view(*view)["total"]
    assert_same_as_collapsed(times_ns, capture.stacks(*view), "titles")


@pytest.mark.parametrize("example", ["sampled", "server"])
def test_folding(captures, example):
    times_ns = times_ns_of(export(captures[example], "--fold"))

    assert_same_as_collapsed(times_ns, captures[example].stacks("--fold"), "names")


@pytest.mark.parametrize(("example", "kind"), [("server", "evented"), ("no_timeline", "sampled")])
def test_a_profile_for_each_thread(captures, example, kind):
    assert [(p["type"], p["name"]) for p in export(captures[example])["profiles"]] == [
        (kind, "MainThread (pid 7, tid 7)"),
        (kind, "worker (pid 7, tid 9)"),
        (kind, "child (pid 8, tid 8)"),
    ]


def test_frames_are_functions_and_stacks_are_sorted(captures):
    document = export(captures["sampled"])
    frames = [
        (f["name"], f["file"], f["line"]) for f in document["shared"]["frames"] if "file" in f
    ]
    rows = captures["sampled"].report["functions"]

    assert sorted(frames) == sorted((r["name"], r["file"], r["line"]) for r in rows if r["file"])
    assert all(p["samples"] == sorted(p["samples"]) for p in document["profiles"])


def test_events_are_in_true_time(captures):
    document = export(captures["server"], "--state", "io_wait")
    stack = ("serve", "handle", "<region db>", "query", "<I/O wait>")

    assert list(stretches_of(document, document["profiles"][0])) == [
        (stack, 4130 * US, 4430 * US),
        (stack, 4608 * US, 4908 * US),
    ]


def test_each_call_and_resume_opens_a_frame(captures):
    document = export(captures["program"])
    frames, events = document["shared"]["frames"], document["profiles"][0]["events"]

    assert Counter(frames[e["frame"]]["name"] for e in events if e["type"] == "O") == {
        row["name"]: row["calls"] + row["resumes"]
        for row in captures["program"].report["functions"]
    }


def test_gaps_and_overlaps(tmp_path):
    trace = Trace()
    thread = trace.thread()
    with thread.call("outer"):
        thread.run("before_gap", 10)
        thread.now_ns += 5
        thread.run("after_gap", 10)
    trace.timeline.append((thread.index, thread.last_node, "SLEEP", 20, 10))
    document = export(trace.save(tmp_path / "a.pvp"))

    assert list(stretches_of(document, document["profiles"][0])) == [
        (("outer", "before_gap"), 0, 10),
        (("outer", "after_gap"), 15, 25),
        (("outer", "<sleep>"), 25, 30),
    ]


def test_hostile_names_stay_text(captures):
    document = export(captures["hostile"])
    names = [r"\xff\x00" if isinstance(name, bytes) else name for name in HOSTILE_NAMES]

    assert [(f["name"], f["file"]) for f in document["shared"]["frames"][1:]] == [
        (name, name) for name in names
    ]
    assert document["profiles"][0]["name"].startswith("main\n\x1b[2J ")


@pytest.mark.parametrize("example", ["server", "no_timeline"])
def test_a_view_with_calls_and_no_time_is_an_error(captures, example):
    result = run_export(captures[example], "speedscope", "--state", "gil_wait", status=1)

    assert "nothing to export" in result.stderr


def test_a_real_timeline_differs_from_the_report_by_its_pause(captures):
    capture = captures["traced"]
    times_ns = times_ns_of(export(capture))
    (untraced_ns,) = (ns for (_, stack), ns in times_ns.items() if stack == ("<untraced>",))
    pause_ns = untraced_ns - capture.function("<untraced>")["total"]

    assert pause_ns > 5000 * US
    assert times_ns.total() - pause_ns == capture.report["total"]
