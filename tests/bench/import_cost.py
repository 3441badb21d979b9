"""How the time and memory of a report grow with a collapsed file. It needs no root."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.environment import PITVIPER

ROUNDS = 3
DEPTH = 20
MEGABYTE = 10**6


def spell_stack(number):
    """Stacks share their outer frames, as a program's do, and each has a few of its own."""
    lines = [number >> 2 * level & 3 for level in reversed(range(DEPTH))]
    return ";".join(f"m{level}.py:Shop.step:{line}" for level, line in enumerate(lines))


def write_file(path, size_mb, stack_cnt):
    """With no count of stacks, every line is another. Returns how many were written."""
    chance, seen = random.Random(1), set()
    with open(path, "w") as file:
        written = 0
        while written < size_mb * MEGABYTE:
            number = chance.randrange(stack_cnt) if stack_cnt else len(seen)
            seen.add(number)
            written += file.write(f"tid:1;{spell_stack(number)} 1\n")
    return len(seen)


def measure(path):
    """Returns seconds and peak megabytes, which a small parent keeps from being its own."""
    start = time.monotonic()
    command = ["/usr/bin/time", "-f", "%M", PITVIPER, "report", path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.monotonic() - start, int(result.stderr) * 1024 / MEGABYTE


print("| File | Distinct stacks | Seconds | Ratio | Peak memory |\n|---|---|---|---|---|")
with tempfile.TemporaryDirectory() as folder:
    for stack_cnt in (10_000, None):
        first_seconds = None
        for size_mb in (50, 500):
            path = os.path.join(folder, "stacks")
            distinct_cnt = write_file(path, size_mb, stack_cnt)
            seconds, peak_mb = min(measure(path) for _ in range(ROUNDS))
            first_seconds = first_seconds or seconds
            print(
                f"| {size_mb} MB | {distinct_cnt:,} | {seconds:.2f} "
                f"| {seconds / first_seconds:.1f} | {peak_mb:.0f} MB |"
            )
