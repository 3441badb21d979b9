"""What tracing adds to a call: `make bench`, as root, on an otherwise idle machine.

Three like processes take short turns on one CPU: one alone, one under the rival, and one traced.
Figures are medians, with the quartiles. docs/performance.md explains the method.
Arguments choose feeds, such as 3.14-hook.
"""

import os
import statistics
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from record_cost import HERE, OTHER_CPU, TARGET_CPU

from harness.environment import TOOLS
from harness.processes import Target
from harness.tracing import HOOK_FEEDS, MODULE_FOLDER, USDT_FEEDS, attach

ROUNDS = 150
CALL_COUNTS = {"hook": 60_000, "usdt": 6_000}


def start_target(feed):
    command = ["taskset", "--cpu-list", TARGET_CPU, feed.python.path, HERE / "calls.py"]
    return Target([*command, CALL_COUNTS[feed.via]], env={"PYTHONPATH": str(MODULE_FOLDER)})


def time_calls(target, how="plain"):
    target.process.stdin.write(f"{how}\n".encode())
    return target.receive()


def empty_probes(target, feed):
    if feed.via == "hook":
        return nullcontext()
    probes = ["function__return", *(["function__entry"] if feed.is_timed else [])]
    return Target([TOOLS / "empty_probes", target.pid, feed.python.path, *probes])


def quartiles(values):
    low, middle, high = statistics.quantiles(values)
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def measure_feed(folder, feed):
    how = "cprofile" if feed.via == "hook" else "plain"
    with (
        start_target(feed) as alone,
        start_target(feed) as rival,
        start_target(feed) as traced,
        empty_probes(rival, feed),
        attach(folder, traced, "--via", feed.via) as tracing,
    ):
        rounds = [
            (time_calls(alone), time_calls(rival, how), time_calls(traced)) for _ in range(ROUNDS)
        ]
        capture = tracing.stop()
        afterwards = [time_calls(traced) / time_calls(alone) for _ in range(ROUNDS // 3)]
    columns = [[plain, theirs - plain, ours - plain] for plain, theirs, ours in rounds]
    times = " | ".join(f"{statistics.median(c):.0f}" for c in zip(*columns, strict=True))
    ratios = [ours / theirs for _, theirs, ours in columns]
    goal = 1.0 if feed.via == "hook" else 1.5 if feed.is_timed else 2.5
    shown = capture.function("many_calls")["cpu_total"] / CALL_COUNTS[feed.via] / ROUNDS
    after = statistics.median(afterwards)
    print(f"| {feed} | {times} | {quartiles(ratios)} | {goal} | {shown:.0f} | {after:.2f} |")


def main():
    os.sched_setaffinity(0, {OTHER_CPU})
    print("\nNanoseconds for each call. The rival is cProfile, or for usdt an empty BPF program.\n")
    print("| Feed | plain | rival adds | pitviper adds | ratio | goal | shown | afterwards |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for feed in HOOK_FEEDS + USDT_FEEDS:
            if str(feed) in sys.argv[1:] or not sys.argv[1:]:
                measure_feed(Path(folder), feed)


if __name__ == "__main__":
    main()
