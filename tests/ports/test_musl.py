"""What is particular to musl. scripts/test-ports runs the usual interpreter tests on it too."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.capture import seconds
from harness.environment import MUSL, WORKLOADS
from harness.native import AS_A_WHEEL
from harness.processes import record_one_round, workload
from harness.tracing import attach, calls, refusal, traceable

pytestmark = pytest.mark.usefixtures("bpf")

HEADER = Path("/usr/include/x86_64-linux-gnu/asm/unistd_64.h")
OWN_CALLS = ["select", "pselect6", "getpid", "gettid", "clock_gettime"]
# As the manual lists them.
USUAL_CALLS = ["openat", "fstat", "newfstatat", "lseek", "read", "close", "mmap", "mprotect"]
USUAL_CALLS += ["brk", "futex", "rt_sigreturn", "write", "ioctl", "madvise", "munmap"]
MUSL_CALLS = ["open", "fcntl", "rt_sigprocmask", "rt_sigaction", "membarrier"]


def allowing(names):
    numbers = dict(re.findall(r"__NR_(\w+) (\d+)", HEADER.read_text()))
    return traceable(MUSL, "filtered_calls", *(numbers[name] for name in names))


def test_the_listed_calls_are_all_that_a_trace_takes(tmp_path):
    with allowing(OWN_CALLS + USUAL_CALLS + MUSL_CALLS) as target:
        with attach(tmp_path, target) as tracing:
            target.go()
            assert calls(tracing.stop().report, "tiny") == 1000
        target.go()


@pytest.mark.parametrize("call", MUSL_CALLS)
def test_a_filter_that_kills_for_a_call_of_the_loader_is_named(tmp_path, call):
    with allowing({*OWN_CALLS, *USUAL_CALLS, *MUSL_CALLS} - {call}) as target:
        assert f"may kill it for the system call {call}," in refusal(tmp_path, target)
        target.go()


def test_a_library_that_is_loaded_late_has_its_frames(tmp_path):
    files = [WORKLOADS / "native_chain.c", "-o", tmp_path / "native_chain.so"]
    subprocess.run(["musl-gcc", *AS_A_WHEEL, f"-I{MUSL.include_dir}", *files], check=True)
    with workload(MUSL, "late_library", tmp_path) as target:
        capture, _ = record_one_round(tmp_path, target, "--native", "-F", 499)
    stacks = [stack for stack in capture.stacks("--clock", "cpu") if stack.has("callback")]
    in_order = re.compile(r":work:.*:outer\b.*:middle\b.*:callback:")

    # The rest is in musl itself, which has no tables to unwind by.
    assert seconds(s for s in stacks if in_order.search(";".join(s.frames))) > 0.7 * seconds(stacks)
