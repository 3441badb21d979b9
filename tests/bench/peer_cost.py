"""What each sampler costs on a 30-deep stack: its own CPU, and the gaps it adds to the target.

They take turns on one process. docs/performance.md explains the method.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from measuring import OTHER_CPU, cpu_seconds, print_heading, print_row, spread, start_target
from samplers import PEERS_BY_PYTHON, PITVIPER_RECORD

ROUNDS, ATTACHED_SECONDS = 5, 3
MEASURED_SECONDS, SLICE_SECONDS = 2, 0.1
GOAL_BY_SLEEPERS = {0: 0.15, 50: 1 / 20}


def share_in_gaps(target):
    """The median slice has a sampler's gaps, which are regular, and none of the host's hiccups."""
    # Bounded by the clock: a slice with many gaps is slow to report, and the sampler won't wait.
    slices, end = [], time.monotonic() + MEASURED_SECONDS
    while time.monotonic() < end:
        slices.append(target.go())
    return statistics.median(gaps["lost"] / gaps["elapsed"] for gaps in slices)


def measure_turn(target, sampler, hz, path):
    """Returns per cent of a core, in gaps and its own, and the rate that it reached."""
    launched = time.monotonic()
    with sampler.attached(target.pid, hz, ATTACHED_SECONDS, path) as child:
        start, start_cpu = time.monotonic(), cpu_seconds(child.pid)
        gaps = share_in_gaps(target)
        own = (cpu_seconds(child.pid) - start_cpu) / (time.monotonic() - start)
        assert child.process.poll() is None, f"{sampler} ended early"
        while child.process.poll() is None:
            target.go()
    seconds = time.monotonic() - launched if sampler.stops_by_count else ATTACHED_SECONDS
    return 100 * gaps, 100 * own, sampler.rate_hz(path, target.pid, seconds)


def measure(python, hz, sleepers, path):
    turns = {sampler: [] for sampler in (PITVIPER_RECORD, *PEERS_BY_PYTHON[python])}
    with start_target(python, "spinner.py", SLICE_SECONDS, sleepers) as target:
        for _ in range(ROUNDS):
            plain = 100 * share_in_gaps(target)
            for sampler, rounds in turns.items():
                gaps, own, rate = measure_turn(target, sampler, hz, path)
                rounds.append((gaps - plain, own, gaps - plain + own, rate))
    ours = [total for _, _, total, _ in turns[PITVIPER_RECORD]]
    for sampler, rounds in turns.items():
        slowdown, own, total, rate = zip(*rounds, strict=True)
        ratios = [a / b for a, b in zip(ours, total, strict=True)]
        goal = f"goal {GOAL_BY_SLEEPERS[sleepers]}"
        print_row(
            python,
            hz,
            sleepers,
            sampler,
            f"{statistics.median(rate):.0f}",
            f"{statistics.median(slowdown):.2f}",
            f"{statistics.median(own):.2f}",
            spread(total),
            goal if sampler is PITVIPER_RECORD else spread(ratios, 3),
        )


def main():
    os.sched_setaffinity(0, {OTHER_CPU})
    print_heading(
        "Samplers side by side, in per cent of a core",
        *("Python", "Hz", "Sleepers", "Sampler", "Rate reached", "Slowdown", "Own CPU", "Total"),
        "pitviper's share of it",
    )
    with tempfile.TemporaryDirectory() as folder:
        for sleepers in GOAL_BY_SLEEPERS:
            for hz in (99, 999):
                for python in PEERS_BY_PYTHON:
                    measure(python, hz, sleepers, Path(folder) / "out")


if __name__ == "__main__":
    main()
