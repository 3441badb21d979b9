"""The BPF time of a sample in a framework's view, with and without its endpoint.

The second process gives its framework's files other names, so no rule matches, and the stack is the
same.
"""

import os
import statistics
import tempfile
from pathlib import Path

from measuring import OTHER_CPU, print_heading, print_row, spread, start_target
from walk_cost import time_samples

from harness.processes import Recording
from harness.web import OLDER, RECENT, endpoint_times, site_env

ROUNDS, ROUND_SECONDS, HZ = 5, 0.7, 999


def measure_once(python, framework, naming, path):
    arguments = (framework, naming, ROUND_SECONDS)
    with (
        start_target(python, "spinning_view.py", *arguments, env=site_env(python)) as target,
        Recording(path, "-p", target.pid, "-F", HZ) as recording,
    ):
        target.go()  # in which the stack is sent
        time_us, _ = time_samples(target, recording.pid, HZ)
        assert ("GET /spin" in endpoint_times(recording.stop())) == (naming == "real")
    return time_us


def main():
    os.sched_setaffinity(0, {OTHER_CPU})
    titles = ("Python", "Framework", "With", "Without", "Ratio; goal 1.25")
    print_heading("Microseconds of BPF for each sample", *titles)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bench.pvp"
        for python in (OLDER, RECENT):
            for framework in ("django", "fastapi"):
                rounds = [
                    [measure_once(python, framework, naming, path) for naming in ("real", "other")]
                    for _ in range(ROUNDS)
                ]
                medians = (statistics.median(column) for column in zip(*rounds, strict=True))
                ratios = spread([labelled / plain for labelled, plain in rounds])
                print_row(python, framework, *(f"{us:.1f}" for us in medians), ratios)


if __name__ == "__main__":
    main()
