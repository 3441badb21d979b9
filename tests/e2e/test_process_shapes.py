"""Threads, interpreters and processes that come, go and change."""

import json

import pytest

from harness.capture import Capture, run_pitviper, seconds
from harness.environment import (
    CONDA_314,
    DEBIAN,
    EVERY,
    PITVIPER,
    STATISTICAL,
    WORKLOADS,
    Python,
    on,
)
from harness.expectations import assert_simple_workload, dump, threads_by_name
from harness.processes import Target, record_command, record_one_round, record_workload, workload
from harness.timing import IS_ALONE, about

pytestmark = pytest.mark.usefixtures("bpf")

SIMPLE = WORKLOADS / "simple.py"


def told(result):
    """The truth that a launched workload printed."""
    return json.loads(result.stdout.splitlines()[1])


@on([*STATISTICAL, Python("3.13t")])
def test_threads_that_come_and_go_keep_their_names_and_stacks(python, tmp_path):
    capture, tids = record_workload(tmp_path, python, "short_threads")
    stacks = capture.stacks()

    assert {
        thread["name"]: thread["tid"] for thread in capture.report["threads"]
    }.items() > tids.items()
    for name, tid in tids.items():
        own = [stack for stack in stacks if stack.tid == tid]
        assert {n for stack in own for n in stack.names if n.startswith("job_")} == {name}
        assert seconds(s for s in own if s.names[-2:] == (name, "<sleep>")) > 0.04


@on(EVERY)
def test_a_thread_is_followed_into_a_subinterpreter_and_back(python, tmp_path):
    capture, _ = record_workload(tmp_path, python, "subinterpreter")
    visitor, resident = (capture.stacks("--thread", name) for name in ("visitor", "resident"))

    def time_at(stacks, *ending):
        return seconds(s for s in stacks if s.names[-len(ending) :] == ending)

    assert time_at(visitor, "<module>", "in_subinterpreter") == about(0.3, rel=0.15)
    assert time_at(visitor, "in_subinterpreter", "<sleep>") == about(0.2, rel=0.1)
    assert time_at(visitor, "before", "spin") == about(0.1, rel=0.3)
    assert time_at(visitor, "after", "spin") == about(0.1, rel=0.3)
    assert time_at(resident, "resident", "spin") == about(0.4, rel=0.1)
    assert not any(stack.has("in_subinterpreter") for stack in resident)


@on([DEBIAN, CONDA_314])
def test_greenlets_stacks_never_mix(python, tmp_path):
    capture, spent = record_workload(tmp_path, python, "greenlets", hz=4999)
    stacks = capture.stacks("--clock", "cpu")

    for name, cpu in spent.items():
        own = [stack for stack in stacks if stack.has(f"{name}_part")]
        assert {stack.names[:2] for stack in own} == {(name, f"{name}_part")}
        share = seconds(s for s in own if s.has("spin")) / seconds(
            s for s in stacks if s.has("spin")
        )
        assert share == about(cpu / sum(spent.values()), abs=0.03)
    assert capture.lost_share < 0.01


@pytest.mark.parametrize("how", ["fork", "exec"])
@on([*STATISTICAL, Python("3.14t")])
def test_a_process_that_lives_100_ms_keeps_its_names(python, how, tmp_path):
    capture, truth = record_workload(tmp_path, python, "short_processes", how)
    stacks = capture.stacks()
    versions = {process["pid"]: process["python"] for process in capture.report["processes"]}
    not_understood = capture.report["lost"].get("process_not_understood", 0)

    for pid in truth["pids"]:
        own = [stack for stack in stacks if stack.tid == pid]
        assert {n for stack in own for n in stack.names if n.startswith("child_")} == {
            f"child_{pid}"
        }
        if IS_ALONE:
            assert seconds(s for s in own if s.has(f"child_{pid}")) > 0.07
        assert versions[pid].startswith(python.version.rstrip("t"))
    if how == "fork":
        assert not_understood == 0


def test_samples_before_a_process_is_understood_are_unknown_and_counted(tmp_path):
    """The command stops pitviper, which then can't tell BPF about the program that follows."""
    script = (
        "import os, signal, time\nwhile time.thread_time() < 0.3: pass\n"
        "os.kill(os.getppid(), signal.SIGCONT); time.sleep(2)"
    )
    command = ["sh", "-c", 'kill -STOP $PPID; exec "$@"', "sh", DEBIAN.path, "-c", script]
    capture, _ = record_command(tmp_path, command, "-F", 999)

    unknown = seconds(s for s in capture.stacks("--clock", "cpu") if s.frames == ("<unknown>",))
    assert unknown == about(0.3, rel=0.1)
    assert capture.report["lost"]["process_not_understood"] == about(300, rel=0.2)
    assert capture.stacks("--state", "sleep")[0].frames == ("<string>:<module>:3", "<sleep>")


@pytest.mark.parametrize(
    ("first", "second"),
    [(Python("3.8"), CONDA_314), (CONDA_314, DEBIAN), (DEBIAN, Python("3.13t"))],
    ids=str,
)
def test_exec_into_another_version(first, second, tmp_path):
    script = (
        "import os, sys, time\ndef before_exec():\n    while time.thread_time() < 0.2: pass\n"
        "before_exec(); os.execv(sys.argv[1], sys.argv[1:])"
    )
    command = [first.path, "-c", script, second.path, SIMPLE]
    capture, result = record_command(tmp_path, command, "-F", 999, input="go\n")

    assert_simple_workload(capture, told(result))
    assert len(capture.report["processes"]) == 1
    assert capture.function("before_exec")["cpu_self"] > 0.12e9


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@on(STATISTICAL)
def test_multiprocessing(python, method, tmp_path):
    capture, cpu_by_pid = record_workload(tmp_path, python, "process_pool", method)

    assert len(cpu_by_pid) == 2
    for pid, cpu in cpu_by_pid.items():
        stacks = capture.stacks("--pid", pid, "--clock", "cpu")
        assert seconds(s for s in stacks if s.names[-2:] == ("job", "spin")) == about(cpu, rel=0.1)


@on([DEBIAN, CONDA_314])
def test_a_pre_fork_servers_old_and_new_workers(python, tmp_path):
    with workload(python, "prefork_server") as master:
        dumped = {process["pid"] for process in dump(master.pid)}
        capture, truth = record_one_round(tmp_path, master, "-F", 999)

    assert dumped == {master.pid, *master.ready["workers"]}
    old = set(master.ready["workers"])
    assert set(truth["served_by"]) & old and set(truth["served_by"]) - old
    for pid in truth["served_by"]:
        stacks = capture.stacks("--pid", pid)
        assert seconds(s for s in stacks if s.names[-1] == "spin") == about(0.1, rel=0.2)
        assert pid not in old or any(s.has("accept") and s.has("<parked>") for s in stacks)


def test_a_shell_script_as_launcher(tmp_path):
    launcher = tmp_path / "start.sh"
    launcher.write_text(f"#!/bin/sh\nenv true\n{CONDA_314.path} {SIMPLE}\nexit 0\n")
    launcher.chmod(0o755)
    capture, result = record_command(tmp_path, [launcher], "-F", 999, input="go\n")
    with Target([launcher]) as target:
        attached, truth = record_one_round(tmp_path, target, "-F", 999)

    assert_simple_workload(capture, told(result))
    assert_simple_workload(attached, truth)
    for recorded in (capture, attached):
        (shell,) = (p for p in recorded.report["processes"] if p["command"].startswith("/bin/sh"))
        waiting = recorded.stacks("--pid", shell["pid"], "--state", "other")
        assert shell["python"] is None
        assert max(waiting, key=lambda s: s.seconds).frames == ("<no Python frame>", "<other wait>")


@on([Python("3.8"), DEBIAN, CONDA_314])
def test_a_target_in_its_own_pid_and_mount_namespaces(python, tmp_path):
    """Its interpreter is at a path that outside is another one's."""
    (tmp_path / "python").write_bytes(Python("3.12").path.read_bytes())
    script = f'mount -t tmpfs none {tmp_path} && cp {python.path} {tmp_path}/python && exec "$@"'
    command = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh"]
    with Target(
        [*command, tmp_path / "python", SIMPLE], env={"PYTHONHOME": str(python.prefix)}
    ) as target:
        with open(f"/proc/{target.pid}/task/{target.pid}/children") as children:
            outer_pid = int(children.read())
        capture, truth = record_one_round(tmp_path, target, "-F", 999)
        (process,) = dump(outer_pid)

    assert target.ready["pid"] == 1
    assert_simple_workload(capture, truth)
    assert capture.thread("worker")["pid"] == capture.thread("MainThread")["tid"] == outer_pid
    assert threads_by_name(process)["MainThread"]["stack"][0]["name"] == "<module>"


def test_pitviper_inside_a_pid_namespace_shows_its_own_numbers(tmp_path):
    program = ["unshare", "--pid", "--fork", "--mount-proc", PITVIPER]
    command = [DEBIAN.path, SIMPLE]
    capture, result = record_command(tmp_path, command, "-F", 999, program=program, input="go\n")

    assert_simple_workload(capture, told(result))
    assert (
        capture.thread("MainThread")["pid"] == json.loads(result.stdout.splitlines()[0])["pid"] == 2
    )


def test_children_that_outlive_the_command_are_recorded_to_their_end(tmp_path):
    script = f"{DEBIAN.path} -c 'import time; time.sleep(3)' &"
    result = run_pitviper("record", "-o", tmp_path / "a.pvp", "--", "sh", "-c", script)

    assert "processes that it started run on" in result.stderr
    assert Capture(tmp_path / "a.pvp").report["states"]["sleep"] == about(3e9, rel=0.05)


@pytest.mark.parametrize("how", ["exec", "exit"])
def test_gc_is_still_seen_when_the_probes_thread_ends(how, tmp_path):
    command = [DEBIAN.path, WORKLOADS / "lost_main_thread.py", how]
    capture, result = record_command(tmp_path, command, "-F", 2999, input="go\n")

    assert capture.states("collector")["gc"] == about(told(result)["gc"]["collector"], abs=0.03)
    assert "gc" in capture.report["estimated"]
    assert not capture.report["gc"]["pauses_complete"]


def test_a_collection_that_outlasts_its_probes_still_ends(tmp_path):
    capture, result = record_command(
        tmp_path, [DEBIAN.path, WORKLOADS / "orphaned_collection.py"], "-F", 2999
    )

    states, truth = capture.states("collector"), json.loads(result.stdout)
    assert states["gc"] == about(truth["gc"], abs=0.03)
    assert states["cpu"] == about(truth["cpu"], abs=0.03)


def test_a_process_whose_first_thread_has_exited(tmp_path):
    with workload(DEBIAN, "lost_main_thread", "exit") as target:
        (process,) = dump(target.pid)
        capture, truth = record_one_round(tmp_path, target, "-F", 2999)

    assert threads_by_name(process)["successor"]["stack"][-1]["name"] == "await_go"
    assert capture.states("collector")["gc"] == about(truth["gc"]["collector"], abs=0.03)


@pytest.mark.untimed
def test_pitviper_inside_a_time_namespace(tmp_path):
    program = ["unshare", "--time", "--fork", "--monotonic", "1000", PITVIPER]
    with workload(DEBIAN, "parked") as target:
        run_pitviper(
            "record", "-p", target.pid, "-d", "200ms", "-o", tmp_path / "a.pvp", program=program
        )
    capture = Capture(tmp_path / "a.pvp")

    assert 0 < capture.thread("in_sleep")["states"]["sleep"] <= capture.report["duration"]
