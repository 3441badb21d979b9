"""Calls that pitviper missed by coming late never leave a trace that claims to be exact."""

import pytest

from harness.environment import DEBIAN, DEBIAN_39, on
from harness.processes import Target, until
from harness.tracing import MODULE_FOLDER, attach, stopped, thread_states

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

READY = "print('{}', flush=True); input()\n"
# Its last two steps run with no Python frame, as the start of a program does.
LINGERS_AT_EXIT = """
import atexit, os
atexit.register(lambda: None)
atexit.register(os.read, 0, 1)
atexit.register(os.write, 1, b"{}\\n")
"""
OUTLIVES_FIRST_THREAD = """
import ctypes, os, threading
def successor():
    while ") Z " not in open(f"/proc/{os.getpid()}/stat").read():
        os.sched_yield()
    os._exit(0)
threading.Thread(target=successor).start()
ctypes.CDLL(None).pthread_exit(0)
"""


def test_a_child_without_the_hook_that_came_and_went_unseen(tmp_path):
    program = f"""import pitviper, subprocess, sys; {READY}
subprocess.run([sys.executable, "-I", "-c", "pass"], check=True); {READY}"""
    with (
        Target([DEBIAN.path, "-c", program], env={"PYTHONPATH": str(MODULE_FOLDER)}) as target,
        attach(tmp_path, target) as tracing,
    ):
        with stopped(tracing):
            target.go()
        report = tracing.stop().report

    assert "calls" in report["estimated"]
    assert "ran without the hook" in tracing.messages


@on([DEBIAN_39, DEBIAN])
def test_probes_that_come_when_the_program_is_over(tmp_path, python):
    program = f"""import os, sys; {READY}
(lambda: None)()
os.execv(sys.executable, [sys.executable, "-c", {LINGERS_AT_EXIT!r}])"""
    with (
        Target([python.path, "-c", program]) as target,
        attach(tmp_path, target, "--via", "usdt") as tracing,
    ):
        with stopped(tracing):
            target.go()
        until(lambda: thread_states(tracing) == {"S"})
        target.send()
        report = tracing.wait().report

    assert "calls" in report["estimated"]
    assert "first thread" not in tracing.messages


def test_probes_that_end_with_the_first_thread_just_before_the_process(tmp_path):
    with (
        Target([DEBIAN.path, "-c", READY + OUTLIVES_FIRST_THREAD]) as target,
        attach(tmp_path, target, "--via", "usdt") as tracing,
    ):
        target.send()
        report = tracing.wait().report

    assert "calls" in report["estimated"]
    assert "lost the first thread" in tracing.messages
