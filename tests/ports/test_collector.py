"""OTLP against the collector's own receiver."""

import json
import socket
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness.agent import Agent, capture_paths
from harness.capture import Capture, run_pitviper
from harness.environment import DEPS, FIXTURES, TIMEOUT_S
from harness.marked_servers import enterable_env
from harness.otlp import API_PATH, PROTOBUF, decode, resolve
from harness.processes import Target, until
from harness.pushing import DIRECT
from harness.web import GUNICORN, RECENT, call, serving

ROUTES = ["GET /nap?ms=50"]


@contextmanager
def collector():
    """Yields its URL, and a list that has its profiles once the block has ended."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    profiles = []
    with Target([DEPS / "collector/receiver", address]) as receiver, ThreadPoolExecutor() as pool:
        output = pool.submit(receiver.process.stdout.read)
        try:
            yield f"http://{address}", profiles
        finally:
            receiver.process.stdin.close()
        for line in output.result(TIMEOUT_S).splitlines():
            profiles += resolve(json.loads(line))


@pytest.mark.parametrize("name", ["native-v5", "traced-v2", "tasks-v3", "incident-v4"])
def test_it_reads_an_export_as_the_generated_classes_do(name):
    body = run_pitviper("export", FIXTURES / f"{name}.pvp", "-f", "otlp", text=False).stdout
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with collector() as (url, profiles):
        opener.open(urllib.request.Request(url + API_PATH, body, PROTOBUF), timeout=TIMEOUT_S)

    assert profiles == decode(body) != []


def test_it_gets_the_agents_totals_endpoints_bytes_and_traces(bpf, tmp_path):
    env = enterable_env(RECENT) | {"OTEL_SERVICE_NAME": "shop"}
    with (
        collector() as (url, profiles),
        serving([RECENT.path, *GUNICORN, "tail_site:wsgi"], env) as server,
    ):
        call(server.port, ROUTES)
        options = ["--dir", tmp_path, "--interval", "500ms", "--requests", "--memory"]
        with Agent(
            "-p", server.pid, *options, "--push", url, "--push-format", "otlp", env=DIRECT
        ) as agent:
            until(
                lambda: call(server.port, ROUTES) and capture_paths(tmp_path),
                lambda paths: len(paths) > 5,
            )
            agent.stop()
    views = [
        Capture(path).view("--by", "endpoint", "--slowest", 5) for path in capture_paths(tmp_path)
    ]
    wall_ns, expected_ns = Counter(), Counter()
    for sample in (s for p in profiles if p.type == "wall/nanoseconds" for s in p.samples):
        wall_ns[sample.attributes.get("endpoint")] += sample.value
    for group in (group for view in views for group in view["groups"]):
        expected_ns[group["value"]] += group["total"]
    linked = {sample.trace_id for profile in profiles for sample in profile.samples} - {None}

    assert "can't push" not in agent.log
    assert wall_ns == expected_ns and len(wall_ns) > 1
    assert {profile.resource["service.name"] for profile in profiles} == {"shop"}
    assert "alloc_space/bytes" in {profile.type for profile in profiles}
    assert linked >= {request["trace_id"] for view in views for request in view["slowest"]} != set()
