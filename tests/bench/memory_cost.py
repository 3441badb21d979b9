"""What --memory costs beside memray and tracemalloc, and what a census of 1 GiB costs.

The target has one CPU, and pitviper the other. A machine's speed drifts, so the target takes turns
with a twin. The ratio of the two under pitviper is divided by that before and after.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from datasette_cost import request_pages
from measuring import HERE, OTHER_CPU, TARGET_CPU, print_heading, print_row, quartiles

from harness.environment import DEPS, PITVIPER, WORKLOADS, Python
from harness.processes import Child, Recording, Target
from harness.tracing import MODULE_FOLDER

PYTHON = Python("3.13")
PACKAGES = [DEPS / "bench3.13/lib/python3.13/site-packages", DEPS / "memray/site-packages"]
ENV = {"PYTHONPATH": ":".join(map(str, [MODULE_FOLDER, WORKLOADS, *PACKAGES]))}
TURN_COUNT, TURN_S = 11, 0.6


def start(arguments, python=PYTHON, options=()):
    return Target(["taskset", "--cpu-list", TARGET_CPU, python.path, *options, *arguments], env=ENV)


def parse_json(target):
    return target.go()["seconds"]


def compare(work, target, twin):
    ratios, end = [], time.monotonic() + TURN_S
    while time.monotonic() < end or len(ratios) < 5:
        ratios.append(work(target) / work(twin))
    return statistics.median(ratios)


def measure_sampling(folder, work, make_arguments):
    rivals = [("-m", "memray", "run", "-q", "-f", "-o", folder / "memray"), ("-X", "tracemalloc")]
    ours, cells = [], []
    with start(make_arguments()) as target, start(make_arguments()) as twin:
        compare(work, target, twin)
        for _ in range(TURN_COUNT):
            before = compare(work, target, twin)
            with Recording(folder / "a.pvp", "--memory", "-p", target.pid) as recording:
                during = compare(work, target, twin)
                assert recording.stop().view("--memory", "allocated")["total"]
            ours.append(2 * during / (before + compare(work, target, twin)))
        for options in rivals:
            with start(make_arguments(), options=options) as rival:
                work(rival)
                cells.append(quartiles([work(rival) / work(twin) for _ in range(11)]))
    return [quartiles(ours), *cells]


def measure_census(target, twin, *options):
    """Returns its time and memory, and the target's slowdown."""
    before, during, start_s = compare(parse_json, target, twin), [], time.monotonic()
    command = [PITVIPER, "heap", "--json", "--top", 5, "-p", target.pid, *options]
    with Child(command, stdout=subprocess.PIPE) as heap:
        while not (ended := os.wait4(heap.pid, os.WNOHANG))[0]:
            during.append(parse_json(target) / parse_json(twin))
        length_s, heap.process.returncode = time.monotonic() - start_s, 0
        types = json.load(heap.process.stdout)["processes"][0]["types"]
    assert {"name": "__main__.Order", "count": target.ready["orders"]}.items() <= next(
        row for row in types if "Order" in row["name"]
    ).items()
    slowdown = 2 * statistics.median(during) / (before + compare(parse_json, target, twin))
    return f"{length_s:.1f} s", f"{ended[2].ru_maxrss / 1024:.0f} MiB", f"{slowdown:.2f}"


def main():
    os.sched_setaffinity(0, {OTHER_CPU})
    print_heading("Times as slow", "Work", "record --memory", "memray", "tracemalloc")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def datasette():
            return [HERE / "traced_server.py", "none", tempfile.mkdtemp(dir=folder)]

        print_row(
            "json.loads", *measure_sampling(folder, parse_json, lambda: [HERE / "json_loop.py"])
        )
        print_row("Datasette", *measure_sampling(folder, request_pages, datasette))
    print_heading("A census of 1 GiB", "Python", "Options", "Time", "Memory", "Target's slowdown")
    for python in (Python("3.9"), PYTHON, Python("3.14t")):
        with (
            start([HERE / "json_loop.py", 1024], python) as target,
            start([HERE / "json_loop.py"], python) as twin,
        ):
            for options in ((), ("--holders", "Order")):
                print_row(python, " ".join(options), *measure_census(target, twin, *options))


if __name__ == "__main__":
    main()
