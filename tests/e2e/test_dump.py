"""dump, which needs no BPF."""

import itertools
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness.capture import run_pitviper
from harness.environment import DEBIAN, EVERY, FREE_THREADED, WORKLOADS, on
from harness.expectations import dump, threads_by_name
from harness.processes import Target, until, workload
from harness.progress import await_reading, await_spinning
from harness.unprivileged import NOBODY, pitviper_as_nobody

pytestmark = pytest.mark.usefixtures("ptrace")


@on(EVERY)
def test_each_thread_has_its_name_state_and_stack(python):
    with workload(python, "parked") as target:
        await_reading(target.pid)
        (process,) = dump(target.pid)
        tids = {int(tid) for tid in os.listdir(f"/proc/{target.pid}/task")}
    threads = threads_by_name(process)

    assert {thread["tid"] for thread in threads.values()} == tids
    for name, state in [
        ("on_lock", "lock_wait"),
        ("on_pipe", "io_wait"),
        ("in_sleep", "sleep"),
        ("in_selector", "idle"),
    ]:
        assert threads[name]["state"] == state
        assert name in [frame["name"] for frame in threads[name]["stack"]]
    assert process["gil"] == {"enabled": not python.free_threaded, "holders": [], "waiters": []}


def ticker_wants_the_gil(process):
    return threads_by_name(process)["ticker"]["tid"] in process["gil"]["waiters"]


@on(EVERY)
@pytest.mark.every_python
def test_a_deadlock_and_who_holds_and_wants_the_gil(python):
    with workload(python, "deadlock", env={"PYTHON_GIL": "1"}) as target:
        truth = target.go()
        await_spinning(truth["tid"])
        # A waiter wakes every 5 ms, and is rightly shown as running until it has had a CPU.
        process = until(lambda: dump(target.pid)[0], ticker_wants_the_gil)
        text = run_pitviper("dump", "-p", target.pid).stdout
    threads = threads_by_name(process)
    hog, expected = threads["hog"], truth["stack"]

    for name in ("left", "right"):
        assert threads[name]["state"] == "lock_wait"
        assert threads[name]["stack"][-1]["name"] == "take_both"
    assert hog["state"] == "cpu" and hog["steady"]
    assert [[f["file"], f["name"].split(".")[-1], f["line"]] for f in hog["stack"]] == expected
    assert process["gil"]["holders"] == [hog["tid"]]
    assert f"GIL: held by hog (TID {hog['tid']})" in text
    assert re.search(
        r"left \(TID \d+\): lock wait\n    deadlock.py:take_both:\d+\n    threading", text
    )


@on(FREE_THREADED)
def test_without_a_gil_nobody_holds_it(python):
    with workload(python, "deadlock") as target:
        target.go()
        assert dump(target.pid)[0]["gil"]["holders"] == []
        assert "GIL: disabled" in run_pitviper("dump", "-p", target.pid).stdout


@on([DEBIAN, *FREE_THREADED])
def test_a_busy_threads_stack_is_a_real_one_or_marked(python):
    with workload(python, "busy_calls", "endless") as target:
        await_spinning(target.pid)
        threads = [dump(target.pid)[0]["threads"][0] for _ in range(20)]
    real = {tuple(edge) for edge in target.ready["edges"]}
    stacks = [
        [frame["name"] for frame in thread["stack"]] for thread in threads if thread["steady"]
    ]
    busy = [names[1:] for names in stacks if "churn" in names]

    assert busy
    for names in busy:
        assert set(itertools.pairwise(names)) <= real


def test_a_stopped_process_is_read_and_stays_stopped():
    with workload(DEBIAN, "parked") as target:
        os.kill(target.pid, signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        thread = threads_by_name(dump(target.pid)[0])["on_pipe"]
        assert "T (stopped)" in Path(f"/proc/{target.pid}/status").read_text()

    assert (thread["state"], thread["stack"][-1]["name"]) == ("other", "on_pipe")


def test_the_target_never_notices():
    with workload(DEBIAN, "parked") as target:
        tasks = [
            task
            for task in Path(f"/proc/{target.pid}/task").iterdir()
            if task.name != str(target.pid)
        ]
        before = [(task / "schedstat").read_text() for task in tasks]
        dump(target.pid)
        assert [(task / "schedstat").read_text() for task in tasks] == before


def test_ptrace_rights_are_enough():
    with workload(DEBIAN, "parked") as target:
        with pitviper_as_nobody("sys_ptrace", "dac_read_search") as options:
            assert threads_by_name(dump(target.pid, **options)[0])["on_pipe"]["state"] == "io_wait"
        with pitviper_as_nobody("sys_ptrace") as options:
            partial = json.loads(run_pitviper("dump", "-p", target.pid, "--json", **options).stdout)
        with pitviper_as_nobody() as options:
            refused = run_pitviper("dump", "-p", target.pid, status=1, **options)

    assert threads_by_name(partial["processes"][0])["on_pipe"]["stack"][-1]["name"] == "on_pipe"
    assert "CAP_DAC_READ_SEARCH" in partial["notes"][0]
    assert re.search("needs ptrace rights.*sudo", refused.stderr)


def test_a_user_can_dump_their_own_process_with_no_privilege():
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    # Lets any process of the same user read it, whatever Yama's setting.
    script = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, -1, 0, 0, 0); print({}); input()"
    with (
        Target([*as_nobody, DEBIAN.path, "-u", "-c", script], cwd="/") as target,
        pitviper_as_nobody() as options,
    ):
        (thread,) = dump(target.pid, **options)[0]["threads"]

    assert (thread["name"], thread["stack"][0]["name"]) == ("MainThread", "<module>")


def test_names_stay_text():
    script = (
        "import threading; threading.current_thread().name = 'a\\x1b[2J\\nb'\n"
        "exec(compile('print({}); input()', '\\x1b]0;x\\x07.py', 'exec'))"
    )
    with Target([DEBIAN.path, "-u", "-c", script, "\x1b[31m"], cwd=WORKLOADS) as target:
        text = run_pitviper("dump", "-p", target.pid).stdout

    assert r"a\x1b[2J\x0ab (TID" in text and r"\x1b]0;x\x07.py:<module>:1" in text
    assert not set(text) & set("\x1b\x07")


def test_what_is_not_python_is_an_error():
    with Target(["sh", "-c", "echo {}; read line"]) as shell:
        assert "is not Python" in run_pitviper("dump", "-p", shell.pid, status=1).stderr
