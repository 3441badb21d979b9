"""A recording's cost, over that of the same timer with a BPF program that does nothing.

They take many short turns on one process. docs/performance.md explains the method.
"""

import os
import statistics
import tempfile
from pathlib import Path

from measuring import OTHER_CPU, empty_hooks, print_heading, print_row, quartiles, start_target

from harness.environment import Python
from harness.processes import Recording

ROUNDS, SLICES, SLICE_SECONDS, HZ = 9, 5, 0.1, 999


def percent_in_gaps(target):
    target.go()
    slices = [target.go() for _ in range(SLICES)]
    return statistics.median(100 * gaps["lost"] / gaps["elapsed"] for gaps in slices)


def measure_round(target, path):
    plain = percent_in_gaps(target)
    with empty_hooks("timer", HZ):
        bare = percent_in_gaps(target)
    with Recording(path, "-p", target.pid, "-F", HZ) as recording:
        recorded = percent_in_gaps(target)
        recording.stop()
    return bare - plain, recorded - plain


def main():
    os.sched_setaffinity(0, {OTHER_CPU})
    print_heading(
        f"Per cent of a core at {HZ} Hz", "Python", "Timer", "Recording", "Ratio; goal 1.5"
    )
    with tempfile.TemporaryDirectory() as folder:
        for python in map(Python, ("3.11", "3.13", "3.15")):
            with start_target(python, "spinner.py", SLICE_SECONDS, 0) as target:
                rounds = [measure_round(target, Path(folder) / "out") for _ in range(ROUNDS)]
            print_row(
                python,
                *(f"{statistics.median(column):.2f}" for column in zip(*rounds, strict=True)),
                quartiles([recorded / bare for bare, recorded in rounds]),
            )


if __name__ == "__main__":
    main()
