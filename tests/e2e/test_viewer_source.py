"""export --source, and the lines that the page and the report name."""

import os

import pytest

from harness.capture import run_sanitized
from harness.groups import FIRST_BROWSER
from harness.incident_examples import START_UNIX_NS
from harness.trace_builder import PACKAGES, Function, Line, Trace
from harness.viewer import Viewer, data_of, export_page

pytestmark = FIRST_BROWSER

MS = 10**6
SOURCE = """def fetch(depth):
    if depth:
        fetch(depth - 1)
    parse("</script>\u202e")
    time.sleep(1)
"""


def save_recording(folder, path):
    trace, fetch = Trace(), Function("fetch", str(path))
    trace.start_unix_ns = START_UNIX_NS
    thread, callers = trace.thread(), [Line(fetch, 3)] * 2
    thread.add([*callers, Line(fetch, 4), Function("parse", f"{PACKAGES}/parser.py")], 30 * MS)
    thread.add([*callers, Line(fetch, 5)], 70 * MS, "SLEEP")
    trace.task_samples.clear()
    return trace.save(folder / "a.pvp", kind="SAMPLED")


def open_source(browser, folder, content, written_s=START_UNIX_NS // 10**9 - 1):
    path = folder / "app.py"
    path.write_bytes(content)
    os.utime(path, (written_s, written_s))
    return Viewer(browser, export_page(folder, save_recording(folder, path), "--source"))


def read_lines(browser):
    return browser.run("""
        const figure = (row, key) => +row.querySelector(`[data-column=${key}] data`)?.value || 0;
        return [...document.querySelectorAll("#source-rows tr")].map((row) =>
            [figure(row, "cpu"), figure(row, "waits"), row.querySelector("code").textContent]);
    """)


@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_each_line_has_its_time_once(browser, tmp_path, start, ending):
    viewer = open_source(browser, tmp_path, (start + SOURCE.replace("\n", ending)).encode())

    assert read_lines(browser)[:5] == [
        [0, 0, "def fetch(depth):"],
        [0, 0, "    if depth:"],
        [30 * MS, 70 * MS, "        fetch(depth - 1)"],
        [30 * MS, 0, '    parse("</script>\\u202e")'],
        [0, 70 * MS, "    time.sleep(1)"],
    ]
    assert viewer.text("#source-warning") == ""


def test_a_changed_file_says_so(browser, tmp_path):
    moved = open_source(browser, tmp_path, f"import time\n{SOURCE}".encode())
    assert "fetch is no longer at line 1" in moved.text("#source-warning")

    newer = open_source(browser, tmp_path, SOURCE.encode(), START_UNIX_NS // 10**9 + 1)
    assert "written after the recording began" in newer.text("#source-warning")


def test_without_the_flag_no_source_is_in_the_page(tmp_path):
    (tmp_path / "app.py").write_text(SOURCE)
    capture = save_recording(tmp_path, tmp_path / "app.py")

    assert "time.sleep" in data_of(export_page(tmp_path, capture, "--source"))
    assert "time.sleep" not in data_of(export_page(tmp_path, capture))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("key", "not a .py file"),
        ("link.py", "not a .py file"),
        ("pipe.py", "not a .py file"),
        ("large.py", "over 1 MiB"),
        ("gone.py", "No such file"),
    ],
)
def test_a_capture_cannot_put_just_any_file_in_the_page(tmp_path, name, reason):
    (tmp_path / "key").write_text("hunter2")
    (tmp_path / "link.py").symlink_to("key")
    (tmp_path / "large.py").write_text("hunter2" * 200_000)
    os.mkfifo(tmp_path / "pipe.py")
    capture, page = save_recording(tmp_path, tmp_path / name), tmp_path / "a.html"
    result = run_sanitized("export", *capture.paths, "-f", "html", "--source", "-o", page)

    assert reason in result.stderr
    assert "hunter2" not in data_of(page)


def test_a_trace_gives_no_line_for_what_triggered_a_collection(browser, tmp_path):
    trace = Trace()
    thread = trace.thread()
    with thread.call(Function("build", line=12)), thread.collection():
        thread.spend(100 * MS)
    capture = trace.save(tmp_path / "a.pvp")
    viewer = Viewer(browser, export_page(tmp_path, capture))

    assert "triggered by shop/app.py:build\n" in capture.text()
    assert viewer.text(".trigger .place") == "shop/app.py"
