"""A server with no request in hand has no busy waits, and never fires the wait rule."""

import pytest

from harness.capture import run_pitviper, seconds
from harness.processes import Recording
from harness.web import GUNICORN, RECENT, UVICORN, call, runserver, serving, site_env

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

IN_THREAD = "GET /v1/orders/a/thread?job=0"
SERVERS = {
    "supervisor": ([*UVICORN, "--workers", 2, "fastapi_site:app"], IN_THREAD, {}),
    "reloader": ([*UVICORN, "--reload", "fastapi_site:app"], IN_THREAD, {}),
    "sentry": ([*UVICORN, "fastapi_site:app"], IN_THREAD, {"USE_SENTRY": "1"}),
    "gevent": ([*GUNICORN, "-k", "gevent", "django_site:wsgi"], "GET /in-pool", {}),
}


def check_idle(folder, server, request):
    call(server.port, [request], statuses=[200])
    options = ["-d", "1.5s", "-p", server.pid]
    with Recording(folder / "idle.pvp", *options) as recording:
        watch = run_pitviper("record", "--trigger", "wait>500ms", *options, status=1, cwd=folder)
        capture = recording.wait()
    busy_waits = [
        stack
        for stack in capture.stacks()
        if stack.frames[-1] in ("<lock wait>", "<I/O wait>", "<sleep>")
    ]

    assert "nothing fired" in watch.stderr
    assert capture.report["states"]["parked"] > 1e9 and seconds(busy_waits) < 0.5, busy_waits


@pytest.mark.parametrize("kind", SERVERS)
def test_helpers_of_a_server_are_parked(kind, tmp_path):
    command, request, env = SERVERS[kind]
    with serving([RECENT.path, *command], site_env(RECENT, **env)) as server:
        check_idle(tmp_path, server, request)


def test_djangos_reloader_is_parked(tmp_path):
    with runserver(RECENT) as server:
        check_idle(tmp_path, server, "GET /?job=0")
