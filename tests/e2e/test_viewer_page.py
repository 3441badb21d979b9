"""The viewer's page as a file: what it holds, what it owns up to, and what can't break it."""

import base64
import gzip
import re
import select
import socket

import pytest

from harness.capture import Capture
from harness.environment import FIXTURES, SANITIZED
from harness.exports import run_export
from harness.groups import FIRST_BROWSER
from harness.trace_examples import US, server_trace
from harness.viewer import Viewer, export_page
from harness.viewer_examples import SPELLINGS, TraceWithExtras, markup_trace, shop_trace

pytestmark = FIRST_BROWSER

SAMPLED = Capture(FIXTURES / "sampled-v1.pvp")
DATA = re.compile(r'id="data">([^<]*)<')


@pytest.fixture(scope="module")
def markup_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("markup")
    capture = markup_trace().save(folder / "a.pvp", lost=["<b>cause"])
    options = ["--exclude", "</script>\x1b\n"]
    return export_page(folder, capture, *options, program=SANITIZED)


def test_hostile_names_stay_text(browser, markup_page):
    viewer = Viewer(browser, markup_page)
    browser.click("#threads .more")
    browser.click("#notices summary")
    spelled = list(SPELLINGS.values())
    shown = viewer.read()

    assert {tuple(name): cells["total"] for name, cells in shown["functions"]} == {
        (name or '""', name and f"{name}:{n}"): [n * US] for n, name in enumerate(spelled, 1)
    }
    assert {name for name, _, _ in shown["threads"]} >= {name for name in spelled if name}
    assert browser.texts("#notices dd")[2:] == spelled
    assert browser.texts("#notices code") == [r"--exclude </script>\x1b\x0a", "<b>cause"]
    assert len(viewer.read_details_of_every_function()) == len(spelled)
    assert viewer.hover_frame(1, 0.01).startswith(spelled[-1])
    assert browser.run("return document.querySelectorAll('script, img, b').length") == 2
    assert browser.driver.title == "python app.py · pitviper"


def test_the_policy_stops_other_scripts_and_the_network(browser, markup_page, tmp_path):
    tampered = tmp_path / "tampered.html"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.png"
        added = f"<script>document.body.id = 'run'</script><img src='{url}'></body>"
        tampered.write_text(markup_page.read_text().replace("</body>", added))
        Viewer(browser, tampered)
        connections, _, _ = select.select([server], [], [], 0)
    errors = browser.take_errors()

    assert (browser.run("return document.body.id"), connections) == ("", [])
    assert all("Content Security Policy" in error for error in errors)
    assert any(url in error for error in errors)
    assert set(browser.take_requests()) <= {url}


def test_a_damaged_page_says_so(browser, markup_page, tmp_path):
    damaged = tmp_path / "damaged.html"
    damaged.write_text(DATA.sub(lambda data: f"{data[0][:-41]}<", markup_page.read_text()))
    browser.open(damaged.as_uri())
    browser.wait_until("document.documentElement.dataset.status")

    assert "Export it again" in browser.find("body").text
    assert len(browser.take_errors()) == 1


def test_what_the_options_leave_out_is_not_in_the_file(tmp_path):
    capture = server_trace().save(tmp_path / "a.pvp")

    def names_in(*view):
        page = run_export(capture, "html", *view).stdout
        data = gzip.decompress(base64.b64decode(DATA.search(page)[1], validate=True)).decode()
        return {name for name in ("serve", "query", "accept", "worker") if f'"{name}"' in data}

    assert names_in() == {"serve", "query", "accept", "worker"}
    assert names_in("--pid", 8) == {"accept"}
    assert names_in("--root", "query") == {"query", "worker"}


def test_a_view_with_nothing_in_it_is_an_error():
    result = run_export(SAMPLED, "html", "--thread", "wörker", "--state", "idle", status=1)

    assert "nothing to export" in result.stderr


def test_a_whole_capture_has_no_caveat(browser, tmp_path):
    viewer = Viewer(browser, export_page(tmp_path, SAMPLED))

    assert f"{SAMPLED.report['cpu_samples']} CPU samples at" in viewer.text("#recording")
    assert viewer.text("#notices") == viewer.text("#timeline") == ""
    assert browser.texts(".tag") == browser.texts("#gc .remark") == []


def test_estimates_losses_and_a_short_timeline_are_labelled(browser, tmp_path):
    estimated = ["cpu", "gc", "functions", "calls"]
    capture = server_trace().save(tmp_path / "a.pvp", estimated=estimated, lost=["timeline_full"])
    viewer = Viewer(browser, export_page(tmp_path, capture))

    assert browser.texts(".label:has(.tag)") == ["CPUestimated", "GCestimated"]
    assert browser.texts("#functions .tag") == ["times estimated", "calls not exact"]
    assert viewer.text("#gc .tag") == viewer.text("#flame .tag") == "estimated"
    assert "timeline_full: the timeline ends early" in viewer.text("#notices")
    assert "The timeline was cut short" in viewer.text("#timeline")


def test_a_timeline_of_only_some_captures_says_so(browser, tmp_path):
    with_timeline = shop_trace().save(tmp_path / "a.pvp")
    without = shop_trace().save(tmp_path / "b.pvp", timeline=False)
    both = Capture(*with_timeline.paths, *without.paths)

    assert "only 50.0% of" in Viewer(browser, export_page(tmp_path, both)).text("#timeline")


def test_missing_pause_counts_are_explained(browser, tmp_path):
    trace = TraceWithExtras(gc_sources={7: "GC_PROBES", 8: "GC_MEMORY"})
    for pid in (7, 8):
        thread = trace.thread(tid=pid, pid=pid)
        with thread.call("main"), thread.collection():
            thread.spend(US)
    capture = trace.save(tmp_path / "a.pvp")
    page = export_page(tmp_path, capture)

    assert "only where probes were attached" in Viewer(browser, page).text("#gc")
    assert "probes were not attached" in Viewer(browser, page, "threads=1").text("#gc")
    assert "not kept by time" in Viewer(browser, page, "range=0,500").text("#gc")
    cut = Viewer(browser, export_page(tmp_path, capture, "--root", "main"))
    assert "not kept by stack" in cut.text("#gc")
    assert "--root main" in cut.text("#notices")


@pytest.mark.parametrize("width", [360, 800])
def test_a_narrow_window_needs_no_scrolling_sideways(browser, markup_page, width):
    browser.resize(width, 700)
    Viewer(browser, markup_page, "func=9&threads=9&range=0,9000&search=script")
    page_px, window_px = browser.run(
        "return [document.documentElement.scrollWidth, document.documentElement.clientWidth]"
    )

    assert page_px <= window_px
    assert browser.find("#flame-canvas").size["width"] > 0.75 * width
