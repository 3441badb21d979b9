"""record --trigger as a command. How well the rules fire is tested elsewhere."""

import signal
import subprocess

import pytest

from harness.agent import status_of
from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, FIXTURES
from harness.processes import Recording, read_line, until, workload

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

LOOP_THAT_STALLS = """
import asyncio, os, time
async def main():
    await asyncio.sleep(0.1)
    print(os.getpid(), flush=True)
    time.sleep(600)
asyncio.run(main())
"""


def await_line(recording, text):
    while text not in (line := read_line(recording.process.stderr)):
        assert line, recording.messages
        recording.messages += line


def test_it_saves_the_first_incident_and_leaves_the_target_running(tmp_path):
    with (
        workload(DEBIAN, "crashing_children") as target,
        Recording(tmp_path / "a.pvp", "-p", target.pid, "--trigger", "crash") as recording,
    ):
        await_line(recording, "armed, and waiting for crash.")
        child = target.go()["child"]
        capture = recording.wait()
        assert target.go()["child"] != child

    assert f"crash fired for process {child} " in recording.messages
    assert "Incident (crash): the process died of SIGKILL" in recording.messages
    assert [process["pid"] for process in capture.report["processes"]] == [child]
    assert any(stack.has("last_words") for stack in capture.stacks())


def test_ctrl_c_saves_an_incident_that_is_still_open(tmp_path):
    options = ["--trigger", "stall>50ms", "--after", "1h"]
    command = ["--", DEBIAN.path, "-c", LOOP_THAT_STALLS]
    with Recording(tmp_path / "a.pvp", *options, *command, stdout=subprocess.PIPE) as recording:
        # A wait for a CPU can fire the rule before the sleep has begun.
        pid = int(read_line(recording.process.stdout))
        until(lambda: status_of(pid)["State"][0] == "S")
        await_line(recording, "stall>50ms fired")
        capture = recording.stop(signal.SIGTERM, status=128 + signal.SIGTERM)

    assert any(stack.has("main") for stack in capture.stacks("--state", "sleep"))


def test_a_command_that_crashes_gives_its_own_status_and_a_capture_on_standard_output(tmp_path):
    command = [
        "--",
        DEBIAN.path,
        "-c",
        "import os; print('hi', flush=True); os.kill(os.getpid(), 9)",
    ]
    with (tmp_path / "a.pvp").open("wb") as out:
        run_pitviper("record", "--trigger", "crash", "-o", "-", *command, stdout=out, status=137)

    assert Capture(tmp_path / "a.pvp").report["total"] > 0


@pytest.mark.parametrize(("own_status", "status"), [(0, 1), (7, 7)])
def test_with_no_firing_there_is_no_file(tmp_path, own_status, status):
    command = ["--", DEBIAN.path, "-c", f"raise SystemExit({own_status})"]

    result = run_pitviper("record", "--trigger", "crash", *command, cwd=tmp_path, status=status)

    assert "nothing fired" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_time_running_out_leaves_an_older_file_alone(tmp_path):
    (path := tmp_path / "a.pvp").write_bytes(older := (FIXTURES / "sampled-v1.pvp").read_bytes())
    with workload(DEBIAN, "crashing_children") as target:
        options = ["-p", target.pid, "-d", "100ms", "--trigger", "crash", "-o", path]
        assert "nothing fired" in run_pitviper("record", *options, status=1).stderr

    assert path.read_bytes() == older
