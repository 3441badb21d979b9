"""The flame chart under the timeline's lanes."""

import json

import pytest
from pytest import approx
from selenium.webdriver import Keys

from harness.capture import Capture, run_pitviper
from harness.environment import CONDA_314
from harness.exports import run_export
from harness.groups import SECOND_BROWSER
from harness.incident_examples import START_UNIX_NS, describe_conduct
from harness.trace_builder import PACKAGES, Function, Line, Trace
from harness.viewer import FLAME_ROW_PX, Viewer, export_page

pytestmark = SECOND_BROWSER

MS, US = 10**6, 10**3
HANDLE_PX = 1.5 * FLAME_ROW_PX
PROGRAM = """
import time
def handle(n):
    end_s = time.thread_time() + 0.266 * (n == 600)
    while time.thread_time() < end_s:
        pass
for n in range(1001):
    handle(n)
"""


@pytest.fixture(scope="module")
def calls_page(tmp_path_factory):
    """From 60 ms, one call takes 266 ms. Each of the other thousand is a quarter of a pixel."""
    folder, trace = tmp_path_factory.mktemp("calls"), Trace()
    thread = trace.thread()
    with thread.call("main"):
        for n in range(1001):
            with thread.call("handle"):
                thread.spend(266 * MS if n == 600 else 100 * US)
        thread.run("finish", 34 * MS)
    return export_page(folder, trace.save(folder / "a.pvp"))


def window_of(browser):
    text = browser.run("return new URLSearchParams(location.hash.slice(1)).get('window')")
    return text and [int(ns) / MS for ns in text.split(",")]


def test_the_one_slow_call_can_be_seen_and_selected(browser, calls_page):
    viewer = Viewer(browser, calls_page)
    browser.hover(*browser.point_in("#chart-canvas", 0.5, HANDLE_PX))
    assert viewer.text("#tooltip").split("\n")[::2] == ["handle", "266 ms, from 60.0 ms"]

    browser.click("#chart-canvas", 0.5, HANDLE_PX)
    assert viewer.read()["total"] == 266 * MS

    browser.click("#chart-canvas", 0.1, HANDLE_PX)
    assert viewer.read()["total"] == 100 * US


def test_it_zooms_and_pans(browser, calls_page):
    Viewer(browser, calls_page)
    browser.click("#zoom-in")
    assert window_of(browser) == [100, 300]

    browser.drag(*(browser.point_in("#chart-canvas", across, 5) for across in (0.25, 0.5)))
    assert window_of(browser) == approx([50, 250], abs=1)

    browser.find("#chart-scroller").send_keys(Keys.LEFT, Keys.LEFT, "+")
    assert window_of(browser) == approx([50, 150], abs=1)

    browser.find("#chart-scroller").send_keys("-", "-")
    assert window_of(browser) is None

    browser.run("""
        const canvas = document.getElementById("chart-canvas");
        const wheel = { deltaY: -400, ctrlKey: true, clientX: canvas.getBoundingClientRect().left };
        canvas.dispatchEvent(new WheelEvent("wheel", { ...wheel, bubbles: true }));
    """)
    assert window_of(browser) == approx([0, 100], abs=1)


def test_matches_are_marked_in_the_chart_and_the_lanes(browser, calls_page):
    viewer = Viewer(browser, calls_page, "search=finish")
    found = viewer.colour("found")

    for canvas, down_px in (("#chart-canvas", FLAME_ROW_PX + 2), ("#timeline-canvas", 39)):
        assert [viewer.pixel(canvas, at, down_px) == found for at in (0.5, 0.99)] == [False, True]


@pytest.mark.untimed
@pytest.mark.usefixtures("bpf")
def test_the_longest_call_of_a_real_trace_is_one_click_away(browser, tmp_path):
    (tmp_path / "calls.py").write_text(PROGRAM)
    capture = Capture(tmp_path / "a.pvp")
    command = CONDA_314.path, tmp_path / "calls.py"
    run_pitviper("trace", "--timeline", "-o", *capture.paths, "--", *command)
    (reported,) = (row for row in capture.report["functions"] if row["name"] == "handle")
    viewer = Viewer(browser, export_page(tmp_path, capture), "search=calls.py:handle")
    ((_, cells),) = viewer.read()["functions"]
    assert (cells["calls"], cells["longest"]) == ([1001], [reported["longest"]])

    browser.click("#function-rows [data-column=longest] button")
    ((_, cells),) = viewer.read()["functions"]

    assert cells["total"] == [viewer.read()["total"]]
    assert cells.get("cpuTotal", cells["total"])[0] > 200 * MS
    assert viewer.is_in_sight("#chart-canvas")


def test_an_incident_keeps_its_lane_its_mark_and_its_own_line(browser, tmp_path):
    trace = Trace()
    trace.start_unix_ns = START_UNIX_NS
    client = [Function(f"send{n}", f"{PACKAGES}/client/http.py") for n in range(10)]
    stack = [Line(Function("checkout"), 42), *client]
    trace.thread("victim").add(stack, 500 * MS, "IO_WAIT")
    for tid in range(8, 18):
        trace.thread(f"busy-{tid}", tid).run("work", 600 * MS)
    trace.task_samples.clear()
    culprit = describe_conduct(trace, 7, "victim", [*[0] * 5, 300, 0, 0, 0], "IO_WAIT", stack)
    incident = (
        f"incidents {{ rule: {trace.string('stall>200ms')} thread: 0 culprit {culprit}"
        f" start_unix_ns: {START_UNIX_NS + 120 * MS} duration_ns: {300 * MS} }}"
    )
    capture = trace.save(tmp_path / "a.pvp", kind="SAMPLED", damage=lambda t: f"{t}\n{incident}")
    viewer = Viewer(browser, export_page(tmp_path, capture), "range=")
    marks = [viewer.pixel("#timeline-canvas", across, 16) for across in (0.15, 0.45, 0.75)]

    assert viewer.text("#timeline-labels bdi") == viewer.text("#chart-label bdi") == "victim"
    assert [mark == viewer.colour("incident") for mark in marks] == [False, True, False]
    assert "shop/app.py:checkout:42" in viewer.text("#incidents")


def test_a_chrome_trace_stays_within_perfettos_levels(tmp_path):
    trace = Trace()
    thread = trace.thread()
    for depth in range(600):
        thread.enter(Function(f"level{depth}"))
    thread.spend(MS, "SLEEP")
    result = run_export(trace.save(tmp_path / "a.pvp"), "chrome")
    slices = [event for event in json.loads(result.stdout)["traceEvents"] if event["ph"] in "BE"]

    assert [event["ph"] for event in slices] == ["B"] * 511 + ["E"] * 511
    assert (slices[510]["name"], slices[-1]["ts"]) == ("<sleep>", approx(1000))
    assert "more than 510 deep" in result.stderr
