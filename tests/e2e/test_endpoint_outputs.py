"""One recording's endpoints, through each filter and output."""

import re

import pytest
from pytest import approx

from harness import go_pprof
from harness.agent import ANY_PORT, Agent
from harness.capture import Capture, run_pitviper, run_sanitized, seconds
from harness.environment import DEBIAN
from harness.processes import record_command, workload
from harness.pushing import push
from harness.pyroscope import Pyroscope
from harness.web import (
    GUNICORN,
    RECENT,
    SITES,
    endpoint_times,
    load,
    record_site,
    serving,
    site_env,
)

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed, pytest.mark.xdist_group("site")]

BOOKS = "GET /books/<int:pk>"
ROUTES = {"GET /": "GET /", "POST /books/<int:pk>": "POST /books/8", BOOKS: "GET /books/7"}
SERVER = (*GUNICORN, "--threads", 3, "django_site:wsgi")


@pytest.fixture(scope="module")
def site(bpf, tmp_path_factory):
    folder, command = tmp_path_factory.mktemp("site"), [RECENT.path, *SERVER]
    return record_site(folder, command, site_env(RECENT), ROUTES, "--timeline", round_count=5)


def test_groups_add_up_and_each_equals_its_filter(site):
    report = site.view("--by", "endpoint")

    assert [group["value"] for group in report["groups"]][-1] is None
    assert sum(group["total"] for group in report["groups"]) == report["total"]
    for group in report["groups"]:
        chosen = site.view("--where", f"endpoint={group['value'] or ''}")
        assert (chosen["total"], chosen["states"]) == (group["total"], group["states"])


def test_filters_may_be_repeated_and_combined(site):
    times = endpoint_times(site)
    options = ["--where", f"endpoint={BOOKS}", "--where", "endpoint=GET /"]

    assert seconds(site.stacks(*options, "--where", "python=3.13")) == approx(
        times[BOOKS] + times["GET /"], abs=0.001
    )


def test_a_whole_range_and_a_copy_have_the_same_endpoints(site, tmp_path):
    run_pitviper("export", *site.paths, "-f", "capture", "-o", tmp_path / "copy.pvp")
    copy = Capture(tmp_path / "copy.pvp")

    assert endpoint_times(copy) == endpoint_times(site)
    assert copy.view("--waits")["waits"] == site.view("--waits")["waits"]
    assert endpoint_times(site, "--from", "0s") == approx(endpoint_times(site), abs=0.001)


def test_the_first_screen_leads_with_endpoints(site):
    lines = run_sanitized("report", *site.paths).stdout.splitlines()[:25]
    titles = [i for i, line in enumerate(lines) if line.endswith("mostly")]

    assert ["endpoint" in lines[i] for i in titles] == [True, False]
    assert {re.split("  +", line.strip())[2] for line in lines[titles[0] + 1 :][:3]} == set(ROUTES)


def test_a_wrong_endpoint_is_answered_with_those_that_there_are(site, tmp_path):
    wrong = run_sanitized("report", *site.paths, "--where", "endpoint=/books/7", status=1)
    options = ["-f", "capture", "-o", tmp_path / "a.pvp", "--where", "endpoint=GET /"]

    assert f"'{BOOKS}'" in wrong.stderr
    assert "can't take --where" in run_pitviper("export", *site.paths, *options, status=1).stderr


def test_a_program_with_no_framework_has_one_row(tmp_path):
    plain, _ = record_command(tmp_path, [DEBIAN.path, "-c", "pass"])

    assert endpoint_times(plain).keys() == {None}


def test_a_process_label_of_that_name_still_works(tmp_path):
    options = ["--dir", tmp_path, "--label", "endpoint=blue"]
    with workload(DEBIAN, "rounds") as target, Agent("-p", target.pid, *options) as agent:
        agent.stop()

    assert endpoint_times(Capture(tmp_path), "--where", "endpoint=blue").keys() == {"blue"}


def test_pprof_and_the_push_have_the_label(site, tmp_path):
    wanted_ns = approx(endpoint_times(site)[BOOKS] * 1e9)
    run_pitviper("export", *site.paths, "-f", "pprof", "-o", tmp_path / "a.pb.gz")
    with Pyroscope() as server:
        push(server.start().url, site)
        (pushed,) = server.save(tmp_path, "wall")

    for path in (tmp_path / "a.pb.gz", pushed):
        assert go_pprof.total(path, f"-tagfocus=endpoint=^{BOOKS}$") == wanted_ns


def test_the_agent_has_a_metric_and_top_a_table():
    with serving([RECENT.path, *SERVER], site_env(RECENT)) as server:
        load(server.port, ROUTES, round_count=1)
        with Agent("-p", server.pid, "--listen", ANY_PORT, "--interval", "200ms") as agent:
            load(server.port, ROUTES)
            metrics = agent.await_growth("intervals_total", by=2)
            agent.stop()
    metrics.check_with_promtool()
    command = [RECENT.path, "celery_site.py"]
    screens = run_pitviper("top", "--", *command, env=site_env(RECENT), cwd=SITES).stdout

    assert metrics.sum("endpoint_seconds_total", endpoint=BOOKS, state="sleep") > 0
    assert re.search(r"endpoint +mostly\n.* shop\.", screens)
