"""--requests on real frameworks: each request counts once, under the name that its samples have."""

import json
import math

import pytest

from harness.environment import EVERY, on
from harness.frameworks import program
from harness.marked_servers import marked_server, request_counts, request_groups
from harness.processes import record_command
from harness.routes import (
    AIOHTTP,
    DJANGO,
    DJANGO_ASYNC,
    DJANGO_MIDDLEWARE,
    FASTAPI,
    FLASK,
    STARLETTE,
)
from harness.timing import about
from harness.web import GUNICORN, OLDER, RECENT, SITES, UVICORN, call, check_labels, load, site_env

pytestmark = pytest.mark.usefixtures("bpf")
both_releases = on([OLDER, RECENT])
ALL_OF_DJANGO = DJANGO | DJANGO_MIDDLEWARE | DJANGO_ASYNC


def check_site(folder, command, env, routes):
    with marked_server(folder, command, env, "-F", 999) as server:
        load(server.port, routes, round_count=2, client_count=3)
    report = server.capture.report

    assert request_counts(server.capture) == dict.fromkeys(routes, 6)
    assert "requests" not in report["estimated"]
    assert not [row for row in report["functions"] if "request-marks" in (row["file"] or "")]
    check_labels(server.capture, routes)


@pytest.mark.untimed
@on(EVERY)
def test_django_under_threads(python, tmp_path):
    command = [python.path, *GUNICORN, "--threads", 3, "django_site:wsgi"]
    check_site(tmp_path, command, site_env(python), ALL_OF_DJANGO)


@pytest.mark.untimed
@both_releases
@pytest.mark.parametrize(
    "options",
    [("-k", "gevent"), ("--preload", "--workers", 2, "--max-requests", 20)],
    ids=["gevent", "replaced"],
)
def test_django_under_other_workers(python, options, tmp_path):
    command = [python.path, *GUNICORN, *options, "django_site:wsgi"]
    check_site(tmp_path, command, site_env(python), DJANGO | DJANGO_MIDDLEWARE)


@pytest.mark.untimed
def test_django_under_uwsgi(tmp_path):
    command = [program("uwsgi"), "--http-socket", "fd://{fd}", "--master", "--threads", 3]
    command += ["--die-on-term", "--disable-logging", "--module", "django_site:wsgi"]
    check_site(tmp_path, command, {"PYTHONPATH": str(SITES)}, DJANGO)


@pytest.mark.untimed
@both_releases
@pytest.mark.parametrize(
    ("server", "routes"),
    [
        pytest.param((*UVICORN, "django_site:asgi"), ALL_OF_DJANGO, id="django"),
        pytest.param((*GUNICORN, "--threads", 3, "flask_site:app"), FLASK, id="flask"),
        pytest.param((*UVICORN, "starlette_site:app"), STARLETTE, id="starlette"),
        pytest.param((*UVICORN, "fastapi_site:app"), FASTAPI, id="fastapi"),
        pytest.param(("aiohttp_site.py", "{fd}"), AIOHTTP, id="aiohttp"),
    ],
)
@pytest.mark.every_python
def test_other_sites(python, server, routes, tmp_path):
    check_site(tmp_path, [python.path, *server], site_env(python), routes)


PYTEST = ["-m", "pytest", "-p", "no:cacheprovider", "-c", "/dev/null", "--rootdir", "."]
TESTS = ["test_shared[0]", "test_shared[1]", "TestShop::test_fixture"]


@pytest.mark.untimed
@both_releases
@pytest.mark.parametrize(
    ("arguments", "names", "count"),
    [
        (["celery_site.py"], ["shop.plain", "shop.retried", "shop.other"], 5),
        (["grpc_site.py"], ["Shop.Buy", "Shop.Sell", "Shop.Watch"], 5),
        ([*PYTEST, "--noconftest", "pytest_site.py"], [f"pytest_site.py::{t}" for t in TESTS], 1),
        (
            [*PYTEST, "--noconftest", "pytest_clients.py"],
            ["pytest_clients.py::test_flask", "pytest_clients.py::test_starlette"],
            1,
        ),
    ],
    ids=["celery", "grpc", "pytest", "clients"],
)
def test_tasks_calls_and_tests(python, arguments, names, count, tmp_path):
    command = [python.path, *arguments]
    capture, _ = record_command(tmp_path, command, "--requests", env=site_env(python), cwd=SITES)

    assert request_counts(capture) == dict.fromkeys(names, count)


@pytest.mark.accuracy
def test_percentiles_agree_with_the_servers_own_timers(tmp_path):
    command = [RECENT.path, *GUNICORN, "--threads", 3, "django_site:wsgi"]
    with marked_server(tmp_path, command, site_env(RECENT)) as server:
        # Django imports the routes in its first request, outside the middleware.
        call(server.port, ["GET /durations"])
        load(server.port, DJANGO, round_count=12)
        truth = json.loads(call(server.port, ["GET /durations"])[0])
    groups = request_groups(server.capture)

    for job, name in enumerate(DJANGO):
        durations_s = sorted(truth[str(job)])
        assert groups[name]["count"] == len(durations_s)
        for key, share in {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}.items():
            true_s = durations_s[math.ceil(share * len(durations_s)) - 1]
            assert groups[name][key] / 1e9 == about(true_s, rel=0.05), (name, key)
