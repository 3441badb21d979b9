"""How a recording starts and ends, and what its user sees."""

import contextlib
import os
import pty
import re
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, HAS_UPROBE_LINKS, PITVIPER, ROOT, TIMEOUT_S, clean_env
from harness.processes import (
    Child,
    Recording,
    read_line,
    record_command,
    workload,
    workload_command,
)

pytestmark = pytest.mark.usefixtures("bpf")

NAP = "import time; time.sleep(0.1)"


def launch_parked(path, *arguments):
    command = workload_command(DEBIAN, "parked")
    return Recording(
        path, *arguments, "--", *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


@pytest.mark.parametrize(
    ("ending", "status"), [("pass", 0), ("exit(7)", 7), ("import os; os.abort()", 134)]
)
def test_the_exit_status_is_the_commands_own(ending, status, tmp_path):
    command = [DEBIAN.path, "-c", f"{NAP}; print('out', flush=True); {ending}"]
    capture, result = record_command(tmp_path, command, status=status)

    assert result.stdout == "out\n"
    assert capture.report["states"]["sleep"] >= 0.09e9
    assert capture.report["estimated"] == []
    assert stat.S_IMODE(capture.paths[0].stat().st_mode) == 0o600
    assert os.listdir(tmp_path) == ["launched.pvp"]


@pytest.mark.untimed
def test_the_command_inherits_nothing_of_pitvipers(tmp_path):
    script = (
        "import os, resource, signal; print(os.listdir('/proc/self/fd'),"
        " signal.pthread_sigmask(signal.SIG_BLOCK, []), resource.getrlimit(resource.RLIMIT_NOFILE))"
    )
    command = [DEBIAN.path, "-c", script]
    low_limit = ["prlimit", "--nofile=512:4096"]
    _, result = record_command(tmp_path, command, program=[*low_limit, PITVIPER])

    assert result.stdout == subprocess.check_output([*low_limit, *command], text=True)


@pytest.mark.untimed
def test_the_default_name_has_date_and_time(tmp_path):
    run_pitviper("record", "--", DEBIAN.path, "-c", "pass", cwd=tmp_path)

    (name,) = os.listdir(tmp_path)
    assert re.fullmatch(r"pitviper-\d{8}-\d{6}\.pvp", name)


@pytest.mark.untimed
def test_a_capture_can_go_through_a_pipe():
    command = [DEBIAN.path, "-c", f"{NAP}; print('from the command')"]
    recorded = run_pitviper("record", "-o", "-", "--", *command, text=False)
    exported = run_pitviper("export", "-", "-f", "collapsed", input=recorded.stdout, text=False)

    assert b"from the command" in recorded.stderr
    assert b"<string>:<module>:1;<sleep> " in exported.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_what_was_recorded_and_spares_an_attached_target(number, tmp_path):
    with workload(DEBIAN, "simple") as target:
        with Recording(tmp_path / "a.pvp", "-p", target.pid) as recording:
            capture = recording.stop(number)
        assert capture.stacks()[0].has("await_go")
        assert target.go()["slept"] > 0


@pytest.mark.untimed
def test_sigterm_saves_and_reaches_a_launched_command(tmp_path):
    with launch_parked(tmp_path / "a.pvp") as recording:
        read_line(recording.process.stdout)
        recording.process.send_signal(signal.SIGTERM)
        assert recording.process.wait(TIMEOUT_S) == 128 + signal.SIGTERM
    assert Capture(tmp_path / "a.pvp").thread("on_lock")


@pytest.mark.untimed
def test_a_command_outlives_the_duration(tmp_path):
    with launch_parked(tmp_path / "a.pvp", "-d", "200ms") as recording:
        while "waiting for the command" not in (line := read_line(recording.process.stderr)):
            assert line
        assert Capture(tmp_path / "a.pvp").report["duration"] >= 0.2e9
        recording.wait(status=0)


@pytest.mark.untimed
def test_recording_ends_when_an_attached_target_exits(tmp_path):
    with (
        workload(DEBIAN, "parked") as target,
        Recording(tmp_path / "a.pvp", "-p", target.pid) as recording,
    ):
        target.process.kill()
        assert recording.wait().thread("on_pipe")["states"]["io_wait"] > 0
        assert "the target exited" in recording.messages


@pytest.mark.untimed
def test_several_processes_at_once(tmp_path):
    with workload(DEBIAN, "parked") as first, workload(DEBIAN, "parked") as second:
        pids = f"{first.pid},{second.pid}"
        run_pitviper("record", "-p", pids, "-d", "100ms", "-o", tmp_path / "a.pvp")
        with workload(DEBIAN, "parked") as bystander:
            run_pitviper("record", "-p", bystander.pid, "-d", "100ms", "-o", tmp_path / "b.pvp")

    assert {t["pid"] for t in Capture(tmp_path / "a.pvp").report["threads"]} == {
        first.pid,
        second.pid,
    }
    assert {t["pid"] for t in Capture(tmp_path / "b.pvp").report["threads"]} == {bystander.pid}


def read_semaphores(pid):
    notes = subprocess.check_output(["readelf", "--notes", DEBIAN.path], text=True)
    addresses = re.findall(r"Name: gc__\w+\n.*Semaphore: (\w+)", notes)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return [os.pread(memory.fileno(), 2, int(address, 16))[0] for address in addresses]


def read_descriptor_facts(pid):
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        # The recorder opens files in /proc for a moment.
        with contextlib.suppress(FileNotFoundError):
            yield path.read_text()


@pytest.mark.untimed
def test_the_gc_probes_are_links_where_the_kernel_has_those(tmp_path):
    path = tmp_path / "a.pvp"
    with workload(DEBIAN, "parked") as target, Recording(path, "-p", target.pid) as recording:
        facts = list(read_descriptor_facts(recording.pid))

    assert sum("uprobe_multi" in text for text in facts) == (2 if HAS_UPROBE_LINKS else 0)


@pytest.mark.untimed
def test_killing_pitviper_leaves_the_target_as_it_was(tmp_path):
    with workload(DEBIAN, "garbage", 0.2) as target:
        with Recording(tmp_path / "a.pvp", "-p", target.pid) as recording:
            assert read_semaphores(target.pid) == [1, 1]
            recording.process.kill()
            recording.process.wait()
        assert read_semaphores(target.pid) == [0, 0]
        assert target.go()["gc"]["collector"] > 0
    assert os.listdir(tmp_path) == []


def read_terminal_until(terminal, pattern):
    shown = ""
    while not re.search(pattern, shown):
        shown += os.read(terminal, 4096).decode()
    return shown


def test_a_terminal_shows_progress_and_ctrl_c_shows_a_summary(tmp_path):
    terminal, device = pty.openpty()
    with workload(DEBIAN, "simple") as target:
        command = ["setsid", "--wait", "--ctty", PITVIPER, "record", "-p", target.pid]
        with Child(command, stdin=device, stdout=device, stderr=device, cwd=tmp_path) as recording:
            os.close(device)
            read_terminal_until(terminal, "recording process")
            target.go()
            read_terminal_until(terminal, r"\r.* [1-9]\d* s, [1-9]\d* samples, 1 thread\r")
            os.write(terminal, b"\x03")
            summary = read_terminal_until(terminal, r"pitviper report \S+\.pvp")
            assert recording.process.wait(TIMEOUT_S) == 0
    os.close(terminal)

    assert re.search(r"Busy .*\n +CPU .*\n +GC .*\n(.*\n)* +selector idle ", summary)


def test_the_demo_prints_its_reports():
    demo = [ROOT / "scripts/demo"]
    report = subprocess.check_output(demo, env=clean_env(), text=True, timeout=TIMEOUT_S)

    assert re.search(r"POST /checkout took .*\n(  .*\n)+ +store.py:ask:", report)
    assert re.search(r"Woken by .*\n +store.py:reprice:", report)
    assert re.search(r"generation 0 .* pauses", report)
    assert "shop.py:Catalog.cheapest_above" in report
    assert "sql_0" in report
    assert "by the usdt feed" in report
    assert re.search(r"\n +\d+ .* html/__init__.py:escape", report)


def test_progress_never_draws_over_a_launched_commands_text(tmp_path):
    terminal, device = pty.openpty()
    command = [PITVIPER, "record", "--", DEBIAN.path, "-c", "input('name? ')"]
    with Child(command, stdin=device, stdout=device, stderr=device, cwd=tmp_path) as recording:
        os.close(device)
        shown = read_terminal_until(terminal, r"pitviper: [2-9] s, \d+ samples, 1 thread\r\n")
        os.write(terminal, b"\n")
        shown += read_terminal_until(terminal, "Read it with")
        assert recording.process.wait(TIMEOUT_S) == 0
    os.close(terminal)

    assert "name? " in shown
    assert not re.search(r"\x1b|\r(?!\n)", shown.rstrip("\r"))


@pytest.mark.untimed
def test_a_named_pipe_is_opened_before_anything_runs(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    command = [PITVIPER, "record", "-o", "pipe", "--", DEBIAN.path, "-c", "input(); print('ran')"]
    with (
        Child(command, stdin=subprocess.PIPE, cwd=tmp_path) as recording,
        open(tmp_path / "pipe", "rb") as pipe,
    ):
        recording.process.stdin.write(b"\n")
        (tmp_path / "a.pvp").write_bytes(pipe.read())
        assert recording.process.wait(TIMEOUT_S) == 0
    assert Capture(tmp_path / "a.pvp").thread("MainThread")
