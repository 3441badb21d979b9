"""The BPF time of one 30-deep sample, against a bare walk with two reads for each frame.

The two take turns on one process, and the kernel times both. Arguments choose interpreters.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import (
    OTHER_CPU,
    cpu_seconds,
    descriptors,
    print_heading,
    print_row,
    spread,
    start_target,
    timed_programs,
)

from harness.environment import ROOT, Python
from harness.processes import Recording, Target

BUILT = ROOT / "build" / "bench"
PYTHONS = [Python(name) for name in ("3.10", "3.11", "3.13", "3.14", "3.15")]
ROUNDS, ROUND_SECONDS, DEPTH = 5, 0.7, 30
PERF_EVENT_PROGRAM = 7


def time_samples(target, pid, hz):
    """Microseconds for each of the target's samples, with those of the other CPU thrown in."""
    with timed_programs():
        before = cpu_seconds(target.pid)
        target.go()
        sample_count = (cpu_seconds(target.pid) - before) * hz
    programs = descriptors(pid, "prog").values()
    (sampler,) = (facts for facts in programs if facts["prog_type"] == PERF_EVENT_PROGRAM)
    return sampler["run_time_ns"] / 1000 / sample_count, sample_count


def measure_round(target, hz, path):
    with Recording(path, "-p", target.pid, "-F", hz) as recording:
        target.go()  # in which the stack is sent
        ours, _ = time_samples(target, recording.pid, hz)
    command = [BUILT / "reference_walk", BUILT / "reference_walk.bpf.o", target.pid, hz]
    with Target(command) as reference:
        theirs, sample_count = time_samples(target, reference.pid, hz)
        assert 0.9 * DEPTH < reference.go() / sample_count < 1.2 * DEPTH
    return ours, theirs


def measure(python, hz, path):
    with start_target(python, "spinner.py", ROUND_SECONDS, 0) as target:
        rounds = [measure_round(target, hz, path) for _ in range(ROUNDS)]
    print_row(
        python,
        hz,
        *(f"{statistics.median(column):.1f}" for column in zip(*rounds, strict=True)),
        spread([ours / theirs for ours, theirs in rounds]),
        0.33 if python.minor >= 14 else 1 if python.minor >= 12 else 1.2,
    )


def main():
    os.sched_setaffinity(0, {OTHER_CPU})
    print_heading(
        "Microseconds of BPF for each sample", "Python", "Hz", "pitviper", "Walk", "Ratio", "Goal"
    )
    with tempfile.TemporaryDirectory() as folder:
        for python in [Python(name) for name in sys.argv[1:]] or PYTHONS:
            for hz in (99, 999):
                measure(python, hz, Path(folder) / "bench.pvp")


if __name__ == "__main__":
    main()
