"""Rounds of attaching to live services, with pitviper killed or stopped at random moments.

PITVIPER_FULL_TESTS=1 gives 1,000 rounds.
"""

import contextlib
import os
import random
import resource
import signal
import subprocess
import time
from collections import Counter

import pytest

from harness.environment import CONDA_314, DEBIAN, IS_FULL, PITVIPER, TIMEOUT_S, Python
from harness.obedient import has_given_back, has_hook_library, status_kib
from harness.processes import Child, read_line, until
from harness.tracing import traceable

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed, pytest.mark.longest]

ROUND_COUNT = 1000 if IS_FULL else 10
MIB = 1 << 20
OPEN = [(DEBIAN, "ordinary"), (CONDA_314, "none"), (Python("3.14t"), "ordinary")]
CLOSED = [(DEBIAN, "refusing"), (CONDA_314, "killing")]
ENDINGS = ("interrupt", "kill", "stop and go on", "stop and kill")
OPTIONS = ((), ("--tasks",), ("--builtins",))


def set_limits(pid, chance):
    """Soft limits, which can be raised again. The tight ones leave the program itself enough."""
    tight = {
        resource.RLIMIT_AS: status_kib(pid, "VmPeak") * 1024 + chance.choice([3, 5, 64]) * MIB,
        resource.RLIMIT_NOFILE: len(os.listdir(f"/proc/{pid}/fd")) + chance.choice([2, 8]),
        resource.RLIMIT_FSIZE: 0,
    }
    for kind, value in tight.items():
        hard = resource.prlimit(pid, kind)[1]
        resource.prlimit(pid, kind, (value if chance.random() < 0.3 else hard, hard))


def await_leaving(target):
    until(lambda: not target.go()["left"] and has_given_back(target.pid, was_killed=True), poll_s=0)


def run_round(folder, targets, chance, entry_s):
    """Returns how long pitviper last took to announce a trace, and how this round went."""
    pids = ",".join(str(target.pid) for target in targets)
    sizes = ("--max-stacks", 8192, "--max-threads", 512)
    command = [PITVIPER, "trace", "-p", pids, "-o", folder / "a.pvp", *sizes]
    ending = chance.choice(ENDINGS) if entry_s else "interrupt"
    start_s = time.monotonic()
    with Child([*command, *chance.choice(OPTIONS)], stderr=subprocess.PIPE) as tracer:
        if ending == "interrupt":
            read_line(tracer.process.stderr)
            entry_s = time.monotonic() - start_s
        else:
            # The moment is the test's input. The first half of the start only loads BPF.
            time.sleep(chance.uniform(0.5, 1.3) * entry_s)
        if ending.startswith("stop"):
            tracer.process.send_signal(signal.SIGSTOP)
        # A stopped pitviper must not keep any of them from answering.
        states = [] if ending == "kill" else [target.go() for target in targets]
        is_in = any(state["left"] for state in states) if states else "not asked"
        tracer.process.send_signal(signal.SIGKILL if "kill" in ending else signal.SIGINT)
        tracer.process.send_signal(signal.SIGCONT)
        messages = tracer.process.communicate(timeout=TIMEOUT_S)[1]
        assert tracer.process.returncode in (0, 1, -signal.SIGKILL, -signal.SIGINT), messages
    for target in targets:
        await_leaving(target)
    return entry_s, (ending, is_in)


def sizes_kib(targets):
    return [status_kib(target.pid, "VmSize") for target in targets]


def growth_kib(targets, earlier_kib):
    return [now - then for now, then in zip(sizes_kib(targets), earlier_kib, strict=True)]


def descriptor_count(target):
    return len(os.listdir(f"/proc/{target.pid}/fd"))


def test_services_stay_alive_and_correct_and_get_their_address_space_back(tmp_path):
    chance, outcomes = random.Random(1), Counter()
    with contextlib.ExitStack() as stack:
        targets = [
            stack.enter_context(traceable(python, "hardened_service", kind, stderr=subprocess.PIPE))
            for python, kind in OPEN + CLOSED
        ]
        for target in targets:
            until(target.go, lambda state: state["answers"] > 50)
        untouched_kib = sizes_kib(targets)
        descriptor_counts = [descriptor_count(target) for target in targets]
        entry_s, _ = run_round(tmp_path, targets, chance, None)
        loaded_kib = sizes_kib(targets)
        before = [target.go() for target in targets]
        for _ in range(ROUND_COUNT):
            for target in targets:
                set_limits(target.pid, chance)
            entry_s, outcome = run_round(tmp_path, targets, chance, entry_s)
            outcomes[outcome] += 1

        print(f"address space grew by {growth_kib(targets, untouched_kib)} KiB in all")
        print(f"rounds by (ending, whether the hook was in): {dict(outcomes)}")
        # The library stays after the first round. test_trace_limits.py bounds that.
        assert max(growth_kib(targets, untouched_kib if IS_FULL else loaded_kib)) <= 1024
        assert [target for target in targets if has_hook_library(target.pid)] == targets[
            : len(OPEN)
        ]
        for target, first, count in zip(targets, before, descriptor_counts, strict=True):
            last = target.go()
            assert (last["wrong"], last["answers"] > first["answers"]) == (0, True)
            # Up to 2,000 containers, with their buffers, may be waiting for a collection.
            assert last["blocks"] - first["blocks"] < 4000
            # A request that a killed pitviper left may be opening its script just now.
            until(lambda target=target, count=count: descriptor_count(target) == count)
            target.process.stdin.close()
            assert target.process.stderr.read() == b""
