"""What `agent --all` costs: `make bench`, as root, on an idle machine. With --soak, for 20 minutes.

It runs in a PID namespace of its own. docs/performance.md explains the method.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from measuring import HERE, cpu_seconds, descriptors, timed_programs

from harness.capture import Capture
from harness.environment import DEBIAN, PITVIPER
from harness.processes import Child, Target, read_line
from harness.scopes import Namespace, only_child

WARM_UP_SECONDS, ROUND_SECONDS, SOAK_MINUTES = 5, 30, 20


def memory_mb(pids):
    """What is mapped from the maps is counted once, with them."""
    maps = sum(facts["memlock"] for facts in descriptors(pids[0], "map").values())
    own = 0
    for pid in pids:
        for mapping in re.split(
            r"^(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text(), flags=re.M
        )[1:]:
            if "bpf-map" not in mapping:
                own += 1024 * int(re.search(r"^Pss:\s+(\d+)", mapping, re.M)[1])
    return own / 1e6, maps / 1e6


@contextmanager
def agent_on_host(folder, life_seconds):
    """Yields the agent's pids, and the crowd."""
    with (
        Namespace() as namespace,
        namespace.start([DEBIAN.path, HERE / "host_crowd.py", life_seconds]) as crowd,
    ):
        command = [
            *namespace.enter,
            PITVIPER,
            "agent",
            "--all",
            "--dir",
            folder,
            "--listen",
            "127.0.0.1:0",
            "--no-auth",
            "--interval",
            "15s",
        ]
        with Child(command, stderr=subprocess.PIPE) as agent:
            while "ready" not in read_line(agent.process.stderr):
                assert agent.process.poll() is None
            time.sleep(WARM_UP_SECONDS)
            pid = only_child(agent.pid)
            yield [pid, only_child(pid)], crowd


def measure(folder, life_seconds):
    with agent_on_host(folder, life_seconds) as (pids, crowd), timed_programs():
        start, started, cpu = time.monotonic(), crowd.go(), sum(map(cpu_seconds, pids))
        time.sleep(ROUND_SECONDS)
        elapsed = time.monotonic() - start
        own = (sum(map(cpu_seconds, pids)) - cpu) / elapsed
        kernel = (
            sum(facts["run_time_ns"] for facts in descriptors(pids[0], "prog").values())
            / 1e9
            / elapsed
        )
        own_mb, maps_mb = memory_mb(pids)
        start_rate = (crowd.go() - started) / elapsed
    processes = Capture(Path(folder)).report["processes"]
    words = [process["command"].split()[-1] for process in processes if process["python"]]
    found = {int(word) for word in words if word.isdigit() and int(word) > started}
    # The last interval may not have been written.
    due_count = max(found) - started
    print(
        f"| {life_seconds} s | {start_rate:.0f} | {100 * own:.2f} | {100 * kernel:.2f}"
        f" | {own_mb:.0f} + {maps_mb:.0f} | {len(found)} of {due_count} |",
        flush=True,
    )


def measure_outsider(folder):
    command = ["taskset", "--cpu-list", 0, DEBIAN.path, HERE / "ping_pong.py"]
    with agent_on_host(folder, 0.1) as (pids, _), Target(command) as outsider, timed_programs():
        outsider.go()
        programs = sorted(descriptors(pids[0], "prog").values(), key=lambda facts: facts["run_cnt"])
    # These three run at each switch or wake-up, far more than the rest.
    switch_count = programs[-1]["run_cnt"]
    total_ns = sum(facts["run_time_ns"] for facts in programs[-3:])
    print(f"\nOutside the target: {total_ns / switch_count:.0f} ns a switch, with its wake-up")


def soak(folder):
    with agent_on_host(folder, 2) as (pids, _):
        for minute in range(SOAK_MINUTES + 1):
            own_mb, maps_mb = memory_mb(pids)
            open_count = len(os.listdir(f"/proc/{pids[0]}/fd"))
            print(
                f"minute {minute}: {own_mb:.1f} + {maps_mb:.1f} MB, {open_count} descriptors",
                flush=True,
            )
            time.sleep(60 if minute < SOAK_MINUTES else 0)


def main():
    with tempfile.TemporaryDirectory() as folder:
        if "--soak" in sys.argv:
            return soak(folder)
        print("| Life | starts a second | own CPU | BPF | MB, own + maps | found |")
        print("|---|---|---|---|---|---|")
        for life_seconds in (0.05, 2, 10):
            measure(f"{folder}/{life_seconds}", life_seconds)
        return measure_outsider(folder)


if __name__ == "__main__":
    main()
