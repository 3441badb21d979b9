"""A seccomp filter never makes a trace kill its target, whenever the filter comes."""

import mmap
import signal
import subprocess
from pathlib import Path

import pytest

from harness.capture import run_pitviper
from harness.environment import CONDA_314, DEBIAN, EVERY, WORKLOADS, Python, on
from harness.obedient import (
    assert_alive_and_silent,
    block_count,
    has_hook_library,
    launched_obedient,
    obedient,
    order,
)
from harness.processes import until
from harness.tracing import assert_exact, attach, calls, calls_of_hook, refusal

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

# The least with which the workload can fork a child that makes calls.
FORKING = "read write exit_group clone wait4 set_robust_list gettid getpid getrandom futex brk"
FORKING += " openat fstat newfstatat close"


def other_threads(pid):
    return [task for task in Path(f"/proc/{pid}/task").iterdir() if task.name != str(pid)]


def is_in_futex(task):
    """With no time limit, as there is on a wait for the GIL."""
    words = (task / "syscall").read_text().split()
    return words[0] == "202" and words[4] == "0x0"


def trace_leaves(folder, target, *arguments):
    with attach(folder, target, *arguments) as tracing:
        order(target, "leaves(2000)")
        report = tracing.stop().report
    assert calls(report, "leaf") == 2000
    assert_exact(report)


@on(EVERY)
@pytest.mark.every_python
def test_the_listed_calls_are_all_that_a_trace_takes(tmp_path, python):
    with obedient(python) as target:
        order(target, f"sandbox.allow_only('kill', {calls_of_hook(python)!r})")
        trace_leaves(tmp_path, target, "--tasks", "--builtins")

        until(lambda: order(target, "leaves(1)") or not block_count(target.pid))
        assert_alive_and_silent(target)


@pytest.mark.parametrize(
    ("python", "call"),
    [
        *((CONDA_314, call) for call in ("openat", "lseek", "mprotect", "madvise", "munmap")),
        *((DEBIAN, call) for call in ("rt_sigreturn", "ioctl")),
        (Python("3.14t"), "sched_yield"),
    ],
    ids=str,
)
def test_a_filter_that_kills_for_a_needed_call_is_named_and_the_target_untouched(
    tmp_path, python, call
):
    with obedient(python) as target:
        order(target, f"sandbox.forbid('kill', {call!r})")

        assert f"may kill it for the system call {call}," in refusal(tmp_path, target)
        order(target, "leaves(1)")
        assert not has_hook_library(target.pid)
        assert_alive_and_silent(target)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("'refuse', 'madvise'", "returns an error (Operation not permitted) for the system call"),
        ("'trap', 'madvise'", "may kill it for the system call madvise"),
        ("'ask', 'madvise'", "leaves it to a supervisor"),
        (f"'kill', 'mmap', 3, {mmap.MAP_SHARED}", "may kill it for the system call mmap"),
        (f"'kill', 'mmap', 2, {mmap.PROT_EXEC}", "may kill it for the system call mmap"),
        # The hook's addresses can't be known beforehand.
        ("'kill', 'munmap', 0, 1 << 12", "may kill it for the system call munmap"),
    ],
)
def test_it_says_what_the_filter_would_do_and_doctor_agrees(tmp_path, rule, words):
    with obedient(CONDA_314) as target:
        order(target, f"sandbox.forbid({rule})")
        findings = run_pitviper("doctor", "-p", target.pid).stdout.splitlines()
        (finding,) = (line for line in findings if line.split()[1:2] == ["trace"])

        assert words in refusal(tmp_path, target)
        assert finding.split()[0] == "limited"
        assert words in finding


def test_a_filter_of_one_thread_counts_too(tmp_path):
    with obedient(CONDA_314) as target:
        order(target, "done, never = threading.Event(), threading.Event()")
        work = "sandbox.forbid('kill', 'munmap', all_threads=False), done.set(), never.wait()"
        order(target, f"threading.Thread(target=lambda: ({work})).start(); done.wait()")

        assert "system call munmap" in refusal(tmp_path, target)


@pytest.mark.parametrize("arguments", ["26, 2", "22, 1"], ids=["PR_SET_TSC", "strict mode"])
def test_a_process_that_may_not_read_the_clock_is_declined(tmp_path, arguments):
    with obedient(CONDA_314) as target:
        assert order(target, f"result = sandbox.ctypes.CDLL(None).prctl({arguments})") == 0

        assert "turned off its access to the CPU's clock" in refusal(tmp_path, target)
        assert order(target, "result = 1") == 1


def system_service_calls(group="@system-service"):
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter", group], text=True)
    names = [line.strip() for line in listing.splitlines()[1:] if "#" not in line]
    return " ".join(system_service_calls(name) if "@" in name else name for name in names)


@on([DEBIAN, CONDA_314])
def test_the_filters_of_an_ordinary_service_allow_a_trace(tmp_path, python):
    with obedient(python) as target:
        order(target, "sandbox.deny_write_execute()")
        order(target, "for call in ('memfd_create', 'ftruncate'): sandbox.forbid('kill', call)")
        order(target, f"sandbox.allow_only('kill', {system_service_calls()!r})")

        trace_leaves(tmp_path, target)
        assert_alive_and_silent(target)


def test_an_error_that_does_no_harm_is_no_obstacle(tmp_path):
    with obedient(DEBIAN) as target:
        order(target, "sandbox.forbid('refuse', 'ioctl')")

        trace_leaves(tmp_path, target)


@on([DEBIAN, CONDA_314])
@pytest.mark.parametrize(
    ("rule", "call"),
    [
        ("forbid('kill', 'madvise', 2, 8)", "madvise"),
        (f"forbid('kill', 'mmap', 3, {mmap.MAP_SHARED})", "mmap"),
    ],
)
def test_a_command_that_installs_a_filter_later_survives_with_its_children(
    tmp_path, python, rule, call
):
    with launched_obedient(tmp_path, python) as (tracing, target):
        order(target, f"sandbox.{rule}; leaves(5)")

        assert order(target, "result = in_child(until_hook_leaves)") == 0
        if call == "madvise":  # glibc itself maps a file as shared as Python starts.
            assert order(target, "result = in_new_python()") == 0
        assert order(target, "in_threads(5, leaf); result = 'alive'") == "alive"
        report = tracing.wait().report

    assert f"may kill it for the system call {call}," in " ".join(report["notes"])
    assert "calls" in report["estimated"]
    assert calls(report, "leaf") >= 5


@on([DEBIAN, CONDA_314])
def test_a_child_in_a_sandbox_that_allows_next_to_nothing_survives(tmp_path, python):
    with launched_obedient(tmp_path, python) as (tracing, target):
        order(target, f"sandbox.allow_only('kill', {FORKING!r})")

        assert order(target, "result = [in_child(until_hook_leaves) for _ in range(5)]") == [0] * 5
        notes = tracing.wait().report["notes"]

    assert "In all, a seccomp filter or a limit kept the hook out of 5 processes." in notes


def test_a_refusal_that_comes_late_holds_and_counts_once(tmp_path):
    program = """if 1:
        import signal
        def child():
            os.kill(tracer, signal.SIGCONT)
            until_hook_leaves()
        result = in_child(child)
    """
    with launched_obedient(tmp_path, CONDA_314) as (tracing, target):
        order(target, f"tracer = {tracing.pid}; sandbox.forbid('kill', 'madvise')")
        for _ in range(4):
            tracing.process.send_signal(signal.SIGSTOP)
            assert order(target, program) == 0
        notes = tracing.wait().report["notes"]

    assert "In all, a seccomp filter or a limit kept the hook out of 4 processes." in notes


def test_a_filter_that_only_refuses_a_launched_python_is_named_and_fails_the_trace(tmp_path):
    program = "import os, sandbox, sys; sandbox.forbid('refuse', 'madvise'); "
    program += "os.environ['PYTHONPATH'] = sys.argv[1]; os.execv(sys.executable, sys.argv[2:])"
    script = 'exec env -u PYTHONPATH "$0" -c "$1" "$PYTHONPATH" "$0" -c "print(1)"'
    command = ["sh", "-c", script, DEBIAN.path, program]
    result = run_pitviper(
        "trace", "-o", tmp_path / "a.pvp", "--", *command, cwd=WORKLOADS, status=1
    )

    assert result.stdout == "1\n"
    assert "returns an error (Operation not permitted) for the system call madvise" in result.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_the_hook_keeps_its_memory_where_a_new_filter_forbids_giving_it_back(tmp_path, ending):
    with obedient(CONDA_314) as target:
        with attach(tmp_path, target) as tracing:
            order(target, "leaves(1)")
            # So that a killed tracer can't have seen the filter.
            tracing.process.send_signal(signal.SIGSTOP)
            order(target, "sandbox.forbid('kill', 'munmap')")
            tracing.process.send_signal(ending)
            tracing.stop(signal.SIGCONT, status=0 if ending == signal.SIGINT else -ending)

        until(lambda: not order(target, "leaves(1); result = sys.monitoring.get_tool(4)"))
        assert block_count(target.pid) == 1
        assert_alive_and_silent(target)


def test_a_hook_that_is_refused_for_munmap_does_not_call_it_to_leave(tmp_path):
    with launched_obedient(tmp_path, CONDA_314) as (tracing, target):
        # The threads' stacks and heaps are made beforehand, and only their first calls come later.
        order(target, "import _thread; locks = [_thread.allocate_lock() for _ in range(4)]")
        order(target, "for lock in locks: lock.acquire()")
        start = "_thread.start_new_thread(list, (map(leaves, map(int, iter(lock.acquire, 0))),))"
        order(target, f"for lock in locks: {start}")
        until(lambda: all(map(is_in_futex, other_threads(target.pid))))
        order(target, "sandbox.forbid('kill', 'munmap'); [lock.release() for lock in locks]")

        until(lambda: not order(target, "leaves(1); result = sys.monitoring.get_tool(4)"))
        assert block_count(target.pid) == 1
        assert "system call munmap" in " ".join(tracing.wait().report["notes"])


def test_save_works_where_sleeping_is_forbidden(tmp_path):
    with launched_obedient(tmp_path, CONDA_314) as (tracing, target):
        order(target, "import pitviper; sandbox.forbid('kill', 'clock_nanosleep')")

        assert order(target, f"result = pitviper.save({str(tmp_path / 'own.pvp')!r})") is True
        tracing.wait()
