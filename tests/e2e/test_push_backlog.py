"""The push keeps up with a server that answers slowly, and says so when it can't."""

import threading

import pytest

from harness.agent import ANY_PORT, Agent
from harness.environment import DEBIAN, TIMEOUT_S
from harness.processes import until, workload
from harness.pushing import DIRECT, Pusher, save_naps, services_of
from harness.pyroscope import Pyroscope, error

pytestmark = pytest.mark.untimed

MAX_OPEN = 64
# Each answer allows one more open request.
RAMP = [f"ramp{number:03}" for number in range(MAX_OPEN)]
SERVICES = [f"service{number:03}" for number in range(250)]


def hold_services(server, until_open, then=lambda: None):
    """Answers none of the services' requests until so many of them are open at once."""
    crowd, is_full = threading.Semaphore(until_open - 1), threading.Event()

    def hold(pushed):
        if pushed.labels["service_name"] in RAMP or is_full.is_set():
            return None
        if not crowd.acquire(blocking=False):
            is_full.set()
        assert is_full.wait(TIMEOUT_S)
        return then()

    server.interfere = hold


def push_after_ramp(server, folder, **options):
    with Pusher(server.start().url, **options) as pusher:
        for names in (RAMP, SERVICES):
            pusher.add(save_naps(folder, *names))
            counts = pusher.settle()
        return counts, pusher.stop()


def test_many_requests_are_open_at_once(tmp_path):
    with Pyroscope() as server:
        hold_services(server, MAX_OPEN)
        counts, log = push_after_ramp(server, tmp_path, spool=tmp_path / "spool")

    assert (counts, log) == ({"sent": len(RAMP + SERVICES)}, "")
    assert services_of(server) == RAMP + SERVICES
    assert list((tmp_path / "spool").iterdir()) == []


def test_requests_that_fail_together_are_all_sent_again(tmp_path):
    with Pyroscope() as server:
        hold_services(server, MAX_OPEN, then=lambda: error(503))
        counts, log = push_after_ramp(server, tmp_path)

    assert counts == {"sent": len(RAMP + SERVICES), "failed": MAX_OPEN}
    assert services_of(server) == RAMP + SERVICES
    assert "can't push" in log


def test_one_slow_interval_is_no_backlog_and_a_second_is(tmp_path):
    release = threading.Event()
    with Pyroscope() as server, Pusher(server.start().url) as pusher:
        server.interfere = lambda _: release.wait(TIMEOUT_S) and None
        pusher.add(save_naps(tmp_path, "a", "b"))
        server.wait_for(lambda: server.headers)
        rounds = [pusher.add(save_naps(tmp_path, name)) for name in "cd"]
        release.set()
        pusher.settle()
        rounds.append(pusher.add(save_naps(tmp_path, "e")))
        warning, recovery = pusher.stop(flush_ms=60_000).splitlines()

    assert ["behind" in counts for counts in rounds] == [False, True, False]
    assert "falling behind: 2 requests" in warning and "has caught up" in recovery


def test_a_growing_backlog_is_unhealthy(bpf):
    release = threading.Event()
    with Pyroscope() as server, workload(DEBIAN, "parked") as target:
        server.start().interfere = lambda _: release.wait(TIMEOUT_S) and None
        options = ["--push", server.url, "--listen", ANY_PORT, "--interval", "100ms"]
        with Agent("-p", target.pid, *options, env=DIRECT) as agent:
            agent.await_log("is falling behind")
            health = until(lambda: agent.get("/healthz"), lambda page: page.status == 503)
            assert agent.get("/livez").status == 200
            release.set()
            agent.await_log("has caught up")
            until(agent.metrics, lambda metrics: metrics.sum("healthy"))
            agent.stop()

    assert "the push is falling behind" in health.text
