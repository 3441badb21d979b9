"""Every figure on the viewer's page equals that of report --json."""

from collections import Counter

import pytest

from harness.capture import Capture
from harness.environment import FIXTURES, SANITIZED
from harness.exports import save_examples
from harness.groups import FIRST_BROWSER
from harness.import_examples import EXAMPLES, save
from harness.viewer import Viewer, export_page
from harness.viewer_examples import cut_to, tangled_trace
from harness.viewer_figures import assert_same_as_report, by_name, counts_of, name_of, nonzero

pytestmark = FIRST_BROWSER


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    return {**save_examples(folder), "tangled": tangled_trace().save(folder / "tangled.pvp")}


def assert_same_neighbours(viewer, capture, *view, has_calls=True):
    # Every function's spelling has one of these.
    reports = [capture.view(*view, "--callers", text, "--children", text) for text in ":<e"]
    details = viewer.read_details_of_every_function()

    assert details
    for key, side in (("callers", "callers"), ("children", "callees")):
        centres = {name_of(centre): centre for report in reports for centre in report[key]}
        for shown in details:
            expected = [
                (
                    name_of(row),
                    {"total": [row["total"]]}
                    | ({"calls": counts_of(row, "calls")} if has_calls else {}),
                )
                for row in centres[tuple(shown["name"])]["rows"]
            ]
            assert by_name(shown[side]) == by_name(expected), (shown["name"], side)


@pytest.mark.parametrize(
    ("example", "view"),
    [
        ("sampled", "--clock cpu --thread MainThread"),
        ("sampled", "--state gc --state idle"),
        ("sampled", "--root churn"),
        ("traced", ""),
        ("program", ""),
        ("server", "--pid 8"),
        ("server", "--root Row.__del__"),
        ("tangled", "--state gc"),
        ("tangled", "--exclude :c:|<sleep>"),
        ("service", "--tasks"),
        ("service", "--tasks --clock cpu --root parse"),
        ("service", "--clock task"),
        ("reference", "--clock task --state awaiting"),
        ("reference", "--clock task"),
        ("spawning", "--clock task --tasks"),
    ],
)
def test_the_options_of_the_export(browser, captures, tmp_path, example, view):
    capture, view = captures[example], view.split()
    page = export_page(tmp_path, capture, *view, program=SANITIZED)

    assert_same_as_report(Viewer(browser, page), capture.view(*view))


@pytest.mark.parametrize(
    ("example", "thread"), [("sampled", "MainThread"), ("tangled", "worker 8")]
)
def test_the_filters_of_the_page(browser, captures, tmp_path, example, thread):
    capture = captures[example]
    viewer = Viewer(browser, export_page(tmp_path, capture))
    row = f"#thread-list > :nth-child({browser.texts('.thread .name').index(thread) + 1})"

    def click_and_compare(selector, *view, shift=False):
        browser.click(selector, shift=shift)
        assert_same_as_report(viewer, capture.view(*view))

    click_and_compare("#cpu-clock", "--clock", "cpu")
    click_and_compare("#wall-clock")
    click_and_compare(f"{row} button", "--thread", thread)
    click_and_compare(f"{row} [data-state=gc]", "--thread", thread, "--state", "gc")
    click_and_compare(".chip[data-key=threads]", "--state", "gc")
    click_and_compare(".state[data-key=idle]", "--state", "gc", "--state", "idle", shift=True)
    click_and_compare(".state[data-key=cpu]", "--state", "cpu")
    click_and_compare(".state[data-key=cpu]")


def test_the_filters_of_the_page_choose_among_tasks(browser, captures, tmp_path):
    capture = captures["service"]
    viewer = Viewer(browser, export_page(tmp_path, capture, "--tasks"), "threads=1")
    assert_same_as_report(viewer, capture.view("--tasks", "--thread", "pool"))

    capture, view = captures["reference"], ["--clock", "task"]
    viewer = Viewer(browser, export_page(tmp_path, capture, *view))
    browser.click(".state[data-key=awaiting]")
    assert_same_as_report(viewer, capture.view(*view, "--state", "awaiting"))


@pytest.mark.parametrize(
    ("example", "view"),
    [
        ("tangled", ""),
        ("tangled", "--state gc"),
        ("server", "--clock cpu"),
        ("spawning", "--clock task --tasks"),
    ],
)
def test_callers_and_callees(browser, captures, tmp_path, example, view):
    capture, view = captures[example], view.split()

    assert_same_neighbours(Viewer(browser, export_page(tmp_path, capture, *view)), capture, *view)


def test_a_sampled_capture_has_neighbours_and_lines(browser, captures, tmp_path):
    capture = captures["sampled"]
    viewer = Viewer(browser, export_page(tmp_path, capture), "search=app.py")
    lines, expected = Counter(), Counter()
    for shown in viewer.read_details_of_every_function():
        for (label, _), cells in shown["lines"]:
            lines[shown["name"][0], label] += cells["total"][0]
    for row in capture.view("--lines")["functions"]:
        if row["short_file"] == "app.py":
            expected[row["name"], f"line {row['line']}"] += row["self"]

    assert lines == expected
    assert len(lines) > len({name for name, _ in lines})
    assert_same_neighbours(viewer, capture, has_calls=False)


@pytest.mark.parametrize(("fragment", "view"), [("", ""), ("&clock=cpu&threads=1", "--clock cpu")])
def test_a_range_is_like_a_recording_of_only_that_time(browser, captures, tmp_path, fragment, view):
    view = [*view.split(), *(["--thread", "worker 8"] if view else [])]
    part = cut_to(tangled_trace(), 20_011, 50_017).save(tmp_path / "part.pvp")
    page = export_page(tmp_path, captures["tangled"])
    viewer = Viewer(browser, page, f"range=20011,50017{fragment}")
    report = part.view(*view)

    assert report["total"] < captures["tangled"].view(*view)["total"]
    assert_same_as_report(viewer, report, has_calls=False)
    assert_same_neighbours(viewer, part, *view, has_calls=False)
    assert "No call counts" in viewer.text("#function-tags")


@pytest.mark.parametrize("path", sorted(FIXTURES.rglob("*.pvp")), ids=lambda path: path.stem)
def test_an_earlier_capture_keeps_its_figures_in_a_whole_range(browser, tmp_path, path):
    capture = Capture(path)
    page = export_page(tmp_path, capture)

    for fragment in ("range=", f"range=0,{10**15}"):
        assert_same_as_report(Viewer(browser, page, fragment), capture.report)


def test_folding_keeps_the_time_and_leaves_calls_out(browser, captures, tmp_path):
    capture = captures["tangled"]
    viewer = Viewer(browser, export_page(tmp_path, capture, "--fold"))
    shown = viewer.read()
    folded_us = Counter()
    stacks = capture.stacks("--fold")
    for stack in stacks:
        folded_us.update(dict.fromkeys(stack.names, stack.seconds * 1e6))
    rounding_us = len(stacks)

    assert nonzero(shown["states"]) == nonzero(capture.report["states"])
    for (name, _), cells in shown["functions"]:
        assert cells["total"][0] / 1000 == pytest.approx(folded_us[name], abs=rounding_us)
        assert "calls" not in cells
    assert "Call counts are left out" in viewer.text("#notices")


@pytest.mark.parametrize(
    ("example", "label", "total"),
    [
        ("sampler", "CPU or wait", "100 samples in 2 threads"),
        ("austin", "CPU or wait", "100 ms of wall time in 2 threads"),
        ("austin-cpu", "CPU", "100 ms of CPU time in 2 threads"),
    ],
)
def test_an_import_has_only_its_own_clock_and_unit(browser, tmp_path, example, label, total):
    imported = Capture(save(tmp_path, EXAMPLES[example]))
    viewer = Viewer(browser, export_page(tmp_path, imported), "#clock=cpu")

    assert_same_as_report(viewer, imported.report)
    assert viewer.text("#total") == total
    assert viewer.text(".state[data-key=cpu] .label").removesuffix("estimated").strip() == label
    assert not browser.find("#clocks").is_displayed()
