"""What recording costs two threads that only wake each other, in many short turns."""

import os
import statistics
import tempfile
from pathlib import Path

from measuring import OTHER_CPU, empty_hooks, print_heading, print_row, quartiles, start_target

from harness.environment import CONDA_314, DEBIAN
from harness.processes import Recording

ROUNDS, SLICES = 25, 3


def time_switch_ns(target):
    target.go()
    return statistics.median(target.go() for _ in range(SLICES))


def measure_round(target, path):
    plain = time_switch_ns(target)
    with Recording(path, "-p", target.pid) as recording:
        recorded = time_switch_ns(target)
        recording.stop()
    with empty_hooks("scheduler"):
        hooked = time_switch_ns(target)
    return plain, hooked - plain, recorded - plain


def main():
    os.sched_setaffinity(0, {OTHER_CPU})
    print_heading(
        "Nanoseconds for each switch",
        "Python",
        "Plain",
        "Empty programs add",
        "Recording adds",
        "Slowdown, %; goal 10",
    )
    with tempfile.TemporaryDirectory() as folder:
        for python in (DEBIAN, CONDA_314):
            with start_target(python, "ping_pong.py") as target:
                rounds = [measure_round(target, Path(folder) / "out") for _ in range(ROUNDS)]
            print_row(
                python,
                *(f"{statistics.median(column):.0f}" for column in zip(*rounds, strict=True)),
                quartiles([100 * added / plain for plain, _, added in rounds], 1),
            )


if __name__ == "__main__":
    main()
