"""The pprof export, read by go tool pprof."""

import gzip
import os
import re
from collections import Counter

import pytest

from harness.exports import VIEWS, assert_same_as_collapsed, run_export, save_examples
from harness.go_pprof import pprof, top, total
from harness.pushing import save
from harness.trace_builder import Function, Trace
from harness.trace_examples import HOSTILE_NAMES, US

RAW_SAMPLE = re.compile(r"^([ \d]+): ([ \d]+)\n.*\n.* tid:\[(\d+)", re.MULTILINE)
# Newer releases of Go print a column after the line.
RAW_LOCATION = re.compile(
    r"^ *(\d+): 0x0 M=1 (.*?) (<frozen \S+?|\S*?):(\d+)(?::\d+)? s=", re.MULTILINE
)


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    return save_examples(tmp_path_factory.mktemp("captures"))


def export(capture, folder, *arguments):
    run_export(capture, "pprof", "-o", folder / "a.pb.gz", *arguments)
    return folder / "a.pb.gz"


def default_times_ns(path):
    """By thread id and stack, spelled as in collapsed stacks."""
    text, times_ns = pprof("-raw", path), Counter()
    types = text.split("Samples:\n")[1].splitlines()[0].split()
    (column,) = (i for i, name in enumerate(types) if name.endswith("[dflt]"))
    frames = {
        location: f"{file}:{name}:{line}" if file and "<task>" not in name else name
        for location, name, file, line in RAW_LOCATION.findall(text)
    }
    for values, locations, tid in RAW_SAMPLE.findall(text):
        stack = tuple(frames[location] for location in reversed(locations.split()))
        times_ns[int(tid), stack] += int(values.split()[column])
    return times_ns


@pytest.mark.parametrize(("example", "view"), [*VIEWS, ("traced", "")])
def test_it_agrees_with_the_report_and_collapsed(captures, tmp_path, example, view):
    capture, view = captures[example], view.split()
    times_ns = default_times_ns(export(capture, tmp_path, *view))

    assert times_ns.total() == capture.view(*view)["total"]
    assert_same_as_collapsed(times_ns, capture.stacks("--paths", *view), "frames")


def test_folding(captures, tmp_path):
    times_ns = default_times_ns(export(captures["sampled"], tmp_path, "--fold"))

    assert_same_as_collapsed(times_ns, captures["sampled"].stacks("--paths", "--fold"), "frames")


@pytest.mark.parametrize("clock", ["wall", "cpu"])
def test_either_clock_gives_both(captures, tmp_path, clock):
    path = export(captures["server"], tmp_path, "--clock", clock)

    assert total(path, "-sample_index=wall") == 7904 * US
    assert total(path, "-sample_index=cpu") == 1272 * US


@pytest.mark.parametrize("count", ["calls", "resumes"])
def test_counts_are_the_reports_in_any_state(captures, tmp_path, count):
    path = export(captures["program"], tmp_path, "--state", "sleep")
    rows = top(path, f"-sample_index={count}")

    assert {name: own for name, (own, _) in rows.items() if own} == {
        row["name"]: row[count] for row in captures["program"].report["functions"] if row[count]
    }


@pytest.mark.parametrize(
    ("label", "total_us"),
    [("thread=worker", 935), ("tid=9", 935), ("pid=8", 2000), ("state=io_wait", 600)],
)
def test_labels_select(captures, tmp_path, label, total_us):
    assert total(export(captures["server"], tmp_path), f"-tagfocus={label}") == total_us * US


def test_labels_of_processes_select(tmp_path):
    trace = Trace()
    for pid in (1, 20, 300):
        trace.thread(tid=pid, pid=pid).add([Function("main")], pid)
    labels = {1: {"service": "shop", "state": "NY"}, 20: {"service": "shop"}}
    path = export(save(trace, tmp_path / "a.pvp", labels), tmp_path)

    chosen = ["service=shop", "label_state=NY", "state=cpu"]
    assert [total(path, f"-tagfocus={label}") for label in chosen] == [21, 1, 321]


def test_names_in_angle_brackets_survive(tmp_path):
    trace = Trace()
    thread = trace.thread()
    with thread.call("<module>"):
        thread.run("<lambda>", 20)
        thread.run(Function("f.<locals>.<genexpr>"), 3, "SLEEP")

    assert top(export(trace.save(tmp_path / "a.pvp"), tmp_path)) == {
        "<module>": (0, 23),
        "<lambda>": (20, 20),
        "f.<locals>.<genexpr>": (0, 3),
        "<sleep>": (3, 3),
    }


def test_hostile_names_stay_text(captures, tmp_path):
    path = export(captures["hostile"], tmp_path)
    rows = top(path)

    assert sorted(own for own, _ in rows.values()) == [
        n * US for n in range(len(HOSTILE_NAMES) + 1)
    ]
    assert {r"two\x0alines", r"\x1b[2J\x0d", r"\xff\x00", 'a "quote" \\ # é'} <= set(rows)
    assert r"main\x0a\x1b[2J" in pprof("-tags", path)


def test_it_is_gzip_without_the_names_that_were_left_out(captures, tmp_path):
    message = gzip.decompress(export(captures["server"], tmp_path, "--pid", 8).read_bytes())

    assert b"accept" in message
    assert b"query" not in message


def test_it_is_not_written_to_a_terminal(captures):
    controller, terminal = os.openpty()
    with open(controller), open(terminal) as stdout:
        result = run_export(captures["server"], "pprof", stdout=stdout, status=2)

    assert "a pprof file is binary" in result.stderr


def test_an_empty_view_is_an_error(captures):
    view = ("--thread", "wörker", "--state", "idle")

    assert "nothing to export" in run_export(captures["sampled"], "pprof", *view, status=1).stderr
