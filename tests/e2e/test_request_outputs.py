"""One recording's requests, through each filter and output."""

import re
import time

import pytest

from harness.agent import ANY_PORT, Agent
from harness.capture import Capture, run_pitviper, run_sanitized
from harness.environment import FIXTURES
from harness.marked_servers import enterable_env, marked_server, request_counts, request_groups
from harness.processes import until
from harness.web import GUNICORN, RECENT, SITES, call, serving, site_env

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed, pytest.mark.xdist_group("tail")]
SERVER = [RECENT.path, *GUNICORN, "tail_site:wsgi"]
COUNTS = {"GET /nap": 31, "GET /compute": 1, "<unrouted>": 1}


def send_requests(port):
    """The last nap is 300 ms longer than any other took, however busy the machine is."""
    call(port, ["GET /missing", "GET /compute?ms=100"])
    longest_s = 0
    for _ in range(30):
        start = time.monotonic()
        call(port, ["GET /nap?ms=2"])
        longest_s = max(longest_s, time.monotonic() - start)
    call(port, [f"GET /nap?ms={300 + longest_s * 1000:.0f}"])


@pytest.fixture(scope="module")
def site(bpf, tmp_path_factory):
    with marked_server(
        tmp_path_factory.mktemp("tail"), SERVER, site_env(RECENT), "--timeline"
    ) as server:
        send_requests(server.port)
    return server.capture


def test_the_first_screen_has_the_table_within_its_lines(site):
    lines = run_sanitized("report", *site.paths).stdout.splitlines()[:25]

    assert re.search(
        r"requests +p50 +p90 +p99 +max +endpoint\n(.*\n)* +31 .* GET /nap\n", "\n".join(lines)
    )
    assert [line for line in lines if re.search("endpoint +mostly", line)]


def test_filters_choose_counts_and_slow_requests_alike(site):
    only = ["--where", "endpoint=GET /compute"]
    (request,) = site.view("--slowest", 5, *only)["slowest"]

    assert request_counts(site) == request_counts(site, "--pid", request["pid"]) == COUNTS
    assert request_counts(site, *only) == {"GET /compute": 1}
    assert request["duration"] == request_groups(site)["GET /compute"]["max"]
    master = min(
        process["pid"] for process in site.report["processes"] if process["pid"] != request["pid"]
    )
    assert site.view("--slowest", 5, "--pid", master)["slowest"] == []


def test_the_slowest_come_first_with_their_own_lines(site):
    durations = [request["duration"] for request in site.view("--slowest", 20)["slowest"]]
    text = run_sanitized(
        "report", *site.paths, "--slowest", 1, "--where", "endpoint=GET /nap"
    ).stdout

    assert len(durations) == 20 and durations == sorted(durations, reverse=True)
    assert re.search(r"GET /nap took .*\n(  .*\n)+ +tail_site.py:nap:\d+\n", text)
    assert "django/" not in text


def test_a_copy_has_the_same_requests_and_a_cut_range_has_none(site, tmp_path):
    run_sanitized("export", *site.paths, "-f", "capture", "-o", tmp_path / "copy.pvp")
    copy = Capture(tmp_path / "copy.pvp")
    cut = run_pitviper("report", *site.paths, "--from", "0.1s", "--slowest", 1, status=1)

    assert request_groups(copy) == request_groups(site)
    assert copy.view("--slowest", 20)["slowest"] == site.view("--slowest", 20)["slowest"]
    assert "Leave out --from and --to" in cut.stderr


def test_a_capture_without_requests_says_how_to_get_them():
    result = run_pitviper("report", FIXTURES / "sampled-v1.pvp", "--slowest", 1, status=1)

    assert "'pitviper record --requests'" in result.stderr


def test_the_agents_captures_and_histogram_have_every_request_once(tmp_path):
    options = ["--requests", "--dir", tmp_path, "--listen", ANY_PORT, "--interval", "200ms"]
    with serving(SERVER, enterable_env(RECENT)) as server:
        call(server.port, ["GET /changes"])
        with Agent("-p", server.pid, *options) as agent:
            until(lambda: call(server.port, ["GET /changes"]) == [b"wrapped"])
            send_requests(server.port)
            metrics = agent.await_growth("intervals_total", by=2)
            agent.stop()
    metrics.check_with_promtool()
    naps = {"endpoint": "GET /nap"}

    assert request_counts(Capture(tmp_path)).items() >= COUNTS.items()
    assert metrics.sum("request_duration_seconds_count", **naps) == 31
    assert metrics.sum("request_duration_seconds_bucket", le="+Inf", **naps) == 31
    assert 0 < metrics.sum("request_duration_seconds_bucket", le="0.25", **naps) <= 30
    assert metrics.sum("request_duration_seconds_sum", **naps) >= 0.36


def test_top_has_the_table():
    command = [RECENT.path, "celery_site.py"]
    screens = run_pitviper(
        "top", "--requests", "--", *command, env=site_env(RECENT), cwd=SITES
    ).stdout

    assert re.search(r"requests +p50 .*\n +\d+ .* shop\.", screens)
