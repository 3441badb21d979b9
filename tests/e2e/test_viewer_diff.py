"""The viewer's mode for a diff."""

import json

import pytest
from pytest import approx
from selenium.webdriver import Keys

from harness.capture import Capture, run_sanitized
from harness.groups import SECOND_BROWSER
from harness.trace_builder import Function, Trace
from harness.viewer import Viewer
from harness.viewer_examples import SPELLINGS, markup_trace, shop_trace

pytestmark = SECOND_BROWSER

MS = 10**6


def open_diff(browser, before, after, *options):
    page = before.paths[0].with_name("diff.html")
    result = run_sanitized("diff", *before.paths, *after.paths, "-o", page, "--json", *options)
    return Viewer(browser, page), json.loads(result.stdout)


def release(path, **work_ms):
    trace = Trace()
    thread = trace.thread()
    with thread.call("main"):
        for name, time_ms in work_ms.items():
            thread.run(name, time_ms * MS)
    return trace.save(path)


@pytest.fixture
def releases(tmp_path):
    return (
        release(tmp_path / "old.pvp", grew=100, same=130, shrank=140, gone=130),
        release(tmp_path / "new.pvp", grew=200, same=130, shrank=70, new=100),
    )


def test_each_kind_of_change_has_its_colour_and_the_table_has_the_figures(browser, releases):
    viewer, report = open_diff(browser, *releases, "--per", "run")
    colours = [viewer.frame_colour(2, across) for across in (0.15, 0.4, 0.65, 0.85, 0.95)]
    verdicts = ["grew", "same", "shrank", "gone", "new"]

    assert colours == [viewer.colour(f"change-{verdict}") for verdict in verdicts]
    assert len(set(colours)) == 5
    assert viewer.function_names()[0] == "gone"
    shown = {name: cells for (name, _), cells in viewer.read()["functions"]}
    for row in report["functions"]:
        for part in ("self", "total"):
            figures = [shown[row["name"]][key][0] for key in (f"{part}-before", f"{part}-after")]
            assert figures == approx([row[part]["before"], row[part]["after"]])
            assert shown[row["name"]][part] == approx([row[part]["points"]])


def test_it_searches_inverts_and_takes_keys_and_names_its_filters(browser, releases):
    viewer, _ = open_diff(browser, *releases, "--per", "run", "--exclude", "same")
    assert "--exclude same" in viewer.text("#notices")

    browser.press("i", "f", Keys.DOWN)
    assert viewer.cursor() == ("grew", approx(100 * MS))

    browser.press("/", "shrank", Keys.ENTER)
    assert (viewer.cursor()[0], viewer.function_names()) == ("shrank", ["shrank"])
    assert "\u221250%" in viewer.text("#flame-cursor")


def shared_work(path, sample_counts):
    """Each caller has so many samples in one function that all of them call."""
    trace = Trace()
    thread = trace.thread()
    for caller, count in enumerate(sample_counts):
        thread.add([Function(f"caller{caller}"), Function("shared")], count * 10 * MS, waits=count)
    trace.task_samples.clear()
    return trace.save(path, timeline=False, kind="SAMPLED")


def test_only_the_caller_that_grew_is_coloured_and_follows_the_function(browser, tmp_path):
    before, after = shared_work(tmp_path / "a", [20, 20]), shared_work(tmp_path / "b", [22, 70])
    viewer, _ = open_diff(browser, before, after, "--per", "run")

    assert viewer.frame_colour(2, 0.1) == viewer.colour("change-grew")
    assert viewer.frame_colour(2, 0.9) == viewer.colour("change-same")
    assert viewer.function_names() == ["shared", "caller1", "caller0"]


def test_a_function_that_doubled_has_its_colour_under_each_of_twenty_callers(browser, tmp_path):
    before, after = shared_work(tmp_path / "a", [10] * 20), shared_work(tmp_path / "b", [20] * 20)
    viewer, _ = open_diff(browser, before, after, "--per", "run")

    assert {viewer.frame_colour(2, (n + 0.5) / 20) for n in range(20)} == {
        viewer.colour("change-grew")
    }
    assert viewer.frame_colour(1, 0.025) == viewer.colour("change-same")
    assert "as under all callers" in viewer.hover_frame(2, 0.025)


def test_hostile_names_stay_text(browser, tmp_path):
    before = shop_trace().save(tmp_path / "<img src=x>.pvp")
    viewer, _ = open_diff(browser, before, markup_trace().save(tmp_path / "<script>.pvp"))

    assert set(viewer.function_names()) >= {name for name in SPELLINGS.values() if name}
    assert browser.run("return document.querySelectorAll('script, img').length") == 2
    assert browser.driver.title == "<img src=x>.pvp → <script>.pvp · pitviper"


def test_imports_without_durations_are_shown_as_shares(browser, tmp_path):
    sides = Capture(tmp_path / "a.txt"), Capture(tmp_path / "b.txt")
    sides[0].paths[0].write_text("a.py:f:1 2500\na.py:g:2 7500\n")
    sides[1].paths[0].write_text("a.py:f:3 1600\na.py:g:4 2400\n")
    viewer, _ = open_diff(browser, *sides)

    assert " ".join(viewer.hover_frame(1, 0.9).split()).startswith(
        "f a.py Before 25.0% After 40.0%"
    )
