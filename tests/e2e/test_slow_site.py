"""One recording of the demo's Django site on PostgreSQL, as the README shows it."""

import json
import subprocess

import pytest

from harness.capture import Capture
from harness.environment import DEBIAN, PITVIPER, ROOT, TIMEOUT_S, clean_env
from harness.incidents import armed_agent, incidents, place
from harness.marked_servers import request_groups
from harness.timing import about
from harness.web import GUNICORN, RECENT, call, serving, site_env
from store_services import postgresql

pytestmark = pytest.mark.usefixtures("bpf")
DEMO = ROOT / "scripts/demo-app"
BOOKS = "GET /books/<int:pk>"


def test_one_recording_explains_the_tail_the_upstream_and_the_holder(tmp_path):
    capture = Capture(tmp_path / "store.pvp")
    command = [DEBIAN.path, "-B", DEMO / "record_store.py", PITVIPER, "record", "--requests"]
    command += ["-o", *capture.paths, "--", RECENT.path]
    # The first /reprice would import the driver while it holds the lock, and on a busy machine
    # could then take longer than all the checkouts.
    (config := tmp_path / "preload.py").write_text("import psycopg\n")
    env = clean_env(**site_env(RECENT, GUNICORN_CMD_ARGS=f"--config {config}"))
    ports = json.loads(subprocess.check_output(command, env=env, timeout=TIMEOUT_S))
    groups = request_groups(capture)

    def explain(endpoint, state):
        """A first request imports much, so a busy machine can make it the slowest of all."""
        view = capture.view(
            "--waits", "--slowest", 5, "--where", f"endpoint={endpoint}", "--state", state
        )
        return next(each for each in view["slowest"] if each["cause"] == state), view["waits"][0]

    checkout = groups["POST /checkout"]
    assert checkout["count"] == 75 and checkout["p50"] < 0.4e9 <= checkout["p99"]
    assert checkout["total"] == max(group["total"] for group in groups.values())
    slowest, paying = explain("POST /checkout", "io_wait")
    assert slowest["on"] == paying["on"] == f"127.0.0.1:{ports['payments']}"
    assert place(slowest)[0] == paying["name"] == "ask"
    assert slowest["states"]["io_wait"] / 1e9 == about(0.405, rel=0.05)
    assert paying["time"] / 1e9 == about(72 * 0.01 + 3 * 0.4, rel=0.1)
    slowest, querying = explain("POST /reprice", "io_wait")
    assert slowest["on"] == querying["on"] == f"127.0.0.1:{ports['database']}"
    slowest, locking = explain(BOOKS, "lock_wait")
    assert slowest["waker_stack"][-1]["name"] == locking["holder"]["name"] == "reprice"


@pytest.mark.untimed
def test_a_slow_query_is_one_wait_though_the_driver_keeps_polling(tmp_path):
    with postgresql() as port:
        command = [RECENT.path, *GUNICORN, "--chdir", DEMO, "store:wsgi"]
        with serving(command, site_env(RECENT, PORTS=json.dumps({"database": port}))) as server:
            call(server.port, ["POST /reprice?seconds=0"])
            with armed_agent(tmp_path, server, "wait>300ms") as agent:
                call(server.port, ["POST /reprice?seconds=0.75"])
                agent.await_incident()
                agent.stop()

    # Each request connects anew, which on a busy machine can be a long wait too.
    (incident,) = (
        each
        for each in incidents(tmp_path)
        if not any(frame["name"] == "BaseDatabaseWrapper.connect" for frame in each["stack"])
    )
    assert (incident["endpoint"], incident["on"]) == ("POST /reprice", f"127.0.0.1:{port}")
    assert incident["duration"] >= 0.6e9 and not incident["ongoing"]
