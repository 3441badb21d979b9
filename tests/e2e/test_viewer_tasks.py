"""How the viewer draws asyncio's tasks. test_viewer_figures.py checks their figures."""

from harness.groups import SECOND_BROWSER
from harness.task_examples import MS, reference_trace, save_sampled, service
from harness.trace_builder import EXECUTOR, Function, Line, Trace, task
from harness.viewer import Viewer, export_page

pytestmark = SECOND_BROWSER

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


def test_the_task_that_blocks_the_loop_is_in_sight_with_its_line(browser, tmp_path):
    trace, waiter, hog = Trace(), Function("waiter"), Function("hog", line=20)
    loop, pool = trace.thread(), trace.thread("pool", tid=8)
    for n in range(12):
        owner = task(waiter, f"sender-{n}")
        pool.add([Function("send")], 900 * MS, by_task=[owner, EXECUTOR, Function("send")])
        loop.suspend([owner, Line(waiter, 3)], 900 * MS)
    loop.add([Line(hog, 22)], 400 * MS, by_task=[task(hog), Line(hog, 22)], step=400 * MS)
    viewer = Viewer(browser, export_page(tmp_path, save_sampled(trace, tmp_path / "a"), "--tasks"))

    def names():
        return [name.split(":")[1] for name in browser.texts("tr.task .name")]

    assert names() == [*(f"sender-{n}" for n in range(8)), "hog"]
    assert viewer.text(".computing").split()[:3] == ["hog", "shop/app.py:22", "computes"]

    browser.click("#task-head [data-column=longestStep] button")
    assert names()[0] == "hog"

    browser.click(".task-wait:not(.computing) .function")
    assert "only seen awaiting" in viewer.text("#details")

    browser.press("/", "sender-11")
    assert names() == ["sender-11"]
