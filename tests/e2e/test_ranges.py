"""Directories of captures, and --from and --to."""

import json
import os
import shlex
import shutil
import subprocess

import pytest

from harness.capture import Capture, run_pitviper, run_sanitized
from harness.environment import FIXTURES, PITVIPER, TIMEOUT_S
from harness.groups import SECOND_BROWSER
from harness.host_examples import MINUTE, NOON, S, agents_name, save_interval
from harness.trace_builder import Function, Trace, named
from harness.viewer import Viewer, export_page

# Names are rounded down to the millisecond.
START = NOON + 400_000


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Eight minutes, less the fourth, each spent in a function of its own."""
    folder = tmp_path_factory.mktemp("captures")
    for minute in (0, 1, 2, 4, 5, 6, 7):
        trace = Trace()
        trace.process(7).run(f"minute_{minute}", MINUTE)
        save_interval(folder, trace, START + minute * MINUTE)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "captures")


def path_of(folder, minute):
    return folder / agents_name(START + minute * MINUTE)


def minutes(report):
    return sorted(int(function["name"][-1]) for function in report["functions"])


def test_a_directory_is_its_intervals_and_says_what_it_lacks(folder):
    (folder / "spool").mkdir()
    for name in ("incident-1.pvp", "a-copy.pvp", ".pitviper-1.pvp", "spool/a.pvp", "notes.txt"):
        shutil.copy(path_of(folder, 0), folder / name)
    report = json.loads(run_sanitized("report", folder, "--json").stdout)
    text = Capture(folder).text()

    assert report["total"] == report["duration"] == 7 * MINUTE
    assert report["range"] == {
        "from": START,
        "to": START + 8 * MINUTE,
        "captures": 7,
        "cut": False,
        "gaps": [{"from": START + 3 * MINUTE, "to": START + 4 * MINUTE}],
        "unreadable": [],
    }
    assert "Range: 2026-03-01T12:00:00Z to 2026-03-01T12:08:00Z, in 7 whole captures" in text
    assert "1 gap from 2026-03-01T12:03:00Z to 2026-03-01T12:04:00Z" in text
    assert "1 incident file overlaps these captures" in text
    assert "Left out 1 capture not named by the agent" in text


@pytest.mark.parametrize(
    ("view", "count"),
    [("", 3), ("--to 50s", 1), ("--to 10s", 1), ("--from 1m", 2), ("--from 1m --to 2m", 0)],
)
def test_only_the_incidents_of_the_range_are_counted(folder, view, count):
    for time in ("120030", "120500", "120810"):
        (folder / f"incident-20260301T{time}.000Z-stall-7.pvp").touch()
    notes = json.loads(run_sanitized("report", folder, "--json", *view.split()).stdout)["notes"]

    counts = [int(note.split()[0]) for note in notes if "incident file" in note]
    assert counts == ([count] if count else [])


def test_captures_under_other_names_are_chosen_by_their_contents(original, tmp_path):
    for name, minute in (("b.pvp", 0), ("a.pvp", 1), ("c.pvp", 1)):
        shutil.copy(path_of(original, minute), tmp_path / name)
    report = Capture(tmp_path).view("--from", "-1m")

    assert minutes(report) == [1]
    assert "overlap by 60.00 s" in report["notes"][0]
    assert minutes(Capture(*tmp_path.iterdir()).view("--to", "1m")) == [0]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("--from -3m --to -1m", [5, 6]),
        ("--from 90s --to +2m1s", [1, 2]),
        ("--from 0 --to 1m", [0]),
        ("--from -1d --to -0s", [0, 1, 2, 4, 5, 6, 7]),
        ("--from 59.9s --to 2m0.1s", [1]),
        ("--from 59.9s --to 60.1s", [0, 1]),
        ("--from 2026-03-01T12:06:00Z", [6, 7]),
        ("--to 2026-03-01t06:30:59.9999999999-05:30", [0]),
        ("--from '2026-03-01 12:06:00 UTC'", [6, 7]),
        ("--from 2026-03-01T12:01Z --to 2026-03-01T12:02:30", [1, 2]),
        ("--from 12:04 --to 12:06", [4, 5]),
        ("--from 13:06:30+01:00", [6, 7]),
        ("--from 11:50 --to 12:01", [0]),
    ],
)
def test_a_range_takes_the_whole_captures_that_it_touches(original, choice, expected):
    report = Capture(original).view(*shlex.split(choice))

    assert minutes(report) == expected
    assert report["range"]["from"] == START + expected[0] * MINUTE
    assert report["range"]["to"] == START + (expected[-1] + 1) * MINUTE


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("--from 1h", "nothing was recorded after 2026-03-01T13:00:00Z"),
        ("--to -1h", "nothing was recorded before"),
        ("--from 3m --to 4m", "with a gap there"),
        ("--from -1m --to -2m", "is not before --to"),
    ],
)
def test_an_empty_range_says_what_there_is(original, choice, message):
    error = run_sanitized("report", original, *choice.split(), status=1).stderr

    assert message in error
    assert "runs from 2026-03-01T12:00:00Z to 2026-03-01T12:08:00Z" in error


def test_odd_moments_are_wrong_usage(original):
    dates = ["2026-02-30T00:00:00Z", "2026-03-01T24:00:00Z", "2026-03-01T12:60:00Z", "2026-03-01"]
    dates += ["2026-03-01T12", "2026-03-01T12:00:00.Z", "2026-03-01T12:00:00+1", "12:0", "24:00"]
    dates += ["9999-01-01T00:00:00Z", "1970-01-01T00:00:00+01:00", "2026-03-01T12:00:00Z "]
    for text in ["", "-", "--5m", "+-5m", "1e3", "nan", "5 m", "9" * 400, "\xff", *dates]:
        error = run_sanitized("report", original, "--from", text, status=2).stderr
        assert "--from takes an offset" in error, text


def test_bad_files_are_named_and_only_opened_when_needed(folder):
    path_of(folder, 1).write_bytes(path_of(folder, 1).read_bytes()[:-5])
    path_of(folder, 2).unlink()
    os.mkfifo(path_of(folder, 2))
    whole = run_sanitized("report", folder, "--json")
    bad = [str(path_of(folder, minute)) for minute in (1, 2)]

    assert minutes(json.loads(whole.stdout)) == [0, 4, 5, 6, 7]
    assert json.loads(whole.stdout)["range"]["unreadable"] == bad
    assert f"{bad[0]} is cut short" in whole.stderr
    assert f"{bad[1]} is not a regular file" in whole.stderr
    assert run_pitviper("report", folder, "--from", "-3m").stderr == ""

    for minute in (0, 7):
        path_of(folder, minute).write_bytes(b"")
    assert minutes(Capture(folder).view("--from", "-1m")) == [6]
    for minute in (4, 5, 6):
        path_of(folder, minute).write_text("a;b 1\n")
    for choice in ([], ["--from", "1m"]):
        assert "none of the captures" in run_sanitized("report", folder, *choice, status=1).stderr


def test_a_capture_that_is_deleted_after_the_listing_is_counted(folder, tmp_path):
    pipe, first = tmp_path / "pipe", path_of(folder, 0).read_bytes()
    os.mkfifo(pipe)
    command = ["timeout", str(TIMEOUT_S), PITVIPER, "report", pipe, folder, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
        # It lists every directory before it opens the first file.
        with pipe.open("wb") as writer:
            path_of(folder, 0).unlink()
            writer.write(first)
        report = json.load(reader.stdout)

    assert report["total"] == 7 * MINUTE
    assert "Left out 1 capture deleted during the reading." in report["notes"]


def test_export_and_diff_say_their_range_and_spare_the_directory(folder, tmp_path):
    path = tmp_path / "early.pvp"
    export = run_pitviper("export", folder, "--to", "90s", "-f", "capture", "-o", path)
    diff = json.loads(run_pitviper("diff", path, folder, "--from", "-1m", "--json").stdout)
    onto = run_pitviper("export", folder, "-f", "capture", "-o", path_of(folder, 1), status=2)
    imported = run_pitviper("report", "-", "--to", "1s", input="a;b 1\n", status=1)

    assert "to 2026-03-01T12:02:00Z, in 2 whole captures" in export.stderr
    assert minutes(Capture(path).report) == [0, 1]
    assert (diff["before"]["range"]["from"], diff["after"]["duration"]) == (START, MINUTE)
    assert "would replace" in onto.stderr
    assert "--from and --to need captures" in imported.stderr


def steps():
    trace = Trace()
    thread = trace.thread(switches=3)
    with thread.call("main"):
        thread.run("load", 2 * S)
        thread.run("wait", 3 * S, "SLEEP")
        with thread.collection():
            thread.spend(S)
        thread.run("save", 4 * S)
    trace.thread("early", tid=8).run("warm", S)
    return trace


def test_a_timeline_is_cut_exactly_and_then_has_no_counts(tmp_path):
    capture = steps().save(tmp_path / "a.pvp")
    choice = ["--from", "1.5s", "--to", "-3s"]
    report = json.loads(run_sanitized("report", *capture.paths, *choice, "--json").stdout)
    totals_s = {function["name"]: function["total"] / S for function in report["functions"]}
    text = capture.text(*choice, "--tree")

    assert totals_s == {"main": 5.5, "load": 0.5, "wait": 3, "save": 1}
    assert (report["states"]["gc"], report["duration"]) == (S, 5.5 * S)
    assert report["range"]["cut"]
    assert [(thread["tid"], thread["switches"]) for thread in report["threads"]] == [(7, None)]
    assert not any("calls" in row for row in report["functions"] + report["edges"])
    assert "calls" not in text.split("Notes")[0]
    assert "no counts of calls" in text
    assert capture.view("--from", "0", "--to", "1h")["functions"] == capture.report["functions"]
    for command, *rest in (["export", "-f", "pstats"], ["report", "--sort", "calls"]):
        error = run_pitviper(command, *capture.paths, *choice, *rest, status=1).stderr
        assert "--from and --to" in error


def test_the_parts_of_a_real_trace_add_up():
    capture = Capture(FIXTURES / "traced-v2.pvp")
    # Its one sleep runs from about 36 to 46 ms, and a pause follows.
    parts = [capture.view(option, "40ms") for option in ("--to", "--from")]
    whole = capture.view("--from", "0.001us")

    assert all(part["range"]["cut"] and part["total"] for part in parts)
    assert sum(part["total"] for part in parts) == whole["total"]
    assert whole["total"] == pytest.approx(capture.report["total"], rel=0.001)
    before_calls = run_sanitized("report", *capture.paths, "--to", "1us", status=1)
    assert "the timeline has nothing in that range" in before_calls.stderr


def test_time_that_a_timeline_cant_place_is_named_and_in_no_range(tmp_path):
    trace = steps()
    main, parked = trace.threads[0], trace.thread("parked", tid=9)
    trace.samples[parked.index, trace.node([Function("join")]), "LOCK_WAIT"].update(time=7 * S)
    trace.timeline.append((parked.index, trace.node([named("<untraced>")]), "CPU", 0, 9 * S, 0))
    report = trace.save(tmp_path / "a.pvp").view("--from", "2s")

    assert [thread["tid"] for thread in report["threads"]] == [main.tid]
    assert report["total"] == 8 * S
    assert "No range has the 7.00 s of this trace" in report["notes"][-1]


def test_a_sum_in_which_some_had_no_timeline_is_not_cut(tmp_path):
    paths = [tmp_path / name for name in ("with.pvp", "without.pvp", "sum.pvp")]
    steps().save(paths[0])
    steps().save(paths[1], timeline=False)
    run_pitviper("export", *paths[:2], "-f", "capture", "-o", paths[2])

    assert Capture(paths[2]).view("--from", "5s")["total"] == 22 * S


def test_a_timeline_that_filled_up_is_not_cut(tmp_path):
    report = steps().save(tmp_path / "a.pvp", lost=["timeline_full"]).view("--from", "5s")

    assert (report["total"], report["range"]["cut"]) == (11 * S, False)
    assert "was not cut" in report["notes"][0]


@SECOND_BROWSER
def test_the_viewer_of_a_cut_timeline_has_its_range_and_no_counts(browser, tmp_path):
    capture = steps().save(tmp_path / "a.pvp")
    Viewer(browser, export_page(tmp_path, capture))
    assert "calls" in " ".join(browser.texts("th")).lower()
    viewer = Viewer(browser, export_page(tmp_path, capture, "--from", "4s"))

    assert viewer.text("#total").startswith("6.00 s")
    assert "1970-01-01T00:00:04Z to 1970-01-01T00:00:10Z, cut from" in viewer.text("#notices")
    assert "calls" not in " ".join(browser.texts("th")).lower()
