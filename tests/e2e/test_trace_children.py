"""The hook in child processes, and beside the user's own start-up code."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness.environment import CONDA_314, DEBIAN, DEBIAN_39, DEPS, WORKLOADS, Python, on, require
from harness.tracing import (
    HOOK_KINDS,
    Feed,
    assert_exact,
    attach,
    by,
    calls,
    trace_command,
    traceable,
)

pytestmark = pytest.mark.usefixtures("bpf")


def leaf_calls_by_process(capture):
    pids = [process["pid"] for process in capture.report["processes"]]
    return +Counter({pid: calls(capture.view("--pid", pid), "leaf") for pid in pids})


@on([DEBIAN, CONDA_314])
@pytest.mark.parametrize(
    ("way", "child_calls"),
    [
        *((way, 500) for way in ("exit", "_exit", "killed", "cut_short", "exec_other")),
        *(("exec_python", 507), ("subprocess", 7), ("spawn", 500), ("forkserver", 500)),
    ],
)
@pytest.mark.untimed
def test_a_childs_calls_are_all_counted_once_however_it_ends(tmp_path, python, way, child_calls):
    capture, _ = trace_command(tmp_path, [python.path, WORKLOADS / "traced_family.py", way])

    assert_exact(capture.report)
    assert sorted(leaf_calls_by_process(capture).values()) == [7, child_calls]


@pytest.mark.untimed
def test_a_forked_childs_stack_begins_with_its_parents(tmp_path):
    capture, _ = trace_command(tmp_path, [CONDA_314.path, WORKLOADS / "traced_family.py", "_exit"])
    (stack,) = {s.names[:5] for s in capture.stacks() if s.has("calls")}

    assert stack == ("<module>", "<lambda>", "in_fork", "last_words", "calls")
    assert calls(capture.report, "in_fork") == 1


@by(HOOK_KINDS)
@pytest.mark.untimed
def test_attaching_covers_old_workers_and_those_forked_later(tmp_path, feed):
    with (
        traceable(feed.python, "forking_service", "fork") as target,
        attach(tmp_path, target) as tracing,
    ):
        workers = [target.go()["pid"], target.go()["pid"]]
        capture = tracing.stop()

    assert "and 1 more" in tracing.messages
    assert leaf_calls_by_process(capture) == dict.fromkeys(workers, 500)
    assert_exact(capture.report)


def test_a_program_started_by_an_attached_one_is_entered_and_labelled_late(tmp_path):
    with (
        traceable(CONDA_314, "forking_service", "exec") as target,
        attach(tmp_path, target) as tracing,
    ):
        workers = [target.go()["pid"], target.go()["pid"]]
        capture = tracing.stop()

    assert leaf_calls_by_process(capture) == dict.fromkeys(workers, 500)
    assert "calls" in capture.report["estimated"]
    assert f"Process {workers[1]} started while the trace ran" in tracing.messages


def test_the_probes_cover_old_workers_and_label_what_they_miss_of_new_ones(tmp_path):
    with (
        traceable(DEBIAN_39, "forking_service", "fork") as target,
        attach(tmp_path, target, "--via", "usdt") as tracing,
    ):
        old, new = target.go()["pid"], target.go()["pid"]
        capture = tracing.stop()

    assert leaf_calls_by_process(capture)[old] == 500
    assert "calls" in capture.report["estimated"]
    assert f"Process {new} " in tracing.messages


@by([*HOOK_KINDS, Feed(Python("3.8"), "hook"), Feed(Python("3.15"), "hook")])
@pytest.mark.untimed
def test_the_users_own_sitecustomize_and_path_still_work(tmp_path, feed):
    (tmp_path / "sitecustomize.py").write_text("import builtins\nbuiltins.greeting = 'hello'\n")
    program = (
        "import sys, sitecustomize as s; print(greeting, s.__file__, sys.path[1], sys.getprofile())"
    )
    capture, result = trace_command(
        tmp_path, [feed.python.path, "-c", program], env={"PYTHONPATH": str(tmp_path)}
    )

    assert result.stdout == f"hello {tmp_path}/sitecustomize.py {tmp_path} None\n"
    assert_exact(capture.report)


@pytest.mark.untimed
def test_an_error_in_the_users_sitecustomize_is_shown_and_tracing_goes_on(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import no_such_module\n")
    command = [CONDA_314.path, WORKLOADS / "traced_family.py", "none"]
    capture, result = trace_command(tmp_path, command, env={"PYTHONPATH": str(tmp_path)})

    assert "No module named 'no_such_module'" in result.stderr
    assert calls(capture.report, "leaf") == 7


@pytest.mark.untimed
def test_tracing_imports_nothing_that_the_program_would_have_to(tmp_path):
    program = "import sys; print(*sys.modules)"
    _, result = trace_command(tmp_path, [CONDA_314.path, "-c", program])
    plain = os.popen(f"{CONDA_314.path} -c '{program}'").read()

    assert set(result.stdout.split()) - set(plain.split()) == {
        "_pitviper_hook",
        "sitecustomize",
        "atexit",
        "gc",
    }


@pytest.mark.parametrize("flag", ["-I", "-E", "-S"])
@pytest.mark.untimed
def test_an_isolated_python_is_a_failure_with_the_reason(tmp_path, flag):
    capture, result = trace_command(tmp_path, [DEBIAN.path, flag, "-c", "print('ran')"], status=1)

    assert result.stdout == "ran\n"
    assert "-I, -E, -S" in result.stderr
    assert "calls" in capture.report["estimated"]


@pytest.mark.parametrize(
    "other", [DEPS / "python3.7/bin/python3.7", Path("/usr/bin/pypy3")], ids=["3.7", "pypy"]
)
@pytest.mark.untimed
def test_a_python_that_cant_be_traced_runs_undisturbed(tmp_path, other):
    require(other.exists(), str(other))
    program = f"import subprocess; subprocess.run([{str(other)!r}, '-c', 'print(1)'], check=True)"
    _, result = trace_command(tmp_path, [CONDA_314.path, "-c", program])

    assert result.stdout == "1\n"
    assert "Error" not in result.stderr


@pytest.mark.untimed
def test_a_subinterpreter_runs_undisturbed(tmp_path):
    program = (
        "from concurrent import interpreters as i; s = i.create(); s.exec('print(1)'); s.close()"
    )
    _, result = trace_command(tmp_path, [CONDA_314.path, "-c", program])

    assert result.stdout == "1\n"
    assert "Error" not in result.stderr


@pytest.mark.untimed
def test_the_hooks_folder_is_removed(tmp_path):
    _, result = trace_command(
        tmp_path, [CONDA_314.path, "-c", "import os; print(os.environ['PYTHONPATH'])"]
    )

    assert "pitviper-trace-" in result.stdout
    assert not Path(result.stdout.strip()).exists()


@pytest.mark.untimed
def test_the_commands_exit_status_is_kept(tmp_path):
    capture, _ = trace_command(tmp_path, [CONDA_314.path, "-c", "raise SystemExit(7)"], status=7)

    assert_exact(capture.report)


C_THREAD = """if 1:
    import ctypes, pitviper, time
    def leaf():
        time.sleep(0.01)
    @ctypes.CFUNCTYPE(None)
    def body():
        for _ in range(20):
            leaf()
        # pitviper checks the live threads before each answer, so it has met this one by the second.
        assert pitviper.save("own.pvp") and pitviper.save("own.pvp")
    assert pitviper.save("own.pvp")  # Now pitviper knows the interpreter, and can walk a thread.
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, body, None)
    libc.pthread_join(thread, None)
"""


def test_a_thread_that_c_code_starts_is_counted_or_labelled(tmp_path):
    counted, _ = trace_command(tmp_path, [CONDA_314.path, "-c", C_THREAD], cwd=tmp_path)

    assert calls(counted.report, "leaf") == 20
    assert_exact(counted.report)

    labelled, result = trace_command(tmp_path, [DEBIAN.path, "-c", C_THREAD], cwd=tmp_path)

    assert "calls" in labelled.report["estimated"]
    assert "started by C code" in result.stderr


def test_every_process_that_misses_the_hook_is_counted(tmp_path):
    """Each child stays until pitviper has opened its memory, and has answered a request since."""
    program = """if 1:
        import glob, os, pitviper, sys
        from subprocess import PIPE, Popen
        def is_opened(pid):
            try:
                descriptors = glob.glob(f"/proc/{os.getppid()}/fd/*")
                return f"/proc/{pid}/mem" in map(os.readlink, descriptors)
            except FileNotFoundError:
                return False
        command = [sys.executable, "-uc", "import sys; print(); sys.stdin.read()"]
        for _ in range(3):
            with Popen(command, env={"PYTHONPATH": "/"}, stdin=PIPE, stdout=PIPE) as child:
                child.stdout.readline()
                while not is_opened(child.pid):
                    assert pitviper.save("own.pvp")
                assert pitviper.save("own.pvp")
    """
    capture, result = trace_command(tmp_path, [DEBIAN.path, "-c", program], cwd=tmp_path)

    assert "PYTHONPATH=dir:$PYTHONPATH" in result.stderr
    assert "In all, 3 processes ran without the hook." in capture.report["notes"]


@pytest.mark.untimed
def test_a_second_interpreter_in_one_process_is_labelled(tmp_path):
    source, library = tmp_path / "twice.c", "/usr/lib/x86_64-linux-gnu/libpython3.11.so"
    source.write_text("""
        void Py_Initialize(void), Py_Finalize(void), PyRun_SimpleString(const char *);
        int main(void) {
            for (int round = 0; round < 2; round++) {
                Py_Initialize();
                PyRun_SimpleString("import gc; gc.collect(); print('ran')");
                Py_Finalize();
            }
        }""")
    subprocess.run(["cc", source, library, "-o", tmp_path / "twice"], check=True)
    capture, result = trace_command(tmp_path, [tmp_path / "twice"], env={"PYTHONHOME": "/usr"})

    assert result.stdout == "ran\nran\n"
    assert "finalized Python and started it again" in result.stderr
    assert "calls" in capture.report["estimated"]
