"""The agent among 250 services, with triggers and a slow push: fleet_soak.py [MINUTES]

The server is down for a tenth of the time, and the agent is restarted once. It fails unless each
service's time at the server equals that in the captures. docs/performance.md explains the method.
"""

import gzip
import os
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from agent_cost import memory_mb
from measuring import HERE, cpu_seconds, descriptors, print_heading, print_row, timed_programs

from harness.agent import ANY_PORT, Agent, capture_paths, incident_paths
from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, PITVIPER
from harness.pushing import DIRECT
from harness.pyroscope import FLUSH_DELAY_S, Pyroscope, error, read_fields, read_packed
from harness.scopes import Namespace, only_child

SERVICE_COUNT = 250
STEP_S = 5
EXPORT = ("export", "-f", "pprof")
RULES = "stall>200ms,gc>100ms,crash"
# Two for each service, and one for the programs that aren't Python.
REQUESTS_PER_INTERVAL = 2 * SERVICE_COUNT + 1


@contextmanager
def running_agent(namespace, folder, server):
    options = ["--all", "--dir", folder, "--listen", ANY_PORT, "--trigger", RULES]
    program = [*namespace.enter, PITVIPER]
    with Agent(*options, "--push", server.url, program=program, env=DIRECT) as agent:
        logging = threading.Thread(
            target=lambda: sys.stderr.buffer.write(agent.process.stderr.read())
        )
        logging.start()
        pid = only_child(agent.pid)
        agent.pids = [pid, only_child(pid)]
        yield agent
        os.kill(pid, signal.SIGTERM)
        logging.join()
        assert agent.process.wait() == 0


def bpf_seconds(pid):
    return sum(facts["run_time_ns"] for facts in descriptors(pid, "prog").values()) / 1e9


def time_capture(agent, folder):
    start_s = time.monotonic()
    run_pitviper("capture", "--socket", agent.socket_path, "-o", folder / "history.capture")
    return time.monotonic() - start_s


def watch(agent, folder, what, seconds):
    """Prints a row. Returns the most requests that waited in its second half, and the memory."""
    start_s, waiting = time.monotonic(), []
    before = [*map(cpu_seconds, agent.pids), bpf_seconds(agent.pids[0])]
    while time.monotonic() - start_s < seconds:
        time.sleep(STEP_S)
        metrics = agent.metrics()
        waiting.append(metrics.sum("push_waiting_requests"))
    after = [*map(cpu_seconds, agent.pids), bpf_seconds(agent.pids[0])]
    shares = [
        100 * (b - a) / (time.monotonic() - start_s) for a, b in zip(before, after, strict=True)
    ]
    own_mb, maps_mb = memory_mb(agent.pids)
    most = max(waiting[len(waiting) // 2 :])
    print_row(
        what,
        " + ".join(f"{share:.2f}" for share in shares),
        f"{own_mb:.1f} + {maps_mb:.1f}",
        int(most),
        int(metrics.sum("healthy")),
        f"{time_capture(agent, folder):.2f}",
    )
    assert metrics.sum("push_dropped_total") == metrics.sum("network_dropped_profiles_total") == 0
    return most, metrics.sum("healthy")


def soak(namespace, folder, server, tenth_s):
    def watch_well(agent, what):
        most, is_healthy = watch(agent, folder, what, tenth_s)
        assert most <= REQUESTS_PER_INTERVAL and is_healthy

    titles = ["recorder + network + BPF, % of a core", "MB, own + maps", "waiting", "healthy"]
    print_heading("The agent among 250 services", "Tenth", *titles, "capture, s")
    with running_agent(namespace, folder, server) as agent:
        for _ in range(3):
            watch_well(agent, "steady")
        server.interfere = lambda _: error(503)
        assert not watch(agent, folder, "outage", tenth_s)[1]
        server.interfere = lambda _: None
        watch(agent, folder, "catching up", tenth_s)
        for _ in range(3):
            watch_well(agent, "steady")
    with running_agent(namespace, folder, server) as agent:
        for _ in range(2):
            watch_well(agent, "restarted")


def exported_ns(path):
    """A capture's time in each service and state, from its pprof export."""
    profile = read_fields(gzip.decompress(run_pitviper(*EXPORT, path, text=False).stdout))
    strings, times_ns = [text.decode() for text in profile[6]], Counter()
    for sample in map(read_fields, profile[2]):
        labels = {
            strings[pair[1][0]]: strings[pair[2][0]]
            for pair in map(read_fields, sample[3])
            if pair[2]
        }
        times_ns[labels.get("service"), labels["state"]] += read_packed(sample[2][0])[-1]
    return times_ns


def compare(folder, server):
    services = [f"service{number}" for number in range(SERVICE_COUNT)]
    recorded_ns = sum(map(exported_ns, capture_paths(folder)), Counter())
    for service in services:
        states_ns = {state: ns for (name, state), ns in recorded_ns.items() if name == service}
        assert server.states_ns("wall", service_name=service) == states_ns, service
        on_cpu_ns = states_ns.get("cpu", 0) + states_ns.get("gc", 0)
        assert server.states_ns("process_cpu", service_name=service).total() == on_cpu_ns, service
    print(f"Each of the {len(services)} services has each state's time, to the nanosecond.")

    groups = Capture(*capture_paths(folder)).view("--by", "service")["groups"]
    measured_ns = {group["value"]: group["total"] for group in groups}
    off = [
        abs(server.states_ns("wall", service_name=service).total() / measured_ns[service] - 1)
        for service in services
    ]
    print(f"Against measured wall time: median {statistics.median(off):.3%}, most {max(off):.3%}")


def main():
    minutes = float(sys.argv[1]) if sys.argv[1:] else 30
    with (
        tempfile.TemporaryDirectory() as name,
        Pyroscope(delay_s=FLUSH_DELAY_S).start() as server,
        Namespace() as namespace,
        namespace.start([DEBIAN.path, HERE / "fleet_services.py", SERVICE_COUNT]),
        timed_programs(),
    ):
        folder = Path(name)
        soak(namespace, folder, server, minutes * 6)
        assert not list((folder / "pitviper-spool").iterdir())
        print(f"\n{len(server.accepted)} requests, {len(incident_paths(folder))} incidents")
        compare(folder, server)


if __name__ == "__main__":
    main()
