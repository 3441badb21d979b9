"""How the viewer draws asyncio's tasks. test_viewer_figures.py checks their figures."""

from harness.task_examples import MS, reference_trace, save_sampled, service
from harness.viewer import Viewer, export_page

MARKUP = "<img src=x onerror=alert(1)></script>"


def test_an_executors_work_is_under_the_task_that_sent_it(browser, tmp_path):
    capture = save_sampled(service(name=MARKUP), tmp_path / "a.pvp")
    viewer = Viewer(browser, export_page(tmp_path, capture, "--tasks"))

    assert viewer.frame_colour(1, 0.2) == viewer.colour("frame-task")
    assert viewer.frame_colour(3, 0.2) == viewer.colour("frame-executor")
    assert viewer.colour("frame-task") != viewer.colour("frame-executor")
    assert "awaits <executor>" in viewer.text("#task-rows")
    assert "awaiting estimated" in viewer.text("#task-tags")
    assert f"<task>:{MARKUP}:0" in browser.texts("#task-rows .name")
    viewer.click_frame(5, 0.2)
    assert viewer.cursor() == ("query", 700 * MS)

    viewer = Viewer(browser, export_page(tmp_path, capture))
    assert "export it with --tasks" in viewer.text("#notices")
    assert not browser.find("#tasks").is_displayed()


def test_the_task_clock_nests_tasks_only_when_asked_and_says_so(browser, tmp_path):
    capture = reference_trace().save(tmp_path / "a.pvp")
    viewer = Viewer(browser, export_page(tmp_path, capture, "--clock", "task"))

    assert viewer.text("#total") == "10.00 s of task time"
    assert not browser.find("#clocks").is_displayed()
    viewer.click_frame(2, 0.9)
    assert viewer.cursor() == ("main", 3000 * MS)

    viewer = Viewer(browser, export_page(tmp_path, capture, "--clock", "task", "--tasks"))
    tooltip = " ".join(viewer.hover_frame(5, 0.5).split())

    assert "width includes the tasks under it" in viewer.text("#notices")
    assert "With tasks under it 10.00 s · 100.0% Total 3.00 s" in tooltip
