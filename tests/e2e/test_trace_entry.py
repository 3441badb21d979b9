"""Asking a running process to load the hook cuts none of its calls short."""

import os
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.environment import CONDA_314, DEBIAN, IS_FULL, PITVIPER, Python, on
from harness.obedient import assert_alive_and_silent, has_hook_library, obedient, order
from harness.processes import until, workload_command
from harness.scopes import Namespace, only_child
from harness.tracing import Tracing, attach, calls, refusal, traceable

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

WITH_MODULE = {"IMPORT_PITVIPER": "1"}
SMALL = ("--max-stacks", 8192, "--max-threads", 512)
PYTHONS_OWN = ("sleep", "event", "read", "select", "accept", "asyncio", "spinning")
FUTEX = "202"


def await_wait(target):
    """The GIL's futex doesn't count, so a main thread that has yet to reach its wait is let run."""
    path = Path(f"/proc/{target.pid}/syscall")
    until(lambda: path.read_text().split()[0] not in ("running", FUTEX))


@pytest.mark.parametrize(
    ("python", "way"),
    [
        *((DEBIAN, way) for way in (*PYTHONS_OWN, "terminal", "uvloop", "gevent")),
        *((Python("3.9"), way) for way in ("sleep", "event", "select")),
        *((CONDA_314, way) for way in ("event", "sleep")),
    ],
    ids=str,
)
def test_a_wait_that_resumes_is_woken_and_goes_on(tmp_path, python, way):
    with traceable(python, "main_waits", way, env=WITH_MODULE) as target:
        with attach(tmp_path, target, *SMALL) as tracing:
            until(lambda: target.go()["is_traced"])
            report = tracing.stop().report

        assert target.go()["early"] == 0
    assert calls(report, "leaf") > 0


@on([DEBIAN, CONDA_314])
@pytest.mark.parametrize(
    "way", ["c_sleep", "c_read", "c_poll", "long_write", "long_send", "whole_recv", "raw_terminal"]
)
def test_a_call_that_would_not_resume_gets_no_signal(tmp_path, python, way):
    with traceable(python, "main_waits", way, env=WITH_MODULE) as target:
        await_wait(target)
        with attach(tmp_path, target, *SMALL) as tracing:
            target.go()
            report = tracing.stop(status=1).report

        assert target.go()["early"] == 0
        assert not has_hook_library(target.pid)
    assert "never took the hook" in " ".join(report["notes"])


@pytest.mark.parametrize("way", ["alternating", "short_c_sleeps"])
def test_a_thread_that_goes_in_and_out_of_such_calls_is_entered_between_them(tmp_path, way):
    with traceable(DEBIAN, "main_waits", way) as target:
        for _ in range(50 if IS_FULL else 4):
            with attach(tmp_path, target, *SMALL) as tracing:
                until(lambda: target.go()["is_traced"])
                tracing.stop()

        assert target.go()["early"] == 0


@on([Python("3.8"), DEBIAN, Python("3.13")])
def test_a_programs_own_handler_of_the_signal_is_not_called(tmp_path, python):
    with obedient(python, env=WITH_MODULE) as target:
        order(target, "import signal; seen = []")
        order(target, "signal.signal(signal.SIGURG, lambda *_: seen.append(1))")
        with attach(tmp_path, target, *SMALL) as tracing:
            order(target, "leaves(1)")
            tracing.stop(status=1)

        assert order(target, "result = seen") == []


def test_with_pep_768_a_thread_that_waits_for_input_gets_no_signal(tmp_path):
    with obedient(CONDA_314, env=WITH_MODULE) as target:
        order(
            target, "import signal; ends = os.pipe2(os.O_NONBLOCK); signal.set_wakeup_fd(ends[1])"
        )
        with attach(tmp_path, target, *SMALL) as tracing:
            order(target, "leaves(2)")
            assert calls(tracing.stop().report, "leaf") == 2

        assert order(target, "os.write(ends[1], b'.'); result = list(os.read(ends[0], 9))") == [46]


def test_only_the_main_thread_is_asked_and_the_note_says_how_to_reach_it(tmp_path):
    with traceable(CONDA_314, "main_waits", "event") as target:
        with attach(tmp_path, target, *SMALL) as tracing:
            target.go()
            notes = " ".join(tracing.stop(status=1).report["notes"])

        assert not has_hook_library(target.pid)
    assert "With 'import pitviper' in the application, pitviper can wake that thread" in notes


def test_a_main_thread_whose_state_can_be_freed_is_not_written_to(tmp_path):
    program = """if 1:
        import time, warnings
        warnings.simplefilter("ignore")
        def fork():
            pids.append(os.fork() or time.sleep(1000))
        pids = []
        in_threads(1, fork)
        result = pids[0]
    """
    with obedient(CONDA_314) as target:
        child = SimpleNamespace(pid=order(target, program))
        until(lambda: Path(f"/proc/{child.pid}/syscall").read_text().startswith("230 "))

        assert "was forked from a second thread" in refusal(tmp_path, child)


def test_a_killed_tracers_script_stays_for_a_process_that_has_yet_to_run_it(tmp_path):
    """In a mount namespace with a /run of its own, so that no other trace clears it."""
    with Namespace() as namespace:
        namespace.run("mount -t tmpfs -o mode=755 none /run")
        run = Path(f"/proc/{only_child(namespace.pid)}/root/run")

        def trace_another():
            for folder in run.iterdir():
                os.utime(folder, (0, 0))
            namespace.run_pitviper(
                "trace", "-o", tmp_path / "b.pvp", "--", CONDA_314.path, "-c", ""
            )

        command = workload_command(CONDA_314, "obedient")
        with namespace.start(command, stderr=subprocess.PIPE) as target:
            pid = order(target, "result = os.getpid()")
            program = [*namespace.enter, PITVIPER]
            with Tracing(tmp_path / "a.pvp", "-p", pid, program=program) as tracing:
                os.kill(only_child(tracing.pid), signal.SIGKILL)
                tracing.process.wait()
            trace_another()

            assert len(list(run.iterdir())) == 1
            assert_alive_and_silent(target)
            target.process.wait()
        trace_another()

        assert not list(run.iterdir())
