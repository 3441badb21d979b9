"""Time by endpoint, on real frameworks. Each route's work has a frame that only it runs."""

import json

import pytest

from harness.capture import run_pitviper, seconds
from harness.environment import CONDA_314, DEBIAN, EVERY, Python, on
from harness.frameworks import program
from harness.processes import Recording, record_command, record_workload
from harness.routes import (
    AIOHTTP,
    DJANGO,
    DJANGO_ASYNC,
    DJANGO_MIDDLEWARE,
    DJANGO_STREAM,
    FASTAPI,
    FLASK,
    STARLETTE,
)
from harness.timing import about
from harness.web import (
    GUNICORN,
    OLDER,
    RECENT,
    SITES,
    UVICORN,
    call,
    check_labels,
    endpoint_times,
    job_times,
    load,
    record_site,
    requests_for,
    runserver,
    serving,
    site_env,
)

pytestmark = pytest.mark.usefixtures("bpf")
both_releases = on([OLDER, RECENT])


def record_django(folder, python, *server, routes=DJANGO | DJANGO_MIDDLEWARE, **env):
    routes = routes | DJANGO_STREAM
    capture = record_site(folder, [python.path, *server], site_env(python, **env), routes)
    check_labels(capture, routes)
    return capture


@pytest.mark.untimed
@on(EVERY)
def test_django_under_threads(python, tmp_path):
    routes = DJANGO | DJANGO_MIDDLEWARE | DJANGO_ASYNC
    server = (*GUNICORN, "--threads", 3, "django_site:wsgi")
    capture = record_django(tmp_path, python, *server, routes=routes)
    assert b"secret-77" not in run_pitviper("report", *capture.paths, "--json", text=False).stdout


@pytest.mark.untimed
@both_releases
@pytest.mark.parametrize("worker", ["sync", "gevent"])
def test_django_under_other_workers(python, worker, tmp_path):
    record_django(tmp_path, python, *GUNICORN, "-k", worker, "django_site:wsgi")


@pytest.mark.untimed
@both_releases
def test_django_under_runserver(python, tmp_path):
    routes = DJANGO | DJANGO_STREAM
    with (
        runserver(python) as server,
        Recording(tmp_path / "site.pvp", "-F", 999, "-p", server.pid) as recording,
    ):
        load(server.port, routes)
        check_labels(recording.stop(), routes)


@pytest.mark.untimed
def test_the_sending_of_a_whole_body_is_outside_its_request(tmp_path):
    """A middleware's timer ends before it too, and on a busy host it can take as long as a view."""
    capture = record_django(tmp_path, RECENT, *GUNICORN, "--threads", 3, "django_site:wsgi")
    senders = {
        name
        for name in [*DJANGO, ""]
        for function in capture.view("--where", f"endpoint={name}")["functions"]
        if function["name"] == "Response.write"
    }

    assert senders == {""}


@pytest.mark.untimed
def test_django_under_uwsgi(tmp_path):
    command = [program("uwsgi"), "--http-socket", "fd://{fd}", "--master", "--threads", 3]
    command += ["--disable-logging", "--module", "django_site:wsgi"]
    check_labels(record_site(tmp_path, command, {"PYTHONPATH": str(SITES)}, DJANGO), DJANGO)


@pytest.mark.untimed
@both_releases
@pytest.mark.parametrize("has_middleware", [False, True])
def test_django_under_uvicorn(python, has_middleware, tmp_path):
    routes = DJANGO | DJANGO_ASYNC | (DJANGO_MIDDLEWARE if has_middleware else {})
    switch = "" if has_middleware else "1"
    record_django(
        tmp_path, python, *UVICORN, "django_site:asgi", routes=routes, NO_MIDDLEWARE=switch
    )


@pytest.mark.untimed
@both_releases
def test_flask(python, tmp_path):
    command = [python.path, *GUNICORN, "--threads", 3, "flask_site:app"]
    check_labels(record_site(tmp_path, command, site_env(python), FLASK), FLASK)


@pytest.mark.untimed
@on(EVERY)
def test_starlette_with_middleware_mounts_threads_and_child_tasks(python, tmp_path):
    loop = "uvloop" if python in (DEBIAN, CONDA_314) else "asyncio"
    command = [python.path, *UVICORN, "--loop", loop, "starlette_site:app"]
    check_labels(record_site(tmp_path, command, site_env(python), STARLETTE), STARLETTE)


@pytest.mark.untimed
@both_releases
def test_fastapi(python, tmp_path):
    command = [python.path, *UVICORN, "fastapi_site:app"]
    check_labels(record_site(tmp_path, command, site_env(python), FASTAPI), FASTAPI)


@pytest.mark.untimed
@both_releases
def test_aiohttp(python, tmp_path):
    command = [python.path, "aiohttp_site.py", "{fd}"]
    check_labels(record_site(tmp_path, command, site_env(python), AIOHTTP), AIOHTTP)


def record_program(folder, python, *arguments):
    command = [python.path, *arguments]
    return record_command(folder, command, "-F", 999, env=site_env(python), cwd=SITES)[0]


@pytest.mark.untimed
@both_releases
def test_celery(python, tmp_path):
    capture = record_program(tmp_path, python, "celery_site.py")
    check_labels(capture, ["shop.plain", "shop.retried", "shop.other"])


@pytest.mark.untimed
@both_releases
def test_grpc(python, tmp_path):
    capture = record_program(tmp_path, python, "grpc_site.py")
    check_labels(capture, ["Shop.Buy", "Shop.Sell", "Shop.Watch"])


@pytest.mark.untimed
@both_releases
def test_pytest(python, tmp_path):
    options = ["-p", "no:cacheprovider", "-c", "/dev/null", "--rootdir", ".", "--noconftest"]
    capture = record_program(tmp_path, python, "-m", "pytest", *options, "pytest_site.py")
    names = ["test_shared[0]", "test_shared[1]", "TestShop::test_fixture"]
    check_labels(capture, [f"pytest_site.py::{name}" for name in names])
    assert job_times(capture, None).keys() == {3}


@pytest.mark.accuracy
def test_shares_agree_with_the_servers_own_timers(tmp_path):
    command = [RECENT.path, *GUNICORN, "--threads", 3, "django_site:wsgi"]
    with serving(command, site_env(RECENT)) as server:
        before = json.loads(call(server.port, [*requests_for(DJANGO), "GET /durations"])[-1])
        with Recording(tmp_path / "site.pvp", "-F", 499, "-p", server.pid) as recording:
            load(server.port, DJANGO, round_count=12)
            found = endpoint_times(recording.stop())
        after = json.loads(call(server.port, ["GET /durations"])[0])
    truth = {name: sum(after[str(job)]) - sum(before[str(job)]) for job, name in enumerate(DJANGO)}
    in_requests_s = sum(found[name] for name in DJANGO)

    assert in_requests_s == about(sum(truth.values()), rel=0.05)
    for name, time_s in truth.items():
        assert found[name] / in_requests_s == about(time_s / sum(truth.values()), abs=0.02)


@both_releases
@pytest.mark.parametrize("site", ["starlette_site:app", "django_site:asgi"])
def test_a_request_awaits_once_under_its_endpoint_and_at_its_own_line(python, site, tmp_path):
    routes = {"GET /async": "GET /async"}
    if "starlette" in site:
        routes = {"GET /shops/{shop}/books/{pk}": "GET /shops/north/books/7"}
    command = [python.path, *UVICORN, site]
    # A draw stands for about a whole request, so it takes many for a fifth to be a safe margin.
    amounts = {"round_count": 200, "client_count": 1}
    capture = record_site(tmp_path, command, site_env(python), routes, "--tasks", **amounts)
    (endpoint,) = routes
    view = ("--clock", "task", "--state", "awaiting", "--where", f"endpoint={endpoint}")
    report = capture.view(*view, "--waits")

    # One client has one request at a time, and each sleeps for 30 ms.
    assert report["total"] / 1e9 <= 1.15 * report["duration"] / 1e9
    assert report["total"] / 1e9 == about(200 * 0.034, rel=0.2)
    if "starlette" in site:
        assert report["waits"][0]["name"] == "async_job_0"


@pytest.mark.untimed
@both_releases
def test_anyio_and_as_completed_put_work_under_the_task_that_awaits_it(python, tmp_path):
    routes = {name: STARLETTE[name] for name in ("GET /thread", "GET /children")}
    command = [python.path, *UVICORN, "starlette_site:app"]
    capture = record_site(tmp_path, command, site_env(python), routes, "--tasks")
    stacks = [stack for stack in capture.stacks("--tasks", "--clock", "cpu") if stack.has("spin")]

    check_labels(capture, routes, "--tasks")
    # A group's child is under its owner's name, since the owner may have moved on.
    for job, above in [("job_0", "run_in_threadpool"), ("async_job_1", "<task>:")]:
        own = [stack for stack in stacks if stack.has(job)]
        linked = [stack for stack in own if "run_asgi" in stack.frames[0]]
        assert seconds(linked) >= 0.9 * seconds(own) > 0
        assert all(above in ";".join(stack.frames[1:]) for stack in linked)


@pytest.mark.untimed
def test_an_endpoint_that_cannot_be_read_whole_is_not_taken_for_another(tmp_path):
    capture, _ = record_workload(tmp_path, Python("3.13"), "unreadable_route")
    unreadable = {"with_unreadable_route", "with_unreadable_method"}

    def views(*options):
        stacks = capture.stacks(*options)
        names = {"without_route", "with_route", *unreadable}
        return {name for name in names if any(stack.has(name) for stack in stacks)}

    groups = capture.view("--by", "endpoint")["groups"]

    assert {group["value"] for group in groups} == {None, "<unrouted>", "GET /books"}
    assert views("--where", "endpoint=<unrouted>") == {"without_route"}
    assert views("--where", "endpoint=GET /books") == {"with_route"}
    assert views() >= unreadable
