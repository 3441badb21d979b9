"""The wait trigger, on a server with no event loop."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.capture import Capture
from harness.environment import DEBIAN, on
from harness.incidents import armed_agent, incidents, place
from harness.processes import workload
from harness.timing import about
from harness.upstreams import loopback
from harness.web import GUNICORN, OLDER, RECENT, call, serving, site_env

pytestmark = pytest.mark.usefixtures("bpf")


@on([OLDER, RECENT])
def test_a_hang_fires_while_it_lasts_and_names_its_endpoint_and_its_peer(python, tmp_path):
    command = [python.path, *GUNICORN, "--threads", 3, "django_site:wsgi"]
    with serving(command, site_env(python)) as server, loopback() as silent:
        port = silent.getsockname()[1]
        call(server.port, ["GET /?job=0"])
        with armed_agent(tmp_path, server, "wait>300ms") as agent, ThreadPoolExecutor() as pool:
            answer = pool.submit(call, server.port, [f"GET /relay/{port}"])
            with silent.accept()[0]:
                agent.await_log("wait>300ms fired")
            answer.result()
            path = agent.await_incident()
            agent.stop()

    # The arbiter, the worker's loop and its other threads have all waited for longer.
    (incident,) = incidents(tmp_path)
    assert (incident["kind"], incident["cause"], incident["ongoing"]) == ("wait", "io_wait", False)
    assert (incident["endpoint"], incident["on"]) == ("GET /relay/<int:port>", f"127.0.0.1:{port}")
    assert place(incident)[0] == "relay"
    assert incident["duration"] / 1e9 == about(0.33, abs=0.04)
    assert f"Waited on  127.0.0.1:{port}" in Capture(path).text()


@pytest.mark.untimed
def test_a_lock_wait_names_the_thread_that_ended_it(tmp_path):
    with (
        workload(DEBIAN, "wait_causes", "locks", '["Lock"]') as target,
        # A wait of a sampling period or more is sure to have its waker.
        armed_agent(tmp_path, target, "wait>40ms", options=["-F", 99]) as agent,
    ):
        target.go()
        agent.stop()
    wanting = [incident for incident in incidents(tmp_path) if place(incident)[0] == "want"]

    assert "hold_long" in {incident["waker_stack"][-1]["name"] for incident in wanting}
