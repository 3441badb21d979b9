"""Serves tests/workloads/web with each release of the frameworks, and calls its routes."""

import http.client
import re
import socket
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import quote

from .environment import DEPS, TIMEOUT_S, WORKLOADS, Python, require
from .processes import Child, Recording, read_line

SITES = WORKLOADS / "web"
# What the packages were built for. Those in plain Python run on the others too.
OLDER, RECENT = Python("3.8"), Python("3.13")
GUNICORN = ("-m", "gunicorn", "--bind", "fd://{fd}")
UVICORN = ("-m", "uvicorn", "--fd", "{fd}", "--no-access-log")


def site_env(python, **more):
    packages = DEPS / ("web-recent" if python.minor >= 12 else "web-older") / "site-packages"
    require(packages.exists(), f"{packages}; scripts/test fetches it")
    return {"PYTHONPATH": f"{SITES}:{packages}", **more}


@contextmanager
def serving(command, env, **options):
    """It gets a listening socket as {fd}, so a request simply waits until it has started."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        fd = listener.fileno()
        words = [str(word).format(fd=fd) for word in command]
        with Child(
            words, env, pass_fds=[fd], cwd=SITES, stdin=subprocess.DEVNULL, **options
        ) as child:
            child.port = listener.getsockname()[1]
            yield child


@contextmanager
def runserver(python):
    """Django's own, with its reloader. It can't be handed a socket."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [python.path, "django_site.py", "runserver", "--skip-checks", port]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL}
    with Child(command, site_env(python, PYTHONUNBUFFERED="1"), cwd=SITES, **options) as child:
        while "Quit the server" not in read_line(child.process.stdout):
            assert child.process.poll() is None
        child.port = port
        yield child


def call(port, requests, statuses=(200, 404)):
    """On one connection, if the server keeps it open. Returns the bodies."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_S)) as connection:
        bodies = []
        for request in requests:
            method, target = request.split()
            connection.request(method, quote(target, safe="/?=&"))
            response = connection.getresponse()
            bodies.append(response.read())
            assert response.status in statuses, bodies[-1]
        return bodies


def requests_for(routes):
    """`routes` has a request for each endpoint. Each gets the job of its place among them."""
    return [
        f"{request}{'&' if '?' in request else '?'}job={job}"
        for job, request in enumerate(routes.values())
    ]


def load(port, routes, round_count=2, client_count=3):
    requests = requests_for(routes)
    turns = [(requests[i:] + requests[:i]) * round_count for i in range(client_count)]
    with ThreadPoolExecutor(client_count) as pool:
        list(pool.map(lambda turn: call(port, turn), turns))


def record_site(folder, command, env, routes, *options, **amounts):
    with serving(command, env) as server:
        load(server.port, routes, round_count=1)
        with Recording(folder / "site.pvp", "-F", 999, *options, "-p", server.pid) as recording:
            load(server.port, routes, **amounts)
            return recording.stop()


def endpoint_times(capture, *options):
    groups = capture.view("--by", "endpoint", *options)["groups"]
    return {group["value"]: group["total"] / 1e9 for group in groups}


def job_times(capture, endpoint, *options):
    """The time of each job's own frame, among the time of this endpoint."""
    times = Counter()
    report = capture.view("--where", f"endpoint={endpoint or ''}", *options)
    for function in report["functions"]:
        if match := re.fullmatch(r"(?:async_)?job_(\d+)", function["name"]):
            times[int(match[1])] += function["total"] / 1e9
    return times


def check_labels(capture, endpoints, *options):
    """Each job is under its own endpoint and no other.

    A pool's thread may start a job before any task awaits it, so a little is under none.
    """
    found = endpoint_times(capture, *options)
    assert found.keys() - {None, "<unrouted>"} == set(endpoints) - {"<unrouted>"}
    unlabelled = job_times(capture, None, *options)
    for endpoint in found.keys() - {None}:
        times = job_times(capture, endpoint, *options)
        assert times.keys() == {job for job, name in enumerate(endpoints) if name == endpoint}
        for job, time_s in times.items():
            assert unlabelled[job] <= 0.1 * time_s, endpoint
