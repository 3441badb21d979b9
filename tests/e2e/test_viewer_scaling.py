"""The viewer scales a recording's samples for itself, and gets the figures of report --json."""

import json

import pytest

from harness.environment import DEBIAN, SANITIZED
from harness.groups import SECOND_BROWSER
from harness.processes import record_one_round, workload
from harness.viewer import Viewer, data_of, export_page
from harness.viewer_figures import assert_same_as_report
from harness.weighted_examples import MS, WeightedRecording, span

pytestmark = SECOND_BROWSER

EXPORTS = [
    "",
    "--root serve",
    "--exclude secret|<sleep>",
    "--exclude <unknown>",
    "--state cpu --state idle",
    "--pid 200",
    "--tasks",
    "--tasks --root price --state cpu",
    "--clock task",
    "--clock task --exclude secret",
]


@pytest.fixture(scope="module")
def recording():
    return WeightedRecording(seed=1, has_tasks=True)


@pytest.fixture(scope="module")
def capture(recording, tmp_path_factory):
    return recording.save(tmp_path_factory.mktemp("captures") / "a.pvp")


def thread_fragment(page, tid):
    tids = [thread["tid"] for thread in json.loads(data_of(page))["about"]["threads"]]
    return f"threads={tids.index(tid)}"


def assert_same_in_range(viewer, report):
    """A page has no table of tasks in a range."""
    assert report["range"]["cut"]
    assert_same_as_report(viewer, {**report, "tasks": []})


@pytest.mark.parametrize("export", EXPORTS)
def test_a_thread_or_a_process_has_the_figures_of_its_report(browser, capture, tmp_path, export):
    export = export.split()
    page = export_page(tmp_path, capture, *export, program=SANITIZED)
    viewer = Viewer(browser, page)
    assert_same_as_report(viewer, capture.view(*export))

    if "--pid" not in export:
        browser.find("#thread-finder").send_keys("pid 200")
        browser.click("#thread-list [data-key=all]")
        assert_same_as_report(viewer, capture.view(*export, "--pid", 200))
    for tid in (200, 203):
        viewer = Viewer(browser, page, thread_fragment(page, tid))
        assert_same_as_report(viewer, capture.view(*export, "--thread", tid))


def test_the_example_has_threads_whose_figures_depend_on_the_pool(capture):
    in_pool = sum(stack.seconds for stack in capture.stacks() if stack.tid == 203)

    assert in_pool != pytest.approx(capture.view("--thread", 203)["total"] / 1e9, rel=0.05)


@pytest.mark.parametrize("export", [export for export in EXPORTS if "--clock task" not in export])
def test_a_range_has_the_figures_of_its_report(browser, recording, capture, tmp_path, export):
    export = export.split()
    page = export_page(tmp_path, capture, *export)
    instants_ns = [s.start_ns for s in recording.segments if s.weight_ns and not s.duration_ns]
    ranges = [(1, 1200 * MS + 7), (333 * MS + 1, 460 * MS), (instants_ns[3], instants_ns[-9])]

    for from_ns, to_ns in ranges:
        viewer = Viewer(browser, page, f"range={from_ns},{to_ns}")
        assert_same_in_range(viewer, capture.view(*export, *span(from_ns, to_ns)))
    viewer = Viewer(browser, page, f"range=5,{900 * MS}&{thread_fragment(page, 200)}")
    assert_same_in_range(viewer, capture.view(*export, *span(5, 900 * MS), "--thread", 200))
    assert "The timeline" not in viewer.text("#timeline-remarks")
    viewer = Viewer(browser, page, f"range=0,{recording.duration_ns}")
    assert_same_as_report(viewer, capture.view(*export))


def test_threads_stay_measured_in_a_range_that_an_exclusion_spares(browser, capture, tmp_path):
    export, edges_ns = ["--exclude", "start_up"], (100 * MS, 400 * MS)
    page = export_page(tmp_path, capture, *export)
    report = capture.view(*export, *span(*edges_ns))

    assert capture.view(*export)["total"] < capture.report["total"]
    assert report["threads"] == capture.view(*span(*edges_ns))["threads"]
    assert_same_in_range(Viewer(browser, page, f"range={edges_ns[0]},{edges_ns[1]}"), report)


def test_a_folded_page_keeps_the_totals_of_a_thread_in_a_range(browser, capture, tmp_path):
    page = export_page(tmp_path, capture, "--fold", program=SANITIZED)
    shown = Viewer(browser, page, f"range=5,{900 * MS}&{thread_fragment(page, 200)}").read()
    report = capture.view(*span(5, 900 * MS), "--thread", 200)

    assert dict(shown["states"]) == {state: ns for state, ns in report["states"].items() if ns}


@pytest.mark.parametrize(
    ("export", "names"),
    [
        ("--exclude secret", ["secret_step", "vault"]),
        ("--tasks --exclude secret", ["secret_step", "vault"]),
        ("--root await_reply", ["serve", "secret_step", "only_in", "hidden-"]),
        ("--state cpu", ["await_reply", "wire"]),
        ("--tasks --state cpu", ["await_reply", "wire"]),
        ("--clock task --state cpu", ["await_reply", "wire"]),
        ("--pid 200", ["only_in_100", "main-300"]),
    ],
)
def test_a_page_lacks_the_names_that_were_filtered_out(capture, tmp_path, export, names):
    whole = data_of(export_page(tmp_path, capture))
    filtered = data_of(export_page(tmp_path, capture, *export.split()))

    assert [name for name in names if name in whole] == names
    assert [name for name in names if name in filtered] == []


def test_a_wake_up_has_a_colour_and_an_explanation(browser, capture, tmp_path):
    viewer = Viewer(browser, export_page(tmp_path, capture, "--root", "<wake-up>"))

    assert viewer.frame_colour(1, 0.5) == viewer.colour("frame-wake-up")
    assert "wake-ups" in viewer.text("#flame-legend")
    assert "resuming the thread" in viewer.hover_frame(1, 0.5)


@pytest.mark.untimed
@pytest.mark.usefixtures("bpf")
@pytest.mark.full_only
def test_a_real_recording(browser, tmp_path):
    with workload(DEBIAN, "naps_and_requests") as target:
        capture, _ = record_one_round(tmp_path, target, "--timeline", "-F", 499)
    duration_ns = capture.report["duration"]
    brief = min(capture.report["threads"], key=lambda row: row["tid"] == target.pid)["tid"]
    middle = duration_ns // 3, duration_ns * 2 // 3

    for export in [(), ("--exclude", "steady")]:
        page, report = export_page(tmp_path, capture, *export), capture.view(*export)
        assert_same_as_report(Viewer(browser, page), report)
        assert_same_as_report(Viewer(browser, page, f"range=0,{duration_ns}"), report)
        for tid in (target.pid, brief):
            viewer = Viewer(browser, page, thread_fragment(page, tid))
            assert_same_as_report(viewer, capture.view(*export, "--thread", tid))
        for from_ns, to_ns in [middle, (1, duration_ns)]:
            viewer = Viewer(browser, page, f"range={from_ns},{to_ns}")
            assert_same_in_range(viewer, capture.view(*export, *span(from_ns, to_ns)))
