"""How the time and memory of a report grow with its input. It needs no root."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import print_heading, print_row

from harness.environment import PITVIPER
from harness.host_examples import save_sampled
from harness.trace_builder import Function, Line, Trace

ROUNDS = 3
DEPTH = 20
FUNCTIONS = [Function("Shop.step", f"m{level}.py") for level in reversed(range(DEPTH))]


def stack_of(number):
    """Stacks share their outer frames, as a program's do, and each has a few of its own."""
    return [Line(f, number >> 2 * (DEPTH - 1 - depth) & 3) for depth, f in enumerate(FUNCTIONS)]


def write_collapsed(path, numbers):
    with open(path, "w") as file:
        for number in numbers:
            frames = ";".join(f"{f.file}:{f.name}:{line}" for f, line in stack_of(number))
            file.write(f"tid:1;{frames} 1\n")


def write_capture(path, numbers):
    trace = Trace()
    thread = trace.process(1, {})
    for number in numbers:
        trace.samples[thread.index, trace.node(stack_of(number)), "CPU"].update(time=1000)
    thread.now_ns = 1000 * len(numbers)
    save_sampled(trace, old := path.with_suffix(".old"))
    path.unlink(missing_ok=True)
    subprocess.run([PITVIPER, "export", old, "-f", "capture", "-o", path], check=True)


def measure(path):
    """Returns seconds and peak megabytes, which a small parent keeps from being its own."""
    start = time.monotonic()
    command = ["/usr/bin/time", "-f", "%M", PITVIPER, "report", path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.monotonic() - start, int(result.stderr) * 1024 / 10**6


def repeating(count):
    return random.Random(1).choices(range(10_000), k=count)


def main():
    print_heading(
        "report; the goal is 3 s for a million distinct stacks",
        *("Input", "Distinct stacks", "MB", "Seconds", "Ratio", "Peak memory, MB"),
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stacks"
        for title, write, choose in [
            ("capture", write_capture, range),
            ("collapsed", write_collapsed, range),
            ("collapsed", write_collapsed, repeating),
        ]:
            first_seconds = None
            for numbers in map(choose, (10**5, 10**6)):
                write(path, numbers)
                seconds, peak_mb = min(measure(path) for _ in range(ROUNDS))
                first_seconds = first_seconds or seconds
                sizes = f"{len(set(numbers)):,}", f"{path.stat().st_size / 10**6:.1f}"
                times = f"{seconds:.2f}", f"{seconds / first_seconds:.1f}"
                print_row(title, *sizes, *times, f"{peak_mb:.0f}")


if __name__ == "__main__":
    main()
