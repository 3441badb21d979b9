"""Every tool on Datasette under load: what it costs, and how far its idle and GC shares are off.

The server has one CPU, and the client and the profiler the other. Arguments choose parts.
"""

import http.client
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from measuring import (
    OTHER_CPU,
    cpu_seconds,
    descriptors,
    print_heading,
    print_row,
    quartiles,
    start_target,
    timed_programs,
)
from samplers import PEERS_BY_PYTHON, PITVIPER_RECORD

from harness.capture import Capture, seconds
from harness.environment import DEPS, WORKLOADS, Python
from harness.processes import Recording
from harness.tracing import MODULE_FOLDER, attach

PAGES = ["/shop/orders", "/shop/orders?_facet=city&status=status+1", "/shop/orders.json", "/shop"]
# 3.15 has no build of Datasette's dependencies, and runs their Python fallbacks.
PACKAGES_BY_MINOR = {11: "bench3.11", 13: "bench3.13", 14: "python3.14", 15: "python3.14"}
THROUGHPUT_ROUNDS, THROUGHPUT_SECONDS = 15, 1
TRACING_ROUNDS = 60
ACCURACY_HZ, ACCURACY_SECONDS = 999, 10


def start_server(folder, python, tracer="none"):
    (packages,) = (DEPS / PACKAGES_BY_MINOR[python.minor] / "lib").glob("python3.??/site-packages")
    env = {"PYTHONPATH": f"{MODULE_FOLDER}:{WORKLOADS}:{packages}"}
    return start_target(python, "traced_server.py", tracer, tempfile.mkdtemp(dir=folder), env=env)


def request_pages(server):
    """Returns the seconds that it took."""
    start = time.monotonic()
    for page in PAGES:
        connection = http.client.HTTPConnection("127.0.0.1", server.ready["port"], timeout=60)
        connection.request("GET", page)
        response = connection.getresponse()
        assert response.read() and response.status == http.client.OK
        connection.close()
    return time.monotonic() - start


def load(server, duration_s):
    """Returns the median time of a turn through the pages."""
    times, end = [], time.monotonic() + duration_s
    while time.monotonic() < end:
        times.append(request_pages(server))
    return statistics.median(times)


def measure_throughput_turn(server, sampler, path):
    plain = load(server, THROUGHPUT_SECONDS / 2)
    with sampler.attached(server.pid, 99, THROUGHPUT_SECONDS + 1, path) as child:
        start, start_cpu = time.monotonic(), cpu_seconds(child.pid)
        profiled = load(server, THROUGHPUT_SECONDS)
        own = (cpu_seconds(child.pid) - start_cpu) / (time.monotonic() - start)
    plain = (plain + load(server, THROUGHPUT_SECONDS / 2)) / 2
    return 100 * plain / profiled, 100 * own


def measure_bpf_share(server, path):
    with Recording(path, "-p", server.pid) as recording, timed_programs():
        start = time.monotonic()
        load(server, 5)
        programs = descriptors(recording.pid, "prog").values()
        return sum(facts["run_time_ns"] for facts in programs) / 1e7 / (time.monotonic() - start)


def throughput(folder):
    print_heading(
        "Datasette under samplers at 99 Hz, in per cent",
        *("Python", "Sampler", "Throughput; goal 99", "Own CPU", "BPF"),
    )
    for python, peers in PEERS_BY_PYTHON.items():
        turns = {sampler: [] for sampler in (PITVIPER_RECORD, *peers)}
        with start_server(folder, python) as server:
            load(server, 1)
            for _ in range(THROUGHPUT_ROUNDS):
                for sampler, rounds in turns.items():
                    rounds.append(measure_throughput_turn(server, sampler, folder / "out"))
            bpf = f"{measure_bpf_share(server, folder / 'a.pvp'):.2f}"
        for sampler, rounds in turns.items():
            kept, own = zip(*rounds, strict=True)
            cells = (quartiles(kept, 1), f"{statistics.median(own):.2f}")
            print_row(python, sampler, *cells, bpf if sampler is PITVIPER_RECORD else "")


def cpu_for_pages(server):
    before = cpu_seconds(server.pid)
    request_pages(server)
    return cpu_seconds(server.pid) - before


def measure_tracing_round(servers, pitviper):
    """The last is pitviper's, and is charged all that pitviper itself used during the round."""
    before = cpu_seconds(pitviper.pid)
    *others, traced = map(cpu_for_pages, servers)
    return [*others, traced + cpu_seconds(pitviper.pid) - before]


def tracing(folder):
    print_heading(
        "Datasette under tracers, in milliseconds of CPU for four pages",
        *("Python", "Plain", "cProfile adds", "yappi adds", "pitviper adds"),
        *("Of cProfile's", "Of yappi's; goal 0.15"),
    )
    for python in (Python("3.11"), Python("3.14")):
        with ExitStack() as stack:
            servers = [
                stack.enter_context(start_server(folder, python, tracer))
                for tracer in ("none", "cProfile", "yappi-cpu", "none")
            ]
            pitviper = stack.enter_context(attach(folder, servers[-1]))
            for server in servers:
                load(server, 1)
            rounds = [measure_tracing_round(servers, pitviper) for _ in range(TRACING_ROUNDS)]
        rows = [[plain, *(cpu - plain for cpu in rest)] for plain, *rest in rounds]
        print_row(
            python,
            *(f"{1000 * statistics.median(column):.1f}" for column in zip(*rows, strict=True)),
            quartiles([ours / theirs for _, theirs, _, ours in rows]),
            quartiles([ours / theirs for _, _, theirs, ours in rows]),
        )


def load_and_time(server, duration_s):
    """The shares of that time by the server's own clocks."""
    before = server.go()
    load(server, duration_s)
    after = server.go()
    return {key: (after[key] - before[key]) / (after["now"] - before["now"]) for key in after}


def shares_of_loop(capture, server):
    loop = capture.stacks("--thread", server.pid)
    in_selector = [s for s in loop if any(is_selector(frame) for frame in s.frames)]
    in_gc = [s for s in loop if "<GC>" in s.frames]
    return seconds(in_selector) / seconds(loop), seconds(in_gc) / seconds(loop)


def is_selector(frame):
    return frame.startswith("datasette_server.py:") and "select:" in frame


def print_errors(python, tool, truth, selector, gc):
    print_row(
        python,
        tool,
        f"{100 * truth['selector']:.1f}",
        f"{100 * (selector - truth['selector']):+.1f}",
        f"{100 * truth['gc']:.2f}",
        f"{100 * (gc - truth['gc']):+.2f}" if gc else "shows none",
    )


def accuracy(folder):
    print_heading(
        f"Shares of Datasette's loop thread at {ACCURACY_HZ} Hz, in per cent and points",
        *("Python", "Tool", "In the selector", "Error", "In GC", "Error"),
    )
    path = folder / "out"
    for python, peers in PEERS_BY_PYTHON.items():
        with start_server(folder, python) as server:
            load(server, 1)
            for sampler in (PITVIPER_RECORD, *peers):
                with sampler.attached(server.pid, ACCURACY_HZ, ACCURACY_SECONDS, path) as child:
                    truth = load_and_time(server, ACCURACY_SECONDS - 1)
                    while child.process.poll() is None:
                        request_pages(server)
                if sampler is not PITVIPER_RECORD:
                    # py-spy --nonblocking misreads a name now and then, and writes what it read.
                    path.write_bytes(path.read_bytes().replace(b"\0", b""))
                print_errors(python, sampler, truth, *shares_of_loop(Capture(path), server))
    python = Python("3.14")
    with start_server(folder, python) as server:
        load(server, 1)
        with attach(folder, server) as pitviper:
            truth = load_and_time(server, ACCURACY_SECONDS)
            print_errors(python, "pitviper trace", truth, *shares_of_loop(pitviper.stop(), server))
    for tracer in ("cProfile", "yappi-wall"):
        with start_server(folder, python, tracer) as server:
            load(server, 1)
            truth = load_and_time(server, ACCURACY_SECONDS)
            print_errors(python, tracer, truth, truth["traced_selector"], None)


def main():
    os.sched_setaffinity(0, {OTHER_CPU})
    with tempfile.TemporaryDirectory() as folder:
        for part in (throughput, tracing, accuracy):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(folder))


if __name__ == "__main__":
    main()
