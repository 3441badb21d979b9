"""One recording of a Django site on PostgreSQL, as docs/endpoints.md shows it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.incidents import armed_agent, incidents
from harness.postgresql import postgresql
from harness.processes import Recording
from harness.timing import about
from harness.upstreams import loopback, upstream
from harness.web import GUNICORN, RECENT, call, endpoint_times, serving, site_env

pytestmark = pytest.mark.usefixtures("bpf")
ROUND_COUNT = 10


def shop(port):
    """Books are asked for as long as prices change."""
    is_done = threading.Event()

    def browse():
        while not is_done.wait(0.01):
            call(port, ["GET /books/7"])

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(browse), pool.submit(call, port, ["POST /checkout"] * ROUND_COUNT)]
        try:
            call(port, ["POST /reprice"] * ROUND_COUNT)
        finally:
            is_done.set()
        for client in clients:
            client.result()


@pytest.mark.untimed
def test_one_recording_names_the_endpoint_the_upstream_and_the_holder(tmp_path):
    with (
        postgresql(tmp_path / "database", "store") as database_port,
        upstream(loopback(), 0.02) as (_, stock_port),
        upstream(loopback(), 0.2) as (_, payments_port),
    ):
        ports = {"database": database_port, "stock": stock_port, "payments": payments_port}
        command = [RECENT.path, *GUNICORN, "--threads", 4, "store:wsgi"]
        with serving(command, site_env(RECENT, PORTS=json.dumps(ports))) as server:
            call(server.port, ["POST /reprice"])
            with Recording(tmp_path / "store.pvp", "-p", server.pid) as recording:
                shop(server.port)
                capture = recording.stop()

    def longest_wait(endpoint, state):
        view = capture.view("--waits", "--where", f"endpoint={endpoint}", "--state", state)
        return view["waits"][0]

    times = endpoint_times(capture)
    assert max(times.keys() - {None}, key=times.get) == "POST /checkout"
    paying = longest_wait("POST /checkout", "io_wait")
    assert (paying["on"], paying["name"]) == (f"127.0.0.1:{payments_port}", "ask")
    assert paying["time"] / 1e9 == about(ROUND_COUNT * 0.2, rel=0.1)
    querying = longest_wait("POST /reprice", "io_wait")
    assert (querying["on"], querying["name"]) == (f"127.0.0.1:{database_port}", "query")
    assert querying["time"] / 1e9 == about(ROUND_COUNT * 0.1, rel=0.1)
    assert longest_wait("GET /books/<int:pk>", "lock_wait")["holder"]["name"] == "reprice"


@pytest.mark.untimed
def test_a_slow_query_is_one_wait_though_the_driver_keeps_polling(tmp_path):
    with postgresql(tmp_path / "database", "store") as port:
        command = [RECENT.path, *GUNICORN, "store:wsgi"]
        with serving(command, site_env(RECENT, PORTS=json.dumps({"database": port}))) as server:
            call(server.port, ["POST /reprice"])
            with armed_agent(tmp_path, server, "wait>300ms") as agent:
                call(server.port, ["GET /report"])
                agent.await_incident()
                agent.stop()

    (incident,) = incidents(tmp_path)
    assert (incident["endpoint"], incident["on"]) == ("GET /report", f"127.0.0.1:{port}")
    assert incident["duration"] >= 0.6e9 and not incident["ongoing"]
