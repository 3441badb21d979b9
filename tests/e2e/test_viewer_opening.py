"""What the viewer shows first, and how it finds the process and the user's own code."""

import os
import stat
from pathlib import Path

import pytest

from harness.capture import run_pitviper
from harness.groups import FIRST_BROWSER
from harness.processes import until
from harness.trace_builder import PACKAGES, Function, Line, Trace
from harness.viewer import Viewer, export_page
from harness.viewer_figures import assert_same_as_report

pytestmark = FIRST_BROWSER

MS = 10**6
WORKER = "python -c from multiprocessing.spawn import spawn_main; spawn_main(tracker_fd=5)"
FRAMEWORK = [Function(f"layer{n}", f"{PACKAGES}/web/stack.py", n + 1) for n in range(10)]
VIEW = Function("view", line=10)
RENDER = Function("render", f"{PACKAGES}/templates/engine.py")


def save_sampled(trace, path):
    trace.task_samples.clear()
    return trace.save(path, kind="SAMPLED")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    trace = Trace()
    thread = trace.thread()
    thread.add(FRAMEWORK[:3], 5000 * MS, "IDLE")
    thread.add([*FRAMEWORK, Line(VIEW, 11), RENDER], 300 * MS)
    thread.add([*FRAMEWORK, Line(VIEW, 12)], 100 * MS)
    thread.add([*FRAMEWORK, Line(VIEW, 13)], 600 * MS, "SLEEP")
    return save_sampled(trace, tmp_path_factory.mktemp("service") / "a.pvp")


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Worker 105 has most CPU time, in eight threads that each have less than the others' one."""
    trace, start = Trace(), Function("<module>", "<string>")
    for pid in range(101, 109):
        main = trace.process(pid, {"service": "batch"}, command=WORKER, start_boot_ns=pid * MS)
        main.add([start, VIEW], (90 if pid == 105 else 100 + pid) * MS)
        main.add([start, VIEW], 20 * MS * (pid == 102), "LOCK_WAIT")
    for tid in range(200, 207):
        trace.thread(f"helper-{tid}", tid, 105).add([VIEW], 90 * MS)
    trace.process(900, {"service": "batch"}, command="/bin/python job.py").add([VIEW], MS)
    return save_sampled(trace, tmp_path_factory.mktemp("pool") / "a.pvp")


def test_it_opens_on_the_reports_first_screen_with_the_table_in_sight(browser, service, tmp_path):
    browser.resize(1366, 680)
    viewer = Viewer(browser, export_page(tmp_path, service), is_on_wall=False)
    row = " ".join(browser.texts("#summary td"))

    assert_same_as_report(viewer, service.view("--clock", "busy"))
    assert "sleep 600 ms at line 13" in row
    assert row in " ".join(service.text().split())
    assert viewer.is_in_sight("#function-rows tr:nth-child(4)")

    browser.click(".state[data-key=idle]")
    assert_same_as_report(viewer, service.view("--state", "idle"))


def test_a_framework_is_one_frame_until_it_is_unfolded_or_searched(browser, service, tmp_path):
    viewer = Viewer(browser, export_page(tmp_path, service, "--clock", "cpu"))

    def names(count):
        return [viewer.hover_frame(depth, 0.1).split()[0] for depth in range(1, count + 1)]

    assert names(3) == ["layer0", "view", "render"]
    assert viewer.frame_colour(2, 0.9)[:3] != viewer.frame_colour(1, 0.9)[:3]

    browser.press("/", "layer7")
    assert names(3) == ["layer0", "layer7", "view"]

    browser.click("#all-frames")
    assert names(11)[9:] == ["layer9", "view"]


def test_your_code_has_the_time_of_what_it_calls(browser, service, tmp_path):
    viewer = Viewer(browser, export_page(tmp_path, service, "--clock", "cpu"))
    assert browser.texts("#function-rows .own .name") == ["view"]

    browser.press("o")
    browser.click("#function-rows .function")
    shown = viewer.read()

    assert shown["functions"] == [
        [["view", "shop/app.py:10"], {"self": [400 * MS], "total": [400 * MS]}]
    ]
    assert [(name, cells["total"]) for (name, _), cells in shown["lines"]] == [
        ("line 11", [300 * MS]),
        ("line 12", [100 * MS]),
    ]
    assert viewer.hover_frame(1, 0.5).startswith("view")


def test_lines_are_ranked_as_the_table_is(browser, service, tmp_path):
    viewer = Viewer(browser, export_page(tmp_path, service), "search=view")
    browser.click("#function-rows .function")
    assert browser.texts("#lines .name") == ["line 12", "line 13"]
    assert viewer.text("#lines [aria-sort]") == "CPU self"

    browser.click("#function-head [data-column=self] button")
    assert browser.texts("#lines .name") == ["line 13", "line 12"]
    assert viewer.text("#lines [aria-sort]") == "Wall self"


def test_the_busiest_process_leads_and_filters(browser, pool, tmp_path):
    viewer = Viewer(browser, export_page(tmp_path, pool))

    assert viewer.text("#title") == "python job.py"
    assert viewer.ranking("process")[:2] == [("pid 105", 720 * MS), ("pid 108", 208 * MS)]
    assert "<string>" not in [row["file"] for row in pool.report["own_code"]]

    browser.click(".process button")
    assert_same_as_report(viewer, pool.view("--pid", 105))
    assert viewer.text("#total").endswith("in 8 threads")
    assert viewer.text(".chip").startswith("pid 105 · python -c")
    assert browser.texts("#timeline-labels bdi")[1] == "pid 105 · helper-200"


def test_lists_follow_the_chosen_state(browser, pool, tmp_path):
    viewer = Viewer(browser, export_page(tmp_path, pool))
    browser.click(".state[data-key=lock_wait]")

    assert viewer.ranking("process")[0] == ("pid 102", 20 * MS)
    assert viewer.text(".thread .place").startswith("pid 102")
    assert viewer.text("#timeline-labels bdi") == "pid 102 · MainThread"


def test_services_rank_and_filter(browser, tmp_path):
    trace = Trace()
    for pid, service in enumerate(["mail", "shop", "shop"], 1):
        trace.process(pid, {"service": service}).run("work", (5 - pid) * MS)
    capture = trace.save(tmp_path / "a.pvp")
    viewer = Viewer(browser, export_page(tmp_path, capture))
    assert viewer.ranking("service") == [("shop", 5 * MS), ("mail", 4 * MS)]

    browser.click(".service button")
    assert (viewer.read()["total"], viewer.text(".chip")) == (5 * MS, "service shop")


def open_report(capture, folder, **variables):
    env = {"PATH": os.environ["PATH"], "TMPDIR": str(folder), **variables}
    result = run_pitviper("report", *capture.paths, "--open", "--clock", "cpu", env=env)
    return Path(result.stdout.strip()), result.stderr


def test_open_writes_a_private_page_and_prints_its_path(browser, service, tmp_path):
    page, messages = open_report(service, tmp_path)

    assert (page.parent, stat.S_IMODE(page.stat().st_mode)) == (tmp_path, 0o600)
    assert "no display" in messages
    assert_same_as_report(Viewer(browser, page), service.view("--clock", "cpu"))


def test_open_starts_the_browser_or_says_why_not(service, tmp_path):
    program, seen = tmp_path / "browser", tmp_path / "seen"
    program.write_text(f'#!/bin/sh\nln -s "$1" {seen}\n')
    program.chmod(0o755)
    page, messages = open_report(service, tmp_path, BROWSER=str(program))
    until(seen.exists, bool)

    assert (seen.readlink(), messages) == (page, "")
    assert "can't start /gone" in open_report(service, tmp_path, BROWSER="/gone")[1]
    refusal = run_pitviper("report", *service.paths, "--open", "--tree", status=2).stderr
    assert "only filters" in refusal
