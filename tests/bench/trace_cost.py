"""What tracing adds to a call: `make bench`, as root, on an otherwise idle machine.

One process is timed plain, under its rival and under pitviper in turn, round after round. Figures
are medians, with the lowest and highest round. docs/performance.md explains the method.
Arguments choose feeds, such as 3.14-hook.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from record_cost import HERE, OTHER_CPU, TARGET_CPU, spread

from harness.environment import TOOLS
from harness.processes import Target
from harness.tracing import HOOK_FEEDS, MODULE_FOLDER, USDT_FEEDS, attach

ROUNDS = 7
# Each figure is the best of these, since the host's noise only ever adds.
TRIES = 5
CALL_COUNTS = {"hook": 300_000, "usdt": 30_000}


def measure(target, how="plain"):
    def once():
        target.process.stdin.write(f"{how}\n".encode())
        return target.receive()

    times = [once() for _ in range(TRIES)]
    return min(times), statistics.mean(times)


def under_empty_probes(target, feed):
    probes = ["function__return", *(["function__entry"] if feed.is_timed else [])]
    with Target([TOOLS / "empty_probes", target.pid, feed.python.path, *probes]) as holder:
        time_ns, _ = measure(target)
        holder.process.stdin.close()
        holder.process.wait()
    return time_ns


def one_round(folder, target, feed):
    """Returns, for each call: plain and added times, and what the report shows against the truth."""
    plain, plain_mean = measure(target)
    rival = (
        measure(target, "cprofile")[0] if feed.via == "hook" else under_empty_probes(target, feed)
    )
    with attach(folder, target, "--via", feed.via) as tracing:
        traced, _ = measure(target)
        capture = tracing.stop()
    shown = capture.function("many_calls")["cpu_total"] / TRIES / CALL_COUNTS[feed.via]
    return plain, rival - plain, traced - plain, shown / plain_mean


def measure_feed(folder, feed):
    command = ["taskset", "--cpu-list", TARGET_CPU, feed.python.path, HERE / "calls.py"]
    with Target(
        [*command, CALL_COUNTS[feed.via]], env={"PYTHONPATH": str(MODULE_FOLDER)}
    ) as target:
        plain, rival, ours, shown = zip(
            *(one_round(folder, target, feed) for _ in range(ROUNDS)), strict=True
        )
    goal = 1.0 if feed.via == "hook" else 1.5 if feed.is_timed else 2.5
    ratios = [a / b for a, b in zip(ours, rival, strict=True)]
    times = " | ".join(f"{statistics.median(column):.0f}" for column in (plain, rival, ours))
    print(f"| {feed} | {times} | {spread(ratios)} | {goal} | {spread(shown, 1)} |", flush=True)


def main():
    os.sched_setaffinity(0, {OTHER_CPU})
    print("\nNanoseconds for each call. The rival is cProfile, or for usdt an empty BPF program.\n")
    print("| Feed | plain | rival adds | pitviper adds | ratio | goal | shown / plain |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for feed in HOOK_FEEDS + USDT_FEEDS:
            if str(feed) in sys.argv[1:] or not sys.argv[1:]:
                measure_feed(Path(folder), feed)


if __name__ == "__main__":
    main()
