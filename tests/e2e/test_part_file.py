"""A recording is written as it goes, so that a kill loses only its last seconds."""

import json
import os
import signal
import stat
import time
from pathlib import Path

import pytest

from harness.capture import Capture, bodies_of, run_pitviper
from harness.environment import DEBIAN, WORKLOADS
from harness.processes import Recording, preload, until, workload
from harness.timing import IS_ALONE
from harness.tracing import assert_exact, attach, trace_command, traceable
from harness.unprivileged import NOBODY

pytestmark = pytest.mark.usefixtures("bpf")

MOST_LOST_S = 5


@pytest.fixture
def service():
    with workload(DEBIAN, "echo_service") as target:
        yield target


def await_chunks(path, count):
    until(lambda: path.exists() and len(bodies_of(path.read_bytes())) >= count)


def test_a_killed_recording_lacks_only_its_last_seconds(service, tmp_path):
    path, part = tmp_path / "a.pvp", tmp_path / "a.pvp.part"
    as_by_sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    with Recording(path, "-p", service.pid, env=as_by_sudo) as recording:
        start_s = time.monotonic()
        await_chunks(part, 1)
        first_s = time.monotonic()
        await_chunks(part, 2)
        second_s = time.monotonic()
        recording.stop(signal.SIGKILL, status=-signal.SIGKILL)
    report = Capture(part).report

    if IS_ALONE:
        # A kill just before a chunk is written would have lost the most.
        assert max(first_s - start_s, second_s - first_s) < MOST_LOST_S
        assert report["duration"] / 1e9 > second_s - start_s - 1
    assert Capture(part).function("load")["total"] > report["duration"] / 2
    assert sum(note.startswith("This capture is unfinished") for note in report["notes"]) == 1
    assert os.listdir(tmp_path) == [part.name]
    assert (stat.S_IMODE(part.stat().st_mode), part.stat().st_uid) == (0o600, NOBODY)
    assert f"so far from {part}" in run_pitviper("report", path, status=1).stderr
    assert "first writes it after 4 s" in run_pitviper("report", f"{part}.part", status=1).stderr
    assert service.go()["wrong"] == 0


@pytest.mark.untimed
def test_two_recordings_to_one_path_keep_their_parts_apart(tmp_path):
    path, first_part = tmp_path / "a.pvp", tmp_path / "a.pvp.part"
    with workload(DEBIAN, "simple") as target, Recording(path, "-p", target.pid) as first:
        await_chunks(first_part, 1)
        with Recording(path, "-p", target.pid) as second:
            target.go()
            await_chunks(tmp_path / "a.pvp.2.part", 1)
            first.stop(signal.SIGKILL, status=-signal.SIGKILL)
            left = first_part.read_bytes()
            report = second.stop().report

    assert sorted(os.listdir(tmp_path)) == ["a.pvp", "a.pvp.part"]
    assert first_part.read_bytes() == left
    assert "a.pvp.2.part until it ends" in second.messages
    assert report["cpu_samples"] > 0
    assert f"with {report['cpu_samples']} CPU samples" in second.messages
    assert report["duration"] > 4e9
    assert not any("unfinished" in note for note in report["notes"])


@pytest.mark.untimed
@pytest.mark.parametrize("is_killed", [True, False], ids=["killed", "stopped"])
def test_a_trace_is_written_as_it_goes_and_counts_each_call_once(is_killed, tmp_path):
    with traceable(DEBIAN, "echo_service") as service, attach(tmp_path, service) as tracing:
        part = Path(f"{tracing.path}.part")
        before = service.go()["answers"]
        until(part.exists)
        first_inode, by_then = part.stat().st_ino, service.go()["answers"]
        until(lambda: part.stat().st_ino != first_inode)
        tracing.stop(*((signal.SIGKILL, -signal.SIGKILL) if is_killed else ()))
        after = service.go()
    capture = Capture(part if is_killed else tracing.path)

    assert os.listdir(tmp_path) == [capture.paths[0].name]
    assert by_then - before <= capture.function("ask")["calls"] <= after["answers"] + 1
    assert any("unfinished" in note for note in capture.report["notes"]) == is_killed
    assert after["wrong"] == 0


def hangs_in_write(pid):
    clock_nanosleep = "230"
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return any((task / "syscall").read_text().split()[0] == clock_nanosleep for task in tasks)


@pytest.mark.untimed
def test_a_disk_that_hangs_holds_up_neither_the_recorder_nor_a_signal(service, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (stall := tmp_path / "stall").touch()
    env = {**preload("awkward_disk", tmp_path), "STALL": str(stall)}
    with Recording(folder / "a.pvp", "-p", service.pid, env=env) as recording:
        until(lambda: hangs_in_write(recording.pid))
        recording.process.send_signal(signal.SIGINT)
        # The capture's own temporary file joins the part's, so the recording has stopped.
        until(lambda: os.listdir(folder), lambda names: len(names) == 2)
        stall.unlink()
        capture = recording.wait()

    assert os.listdir(folder) == ["a.pvp"]
    assert capture.report["duration"] > 4e9
    assert capture.report["lost"].keys().isdisjoint({"counters_full", "ring_buffer_full"})


@pytest.mark.untimed
def test_a_recording_to_a_pipe_leaves_no_file(tmp_path):
    options = {"cwd": tmp_path, "env": {"TMPDIR": str(tmp_path)}, "text": False}
    with workload(DEBIAN, "parked") as target:
        data = run_pitviper("record", "-p", target.pid, "-d", "4.5s", "-o", "-", **options).stdout
    report = run_pitviper("report", "-", input=data, **options).stdout

    assert os.listdir(tmp_path) == []
    assert len(bodies_of(data)) == 1
    assert b"unfinished" not in report


@pytest.mark.untimed
def test_a_function_that_is_first_called_while_a_chunk_is_made_has_its_name(tmp_path):
    command = [DEBIAN.path, WORKLOADS / "fresh_functions.py", tmp_path / "launched.pvp.part"]
    capture, result = trace_command(tmp_path, command)

    assert_exact(capture.report)
    named = {row["file"] for row in capture.report["functions"] if row["file"].startswith("fresh_")}
    assert len(named) == json.loads(result.stdout)["count"]
