"""The panels of endpoints, requests, waits and memory, on a real server's recording."""

import math
import re

import pytest

from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, SANITIZED
from harness.groups import FIRST_BROWSER
from harness.processes import record_one_round, workload
from harness.viewer import Viewer, data_of, export_page
from harness.viewer_figures import assert_same_as_report, by_name, name_of
from harness.web import RECENT, SITES, site_env

pytestmark = [pytest.mark.untimed, pytest.mark.usefixtures("bpf"), FIRST_BROWSER]
CART = "GET /cart/<int:number>"


@pytest.fixture(scope="module")
def site(bpf, tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "a.pvp"
    options = "--timeline", "--requests", "--memory", "-F", 499, "-o", path
    run_pitviper(
        "record", *options, "--", RECENT.path, SITES / "cart_site.py", env=site_env(RECENT)
    )
    return Capture(path)


@pytest.fixture(scope="module")
def page(site):
    return export_page(site.paths[0].parent, site, "--source", program=SANITIZED)


def test_endpoints_rank_and_filter_as_in_the_report(browser, site, page):
    viewer = Viewer(browser, page)
    groups = site.view("--by", "endpoint")["groups"]
    ranking = viewer.ranking("endpoint")
    assert dict(ranking) == {group["value"]: group["total"] for group in groups if group["value"]}

    rank = [name for name, _ in ranking].index(CART)
    browser.click(f"#endpoint-list > :nth-child({rank + 1}) button")
    assert_same_as_report(viewer, site.view("--where", f"endpoint={CART}"))
    assert viewer.text(".chip") == CART


def test_requests_have_their_percentiles_and_the_slowest_its_place(browser, site, page):
    viewer = Viewer(browser, page)
    groups = site.view("--by", "endpoint")["groups"]
    (slowest,) = site.view("--slowest", 1)["slowest"]
    keys = ["count", "p50", "p90", "p99", "max"]
    shown = {
        name: [cells[key][0] for key in keys] for (name, _), cells in viewer.read()["requests"]
    }

    assert shown == {row["value"]: [row[key] for key in keys] for row in groups if row["count"]}
    assert shown[CART][0] == 20
    assert browser.find("#summary [data-column=p99] data").get_property("value") in {
        str(figures[3]) for figures in shown.values()
    }

    browser.click("#slowest button")
    assert viewer.text("#slowest summary bdi").startswith(slowest["endpoint"])
    assert viewer.text("#chart-label bdi") == slowest["thread"]
    assert f"range={slowest['offset']}," in browser.driver.current_url


def test_waits_have_their_peers_and_holders(browser, site, page):
    viewer = Viewer(browser, page)
    shown = [row for row in viewer.read_with_every_function()["waits"] if row[1]["time"]]
    columns = {"peer": [], "state": []}
    waits = site.view("--waits")["waits"]

    assert by_name(shown) == by_name(
        (name_of(row), columns | {key: [row[key] or 0] for key in ("time", "count", "longest")})
        for row in waits
    )
    assert {row["on"] for row in waits if row["on"]} == set(browser.texts(".peer")) - {""}

    viewer = Viewer(browser, page, "states=lock_wait&search=cart_site.py:cart")
    assert "held by cart cart_site.py" in " ".join(viewer.text("#wait-rows").split())


def test_the_holders_of_waits_across_windows_have_the_reports_shares(browser, tmp_path):
    with workload(DEBIAN, "wait_causes", "across_a_cut", "[]") as target:
        capture, _ = record_one_round(tmp_path, target)
    (row,) = (
        row
        for row in capture.view("--waits")["waits"]
        if row["name"] == "want" and row["state"] == "lock_wait"
    )
    viewer = Viewer(browser, export_page(tmp_path, capture), "states=lock_wait")
    shown = re.findall(r"([\d.]+)% held by\s+(hold_\w+)", viewer.text("#wait-rows"))

    assert {name: float(percent) for percent, name in shown} == pytest.approx(
        {part["name"]: 100 * part["time"] / row["time"] for part in row["holders"]}, abs=0.51
    )


@pytest.mark.parametrize("measure", ["live", "peak", "allocated"])
def test_each_measure_of_bytes_has_the_figures_of_its_report(browser, site, page, measure):
    report = site.view("--memory", measure)
    expected = by_name(
        (name_of(row), {"self": [row["self"]], "total": [row["total"]]})
        for row in report["functions"]
    )
    alone = export_page(page.parent, site, "--memory", measure)

    for path, fragment in [(page, f"clock={measure}"), (alone, "")]:
        viewer = Viewer(browser, path, fragment)
        shown = viewer.read_with_every_function()
        assert shown["cursor"] == ["all", report["total"]]
        assert by_name(shown["functions"]) == expected
        assert "MiB" in viewer.text("#total")
        assert viewer.text("#states") == viewer.text("#timeline") == ""


def test_memory_is_drawn_over_time_and_is_beside_its_line(browser, site, page):
    viewer = Viewer(browser, page)
    (process,) = site.report["processes"]
    line = browser.run("""
        const rows = [...document.querySelectorAll("#source-rows tr")];
        const row = rows.find((other) => other.textContent.includes("kept.append"));
        return +row.querySelector("[data-column=live] data").value;
    """)
    (cart,) = (row for row in site.view("--memory", "live")["functions"] if row["name"] == "cart")
    channels = browser.run("""
        const canvas = document.getElementById("memory-canvas");
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        return [...copy.getImageData(canvas.width / 2, 20, 1, 130).data];
    """)
    column = [channels[at : at + 4] for at in range(0, len(channels), 4)]
    colour = viewer.colour("trend-1")
    # A sloping line may cover no pixel wholly, but it covers three quarters of one.
    distance = min(math.dist(pixel, colour) for pixel in column)

    assert f"pid {process['pid']}: " in viewer.text("#memory-legend")
    assert distance < 64
    assert 30 << 20 < line <= cart["total"]


def test_what_a_filter_left_out_is_not_in_the_page_as_bytes_or_labels(site, page):
    filtered = export_page(page.parent, site, "--where", "endpoint=GET /search")

    assert [text in data_of(filtered) for text in ("/cart/", '"query"')] == [False, False]
    assert all(text in data_of(page) for text in ("/cart/", '"query"'))
