"""The verdicts on the slowest requests, and the rule request>TIME."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.agent import Agent
from harness.environment import EVERY, on
from harness.incidents import incidents
from harness.marked_servers import enterable_env, marked_server, request_counts
from harness.timing import about
from harness.web import GUNICORN, OLDER, RECENT, UVICORN, call, serving, site_env

pytestmark = pytest.mark.usefixtures("bpf")
SERVERS = {
    "threads": (*GUNICORN, "--threads", 4, "tail_site:wsgi"),
    "gevent": (*GUNICORN, "-k", "gevent", "tail_site:wsgi"),
    "django-asgi": (*UVICORN, "tail_site:asgi"),
    "starlette": (*UVICORN, "tail_site:app"),
}
# Far longer than a busy machine can hold up a quick request. Waiting costs no CPU.
SLOW_MS = 2000


def names(conduct):
    return [frame["name"] for frame in conduct["stack"]]


def call_at_once(port, *turns):
    """Each turn has a connection of its own. Returns the trace id of each one's last request."""
    with ThreadPoolExecutor(len(turns)) as pool:
        return [bodies[-1].decode() for bodies in pool.map(lambda turn: call(port, turn), turns)]


def slowest(capture, endpoint):
    return capture.view("--slowest", 1, "--where", f"endpoint={endpoint}")["slowest"][0]


def check_causes(folder, python, kind, causes):
    """Quick requests to the same endpoints go on beside the slow ones, in the same threads."""
    command = [python.path, *SERVERS[kind]]
    quick = [f"GET /{way}?ms=5" for way in causes] * 10
    with marked_server(folder, command, site_env(python)) as server:
        call(server.port, ["GET /missing"])
        *trace_ids, _ = call_at_once(
            server.port, *([f"GET /{way}?ms={SLOW_MS}"] for way in causes), quick
        )

    for (way, cause), trace_id in zip(causes.items(), trace_ids, strict=True):
        request = slowest(server.capture, f"GET /{way}")
        assert (request["trace_id"], request["cause"]) == (trace_id, cause)
        assert way in names(request) and not (causes.keys() - {way}) & set(names(request))
        assert sum(request["states"].values()) == request["duration"] >= SLOW_MS * 1e6
        assert request["states"][cause] / 1e9 == about(SLOW_MS / 1000, abs=0.06)
        assert request_counts(server.capture)[f"GET /{way}"] == 11


@on(EVERY)
def test_a_task_and_a_pools_thread_each_have_their_own_cause(python, tmp_path):
    check_causes(tmp_path, python, "starlette", {"nap": "sleep", "pause": "awaiting"})


@on([OLDER, RECENT])
@pytest.mark.parametrize("kind", ["threads", "django-asgi"])
def test_djangos_sync_and_async_views_each_have_their_own_cause(python, kind, tmp_path):
    check_causes(tmp_path, python, kind, {"nap": "sleep", "pause": "awaiting"})


@on([OLDER, RECENT])
def test_a_greenlet_has_the_line_at_which_it_is_suspended(python, tmp_path):
    check_causes(tmp_path, python, "gevent", {"nap": "awaiting"})


def test_work_with_breaks_is_not_blamed_for_a_long_await(tmp_path):
    with marked_server(tmp_path, [RECENT.path, *SERVERS["starlette"]], site_env(RECENT)) as server:
        call(server.port, ["GET /missing"])
        # A busy machine stretches each piece, and one of half the pause would rightly be blamed.
        with ThreadPoolExecutor() as pool:
            pause = pool.submit(call, server.port, [f"GET /pause?ms={SLOW_MS}"])
            while not pause.done():
                call(server.port, ["GET /compute?ms=20", "GET /nap?ms=5"])
        pause.result()

    assert slowest(server.capture, "GET /pause")["holder"] is None


def test_a_request_that_its_loop_keeps_waiting_names_the_other_work(tmp_path):
    with marked_server(tmp_path, [RECENT.path, *SERVERS["starlette"]], site_env(RECENT)) as server:
        call(server.port, ["GET /missing"])
        call_at_once(server.port, ["GET /stand_by?ms=0"], ["GET /overtake?ms=500"])
    victim, culprit = (slowest(server.capture, f"GET /{way}") for way in ("stand_by", "overtake"))

    assert victim["cause"] == "awaiting" and victim["states"]["cpu"] < 0.1e9
    assert "compute" in names(victim["holder"])
    assert culprit["states"]["cpu"] / 1e9 == about(0.5, rel=0.1)
    assert "compute" in names(culprit) and culprit["holder"] is None


@pytest.mark.untimed
@pytest.mark.parametrize("kind", ["threads", "starlette"])
def test_a_request_that_raises_counts(kind, tmp_path):
    with marked_server(tmp_path, [RECENT.path, *SERVERS[kind]], site_env(RECENT)) as server:
        call(server.port, ["GET /fail?ms=20"], statuses=[500])

    assert request_counts(server.capture) == {"GET /fail": 1}


@pytest.mark.untimed
@pytest.mark.parametrize(
    ("kind", "way", "cause"),
    [
        ("threads", "nap", "sleep"),
        ("gevent", "nap", "awaiting"),
        ("django-asgi", "pause", "awaiting"),
        ("starlette", "pause", "awaiting"),
        ("starlette", "nap", "sleep"),
    ],
)
def test_the_rule_fires_while_a_request_hangs(kind, way, cause, tmp_path):
    options = ["--dir", tmp_path, "--trigger", "request>2s"]
    with (
        ThreadPoolExecutor() as pool,
        serving([RECENT.path, *SERVERS[kind]], enterable_env(RECENT)) as server,
    ):
        call(server.port, ["GET /missing"])
        with Agent("-p", server.pid, *options) as agent:
            call(server.port, [f"GET /{way}?ms=1"])
            pool.submit(call, server.port, [f"GET /{way}?ms=600000"])
            agent.await_log("request>2s fired")
            agent.stop()
    (incident,) = incidents(tmp_path)

    assert (incident["kind"], incident["endpoint"]) == ("request", f"GET /{way}")
    assert incident["ongoing"] and incident["duration"] >= 2e9
    assert incident["cause"] == cause and way in names(incident)
    assert len(incident["trace_id"]) == 32


@pytest.mark.untimed
def test_the_rule_tells_of_the_whole_request_and_of_no_quick_one(tmp_path):
    options = ["--dir", tmp_path, "--trigger", "request>2s", "--after", "0", "--cooldown", "0"]
    with serving([RECENT.path, *SERVERS["threads"]], enterable_env(RECENT)) as server:
        call(server.port, ["GET /missing"])
        with Agent("-p", server.pid, *options) as agent:
            *_, trace_id = call(server.port, ["GET /nap?ms=1"] * 5 + ["GET /nap?ms=2200"])
            agent.await_incident()
            agent.stop()
    (incident,) = incidents(tmp_path)

    assert not incident["ongoing"] and incident["duration"] >= 2.2e9
    assert incident["trace_id"] == trace_id.decode()
