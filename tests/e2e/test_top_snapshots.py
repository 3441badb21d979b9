"""top without a terminal."""

import fcntl
import os
import re
import select
import signal
import subprocess

import pytest

from harness.capture import run_pitviper
from harness.environment import DEBIAN, PITVIPER, TIMEOUT_S
from harness.processes import Child, read_line, workload
from harness.timing import about
from harness.top import function_rows, thread_rows, to_seconds, total_cpu_seconds

pytestmark = pytest.mark.usefixtures("bpf")


def start_top(target, stdout=subprocess.PIPE):
    command = [PITVIPER, "top", "-p", target.pid, "-F", 999, "--interval", "100ms"]
    return Child(command, env={"LC_ALL": "C.UTF-8"}, stdout=stdout, stderr=subprocess.PIPE)


def record_round(name):
    """Returns the snapshots from before a round until the workload's exit, and its truth."""
    with workload(DEBIAN, name) as target, start_top(target) as top:
        first_line = read_line(top.process.stdout)
        truth = target.go()
        target.process.stdin.close()
        text, messages = top.process.communicate(timeout=TIMEOUT_S)
    assert top.process.returncode == 0 and b"the target exited" in messages
    return re.split(r"^(?=\d{4}-.* UTC  Last )", first_line + text.decode(), flags=re.M)[1:], truth


def test_snapshots_come_as_they_are_made_and_add_up_to_the_truth():
    snapshots, truth = record_round("three_jobs")
    spun_s = sum(total_cpu_seconds(snapshot, "spin") for snapshot in snapshots)

    assert len(snapshots) > 1
    assert set(thread_rows(snapshots[0])["dozer"]["bar"]) == {"_"}
    assert any("z" in thread_rows(text).get("dozer", {"bar": ""})["bar"] for text in snapshots)
    assert spun_s == about(truth["crunch"] + 0.1, rel=0.15)


@pytest.mark.untimed
def test_names_stay_text():
    text = "".join(record_round("odd_names")[0])

    assert r"semi;colon\x0aline\x0d\x1b[31m\u202e" in text and ":計算:" in text
    assert r"wörker \x1b]0;title\x07🐍" in text
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.untimed
def test_a_closed_pipe_ends_it_quietly():
    with workload(DEBIAN, "parked") as target, start_top(target) as top:
        assert "Last" in read_line(top.process.stdout)
        top.process.stdout.close()

        assert top.process.wait(TIMEOUT_S) == 0
        assert len(top.process.stderr.read().splitlines()) == 1


@pytest.mark.untimed
def test_a_reader_that_stalls_does_not_hold_up_a_signal():
    reading, writing = os.pipe()
    os.write(writing, b"x" * fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096))
    with workload(DEBIAN, "simple") as target, start_top(target, stdout=writing) as top:
        assert "recording process" in read_line(top.process.stderr)
        target.go()
        assert not select.select([], [writing], [], 0)[1]
        top.process.send_signal(signal.SIGTERM)

        assert top.process.wait(TIMEOUT_S) == 0
    os.close(reading)
    os.close(writing)


@pytest.mark.untimed
def test_a_failed_write_is_an_error():
    with workload(DEBIAN, "parked") as target, open("/dev/full", "wb") as full:
        result = run_pitviper("top", "-p", target.pid, "-d", "50ms", stdout=full, status=1)

    assert "can't write to standard output: No space left" in result.stderr


@pytest.mark.untimed
def test_a_command_keeps_its_input_and_status_and_prints_beside_the_snapshots():
    command = [DEBIAN.path, "-c", "print(input().upper()); exit(7)"]
    result = run_pitviper("top", "--", *command, input="typed\n", status=7)

    assert "TYPED\n" in result.stderr and "TYPED" not in result.stdout
    assert "MainThread" in thread_rows(result.stdout)


@pytest.mark.full_only
def test_tasks_have_the_time_of_those_that_they_await():
    with workload(DEBIAN, "task_stalls") as target:
        command = [PITVIPER, "top", "-p", target.pid, "-F", 999, "--interval", "1m", "--tasks"]
        with Child(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as top:
            assert "recording process" in read_line(top.process.stderr)
            target.go()
            target.process.stdin.close()
            snapshot = top.process.communicate(timeout=TIMEOUT_S)[0].decode()
    main_s = to_seconds(function_rows(snapshot)["<task>:main:0"]["total CPU"])

    assert main_s == pytest.approx(total_cpu_seconds(snapshot, "spin"), rel=0.1)
