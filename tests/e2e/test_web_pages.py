"""speedscope's own viewer on the exports, in a browser."""

import base64
import re
from collections import Counter

import pytest

from harness.capture import WAIT_FRAMES, Capture
from harness.environment import DEPS, FIXTURES, require
from harness.exports import run_export
from harness.groups import SECOND_BROWSER
from harness.trace_builder import Function
from harness.trace_examples import US, server_trace
from harness.viewer_examples import SPELLINGS

pytestmark = SECOND_BROWSER

SPEEDSCOPE = DEPS / "speedscope" / "dist" / "release" / "index.html"
UNIT_NS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
# Its classes are generated, so these go by shape: a frame's row has two bars and a swatch.
FRAME_ROWS = "tr:has(td > div > div)"
THREAD_ROWS = "tr[title]"


def open_in_speedscope(browser, folder, capture, view, frame_cnt, format_name="speedscope"):
    """As its own command does: through a script that hands it the file."""
    require(SPEEDSCOPE.exists(), "speedscope; scripts/test fetches it with npm")
    export = run_export(capture, format_name, *view, text=False).stdout
    loader = folder / "load.js"
    encoded = base64.b64encode(export).decode()
    loader.write_text(f"speedscope.loadFileFromBase64('a.json', '{encoded}')")
    # It makes only the rows that are in sight.
    browser.resize(500, 200 + 30 * frame_cnt)
    browser.open(f"{SPEEDSCOPE.as_uri()}#localProfilePath={loader}&view=sandwich")
    browser.wait_until(f"document.querySelectorAll('{FRAME_ROWS}').length >= {frame_cnt}")


def read_cells(browser, rows):
    script = """
        const rows = [...document.querySelectorAll(arguments[0])];
        return rows.map((row) => [...row.cells].map((cell) => cell.textContent));
    """
    return browser.run(script, rows)


def about_ns(text):
    number, unit = re.match(r"([\d.]+)(\w+)", text).groups()
    return pytest.approx(float(number) * UNIT_NS[unit], abs=0.00501 * UNIT_NS[unit])


def in_json(name):
    return SPELLINGS[name] if isinstance(name, bytes) else name


def assert_speedscope_shows_the_report(browser, folder, capture):
    """It shows the first thread's frames, and every thread's total."""
    # Then <GC> holds only the state gc, and not also a collector's wait.
    view = ["--exclude", "<runqueue>"]
    threads = capture.view(*view)["threads"]
    report = capture.view(*view, "--thread", "MainThread")
    state_frames = {**WAIT_FRAMES, "gc": "<GC>"}
    expected = [(row["name"], row["total"]) for row in report["functions"]]
    expected += [(state_frames[s], ns) for s, ns in report["states"].items() if ns and s != "cpu"]
    open_in_speedscope(browser, folder, capture, view, len(expected))
    shown = [(name, about_ns(total)) for total, _, name in read_cells(browser, FRAME_ROWS)]

    assert sorted(expected) == sorted(shown, key=lambda row: (row[0], row[1].expected))
    assert {name: about_ns(total) for _, name, total in read_cells(browser, THREAD_ROWS)} == {
        f"{t['name']} (pid {t['pid']}, tid {t['tid']})": sum(t["states"].values()) for t in threads
    }
    return Counter(name for name, _ in shown)


def test_speedscope_shows_a_chrome_trace(browser, tmp_path):
    capture, view = server_trace().save(tmp_path / "a.pvp"), ["--thread", "MainThread"]
    report = capture.view(*view)
    expected = {
        f"{row['short_file']}:{row['name']}:{row['line']}": row["total"]
        for row in report["functions"]
        if row["short_file"]
    }
    state_cnt = sum(ns > 0 for state, ns in report["states"].items() if state != "cpu")
    open_in_speedscope(
        browser, tmp_path, capture, view, len(report["functions"]) + state_cnt, "chrome"
    )
    shown = {name: about_ns(total) for total, _, name in read_cells(browser, FRAME_ROWS)}

    assert expected and expected == {name: shown[name] for name in expected}


def test_speedscope_shows_a_sampled_capture(browser, tmp_path):
    capture = Capture(FIXTURES / "sampled-v1.pvp")
    names = assert_speedscope_shows_the_report(browser, tmp_path, capture)

    assert names["<module>"] > 1


def test_speedscope_shows_a_timeline_with_hostile_names(browser, tmp_path):
    trace = server_trace()
    for n, name in enumerate(SPELLINGS, 1):
        trace.threads[0].run(Function(name, name, n), n * US)
    capture = trace.save(tmp_path / "a.pvp")
    names = assert_speedscope_shows_the_report(browser, tmp_path, capture)

    assert '"type":"evented"' in run_export(capture, "speedscope").stdout
    assert names.keys() >= set(map(in_json, SPELLINGS))
