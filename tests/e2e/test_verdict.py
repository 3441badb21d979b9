"""Reading an incident, in the report, the viewer and the exports."""

import json

import pytest

from harness.capture import Capture, run_pitviper, run_sanitized
from harness.exports import run_export
from harness.groups import FIRST_BROWSER
from harness.incident_examples import START_UNIX_NS, save_stall
from harness.task_examples import MS
from harness.viewer import Viewer, export_page

VERDICT = """\
Incident (stall>200ms): the event loop was stalled for 300 ms
  When       2027-01-15T08:00:00.100Z, 100 ms into the capture
  Process    PID 7, worker
  Labels     service=worker
  Thread     MainThread (TID 7), in the task worker
  Cause      it was waiting for the GIL
  Time       GIL wait 290 ms (97%), CPU 10.0 ms (3%)
  Stack      290 ms (97%) here, innermost first:
               shop/app.py:handle:23
               shop/app.py:loop:11
  Held by    worker (TID 8), which was computing
  Its time   CPU 300 ms (100%)
  Its stack  300 ms (100%) here, innermost first:
               shop/app.py:worker:31
  Range      --from 0.100000s --to 0.400000s

"""
HOSTILE = "<img src=x>\x1b[2J\n"


@pytest.fixture(scope="module")
def stall(tmp_path_factory):
    return save_stall(tmp_path_factory.mktemp("stall") / "a.pvp")


def test_the_verdict_comes_first(stall):
    assert run_sanitized("report", *stall.paths).stdout.startswith(VERDICT + "Recorded")


def test_the_range_that_it_prints_has_its_time(stall):
    (incident,) = stall.report["incidents"]
    part = stall.view(*VERDICT.split()[-4:], "--thread", 7)

    assert (incident["start"], incident["offset"]) == (START_UNIX_NS + 100 * MS, 100 * MS)
    assert part["states"] == incident["states"]
    assert [(f["name"], f["line"]) for f in incident["stack"]] == [("loop", 11), ("handle", 23)]
    assert (incident["holder"]["tid"], incident["labels"]) == (8, {"service": "worker"})


@pytest.mark.parametrize(
    "view",
    [
        "--root worker",
        "--exclude handle",
        "--state idle",
        "--thread 7",
        "--lines",
        "--tree",
        "--clock cpu",
    ],
)
def test_no_filter_changes_the_verdict(stall, view):
    assert stall.view(*view.split())["incidents"] == stall.report["incidents"] != []


@pytest.mark.parametrize("view", ["--pid 9", "--thread 8", "--from 450ms", "--to 100ms"])
def test_an_incident_goes_with_its_thread_and_its_time(stall, view):
    assert stall.view(*view.split())["incidents"] == []
    assert "Incident" not in stall.text(*view.split())


def test_it_survives_an_export_and_counts_once(stall, tmp_path):
    own, other = tmp_path / "own.pvp", tmp_path / "other.pvp"
    run_sanitized("export", *stall.paths * 2, "-f", "capture", "--thread", 7, "-o", own)
    run_sanitized("export", *stall.paths, "-f", "capture", "--pid", 9, "-o", other)

    assert Capture(own).report["incidents"] == stall.report["incidents"]
    assert Capture(other).report["incidents"] == []


def test_many_incidents_get_a_line_each(tmp_path):
    paths = [save_stall(tmp_path / f"{ms}.pvp", start_ms=ms).paths[0] for ms in range(5)]
    text = Capture(*paths).text()

    assert (text.count("Incident ("), text.count("Held by")) == (5, 3)


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ("ongoing: true", "at least 300 ms\n"),
        ("ongoing: true", "still going on"),
        ("began_earlier: true", "or before pitviper came"),
        ("kind: INCIDENT_GC estimated: true", "one collection took about 300 ms"),
        ("kind: INCIDENT_GIL_WAIT", "waited for the GIL for 300 ms"),
        ("kind: INCIDENT_CPU", "used 103% of a core for 300 ms"),
        (
            "kind: INCIDENT_CRASH signal: 11",
            "died of SIGSEGV\n  When       2027-01-15T08:00:00.400Z",
        ),
        ("kind: INCIDENT_CRASH signal: 40", "died of signal 40"),
        ("kind: INCIDENT_CRASH signal: 9 out_of_memory: true", "for lack of memory"),
    ],
)
def test_each_kind_in_words(tmp_path, facts, words):
    assert (
        words in run_sanitized("report", *save_stall(tmp_path / "a.pvp", facts=facts).paths).stdout
    )


def test_a_cause_that_rests_on_a_part_says_so(tmp_path):
    def lengthen(text):
        return text.replace(f"duration_ns: {300 * MS}", f"duration_ns: {900 * MS}")

    assert "in the part that the history" in save_stall(tmp_path / "a.pvp", damage=lengthen).text()


def test_many_holders_in_words(tmp_path):
    def share(text):
        return text[: text.index(" holder {")] + " holder_count: 7 }"

    assert "7 or more threads in turn" in save_stall(tmp_path / "a.pvp", damage=share).text()


def test_one_that_began_before_its_capture(tmp_path):
    capture = save_stall(tmp_path / "a.pvp", start_ms=-100)

    assert capture.report["incidents"][0]["offset"] == -100 * MS
    assert "--from 0.000000s --to 0.200000s" in capture.text()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("thread: 0", "thread: 3"),
        ("thread: 0", "kind: 5"),
        ("thread: 0", "signal: 4000000000"),
        ("cause: CPU", "cause: AWAITING"),
        (" node: ", " node: 99"),
        ("rule: ", "rule: 99"),
        ("node_ns: ", "node_ns: 1"),
        ("state_ns: [", "state_ns: [0, "),
        (f"duration_ns: {300 * MS}", f"duration_ns: {2**63}"),
        ("start_unix_ns: 1", "start_unix_ns: 11"),
    ],
)
def test_a_damaged_incident(tmp_path, right, wrong):
    capture = save_stall(tmp_path / "a.pvp", damage=lambda text: text.replace(right, wrong))

    assert "is damaged" in run_sanitized("report", *capture.paths, status=1).stderr


def test_an_incident_with_no_culprit_is_damage(tmp_path):
    capture = save_stall(tmp_path / "a.pvp", damage=lambda _: "incidents {}")

    assert "lacks its states" in run_sanitized("report", *capture.paths, status=1).stderr


@FIRST_BROWSER
def test_names_stay_text(browser, tmp_path):
    capture = save_stall(tmp_path / "a.pvp", name=HOSTILE)
    verdict = capture.text().split("\n\n")[0]
    viewer = Viewer(browser, export_page(tmp_path, capture))

    assert verdict.count(r"<img src=x>\x1b[2J") == viewer.text("#incidents").count("<img") == 5
    assert len(verdict.splitlines()) == len(VERDICT.strip().splitlines())
    assert browser.run("return document.querySelectorAll('img').length") == 0


@FIRST_BROWSER
def test_the_viewer_opens_on_the_incident_and_can_leave_it(browser, stall, tmp_path):
    viewer = Viewer(browser, export_page(tmp_path, stall))

    assert "stalled for 300 ms" in viewer.text("#incidents")
    assert viewer.read()["total"] == 3 * 300 * MS
    browser.click("#timeline-track")
    assert viewer.read()["total"] == 3 * 500 * MS
    browser.driver.refresh()
    browser.wait_until("document.documentElement.dataset.status")
    assert viewer.read()["total"] == 3 * 500 * MS
    browser.click("#incidents button")
    assert viewer.read()["total"] == 3 * 300 * MS


def test_chrome_has_it_in_true_time_and_a_call_is_one_slice(stall):
    events = json.loads(run_export(stall, "chrome").stdout)["traceEvents"]

    def times_ms(words):
        return [round(e["ts"] / 1000) for e in events if words in e["name"]]

    assert times_ms("Incident (stall>200ms)") == times_ms(":handle:20") == [100, 400]
    assert times_ms("<GIL wait>") == [110, 400]


def test_speedscope_opens_on_its_thread(tmp_path):
    capture = save_stall(tmp_path / "a.pvp", damage=lambda t: t.replace("thread: 0", "thread: 1"))
    document = json.loads(run_export(capture, "speedscope").stdout)
    active = document["profiles"][document["activeProfileIndex"]]

    assert active["name"] == "worker (pid 7, tid 8): stall>200ms from 0.100 to 0.400 s"
    assert (active["type"], active["endValue"]) == ("evented", 500 * MS)


def test_a_capture_without_one_has_an_empty_list(tmp_path):
    capture = save_stall(tmp_path / "a.pvp", damage=lambda _: "")

    assert capture.report["incidents"] == []
    assert run_pitviper("report", *capture.paths).stdout.startswith("Recorded")
