"""Whatever stops a recording gets its cause and its fix, and a non-zero exit."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.capture import Capture, run_pitviper, seconds
from harness.environment import DEBIAN, PITVIPER
from harness.processes import Recording, Target, read_line, record_command, workload
from harness.timing import IS_ALONE, about
from harness.unprivileged import NOBODY, pitviper_after, pitviper_as_nobody

pytestmark = pytest.mark.usefixtures("bpf")


def touching(path):
    return ["--", DEBIAN.path, "-c", f"open({str(path)!r}, 'w')"]


def refusal(tmp_path, *arguments, **options):
    result = run_pitviper("record", "-o", tmp_path / "a.pvp", *arguments, status=1, **options)
    assert os.listdir(tmp_path) == []
    assert result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


@pytest.mark.untimed
def test_no_privileges():
    command = ["--", DEBIAN.path, "-c", "print('ran')"]
    with pitviper_as_nobody() as options:
        result = run_pitviper("record", "-o", "/dev/null", *command, status=1, **options)

    assert re.search("not allowed to load BPF.*sudo.*CAP_BPF", result.stderr)
    assert result.stdout == ""


@pytest.mark.untimed
def test_no_ptrace_rights():
    with workload(DEBIAN, "parked") as target, pitviper_as_nobody("bpf", "perfmon") as options:
        result = run_pitviper("record", "-o", "/dev/null", "-p", target.pid, status=1, **options)

    assert re.search("not allowed to read process.*CAP_SYS_PTRACE", result.stderr)


@pytest.mark.untimed
def test_no_btf(tmp_path):
    program = pitviper_after("mount -t tmpfs none /sys/kernel/btf")
    message = refusal(tmp_path, *touching(tmp_path / "ran"), program=program)

    assert re.search("no BTF.*CONFIG_DEBUG_INFO_BTF", message)


@pytest.mark.untimed
def test_another_namespaces_proc(tmp_path):
    program = ["unshare", "--pid", "--fork", PITVIPER]

    assert "mount -t proc" in refusal(tmp_path, *touching(tmp_path / "ran"), program=program)


@pytest.mark.untimed
def test_no_such_pid(tmp_path):
    beyond_any = Path("/proc/sys/kernel/pid_max").read_text().strip()

    assert re.search("has exited, or never ran.*ps", refusal(tmp_path, "-p", beyond_any))


@pytest.mark.untimed
def test_a_threads_id(tmp_path):
    with workload(DEBIAN, "parked") as target:
        tid = max(
            int(name) for name in os.listdir(f"/proc/{target.pid}/task") if int(name) != target.pid
        )
        assert f"Give -p {target.pid}" in refusal(tmp_path, "-p", tid)


@pytest.mark.untimed
def test_not_python(tmp_path):
    with Target(["sh", "-c", "echo {}; read line"]) as shell:
        assert re.search(
            r"is not Python: it runs /\S+sh,.*pgrep", refusal(tmp_path, "-p", shell.pid)
        )


@pytest.mark.untimed
def test_a_command_that_never_runs_python(tmp_path):
    capture, result = record_command(tmp_path, ["sleep", "0.1"], status=1)

    assert "no Python" in result.stderr
    assert capture.report["processes"][0]["python"] is None


@pytest.mark.untimed
def test_commands_that_cannot_run(tmp_path, tmp_path_factory):
    script = tmp_path_factory.mktemp("scripts") / "app.py"
    script.write_text("#!/no/such/python\n")

    assert "can't find the command no-such-thing" in refusal(tmp_path, "--", "no-such-thing")
    assert "Make it executable" in refusal(tmp_path, "--", script)
    script.chmod(0o755)
    assert "#! line" in refusal(tmp_path, "--", script)


@pytest.mark.untimed
def test_a_target_that_is_dead_but_not_yet_reaped(tmp_path):
    with workload(DEBIAN, "parked") as target:
        target.process.kill()
        os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
        assert "has exited" in refusal(tmp_path, "-p", target.pid)


@pytest.mark.parametrize(
    ("mount", "path", "cause"),
    [
        ("true", "missing/a.pvp", "No such file or directory. Create its folder"),
        ("true", "folder", "Is a directory"),
        ("mount -t tmpfs -o ro none folder", "folder/a.pvp", "Read-only file system"),
        ("mount -t tmpfs -o size=4k none folder && echo > folder/x", "folder/a.pvp", "No space"),
    ],
)
@pytest.mark.untimed
def test_an_unwritable_output_is_found_before_anything_runs(mount, path, cause, tmp_path):
    (tmp_path / "folder").mkdir()
    options = {"program": pitviper_after(mount), "cwd": tmp_path, "status": 1}
    result = run_pitviper("record", "-o", path, *touching("ran"), **options)

    assert f"can't write {path}: {cause}" in result.stderr
    assert os.listdir(tmp_path) == ["folder"]


@pytest.mark.untimed
def test_a_recording_is_rescued_if_its_folder_goes(tmp_path):
    (tmp_path / "folder").mkdir()
    command = ["--", DEBIAN.path, "-c", "import os; os.rmdir('folder')"]
    options = {"cwd": tmp_path, "env": {"TMPDIR": str(tmp_path)}, "status": 1}
    result = run_pitviper("record", "-o", "folder/a.pvp", *command, **options)

    (rescued,) = tmp_path.iterdir()
    assert f"saved as {rescued} instead" in result.stderr
    assert Capture(rescued).thread("MainThread")


def test_a_full_counter_map_is_counted_and_keeps_its_weight(tmp_path):
    with (
        workload(DEBIAN, "many_stacks") as target,
        Recording(tmp_path / "a.pvp", "-p", target.pid, "-F", 999, "--max-stacks", 32) as recording,
    ):
        # Left alone, pitviper would empty the map in time.
        recording.process.send_signal(signal.SIGSTOP)
        os.waitpid(recording.pid, os.WUNTRACED)
        truth = target.go()
        recording.process.send_signal(signal.SIGCONT)
        capture = recording.stop()
    stacks = capture.stacks("--clock", "cpu")

    assert re.search(r"\d+  counters_full: .*raise --max-stacks", recording.messages)
    assert capture.report["lost"]["counters_full"] > 300
    assert seconds(s for s in stacks if s.has("first")) == about(truth["first"], abs=0.05)
    assert seconds(s for s in stacks if s.has("<unknown>")) == about(truth["rest"], abs=0.1)


def test_counters_are_drained_before_they_fill(tmp_path):
    with (
        workload(DEBIAN, "many_stacks") as target,
        Recording(
            tmp_path / "a.pvp", "-p", target.pid, "-F", 1999, "--max-stacks", 256
        ) as recording,
    ):
        target.go()
        capture = recording.stop()

    assert len(capture.stacks()) > 256
    if IS_ALONE:
        assert "counters_full" not in capture.report["lost"]


@pytest.mark.untimed
def test_too_many_threads_are_counted(tmp_path):
    command = ["--max-threads", 3, "--", DEBIAN.path, "-m", "parked", 6]
    workloads = {"cwd": Path(__file__).parents[1] / "workloads", "stdin": subprocess.PIPE}
    with Recording(tmp_path / "a.pvp", *command, stdout=subprocess.PIPE, **workloads) as recording:
        read_line(recording.process.stdout)
        capture = recording.wait()

    assert len(capture.report["threads"]) == 3
    assert capture.report["lost"]["threads_full"] == 8
    assert "raise --max-threads" in recording.messages


@pytest.mark.parametrize("destination", ["precious", "/dev/null"])
@pytest.mark.untimed
def test_another_users_symbolic_link_is_not_followed(destination, tmp_path):
    (tmp_path / "precious").write_text("kept")
    link = tmp_path / "a.pvp"
    link.symlink_to(destination)
    os.lchown(link, NOBODY, NOBODY)
    result = run_pitviper("record", "-o", link, *touching(tmp_path / "ran"), status=1)

    assert "a symbolic link that another user made" in result.stderr
    assert sorted(os.listdir(tmp_path)) == ["a.pvp", "precious"]
    assert (tmp_path / "precious").read_text() == "kept"

    os.lchown(link, 0, 0)
    (tmp_path / "precious").write_bytes(earlier := b"\x89PVP\r\n\x1a\n")
    run_pitviper("record", "-o", link, *touching(tmp_path / "ran"))
    assert link.is_symlink()
    if destination == "precious":
        assert Capture(tmp_path / "precious").thread("MainThread")
    else:
        assert (tmp_path / "precious").read_bytes() == earlier


@pytest.mark.untimed
def test_a_variable_in_place_of_the_command_is_explained_and_its_value_not_repeated(tmp_path, bpf):
    result = run_pitviper("record", "--", "TOKEN=hunter2", "true", cwd=tmp_path, status=1)

    assert "-- env TOKEN=VALUE COMMAND" in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        *((f"--as={mib << 20}", "RLIMIT_AS") for mib in (32, 40, 48)),
        (f"--data={4 << 20}", "RLIMIT_DATA"),
        *((f"--fsize={size}", "RLIMIT_FSIZE") for size in (0, 100)),
    ],
)
@pytest.mark.untimed
def test_a_limit_of_pitvipers_own_is_named(tmp_path, bpf, limit, name):
    command = ["record", "-o", tmp_path / "a.pvp", "--", DEBIAN.path, "-c", "pass"]

    assert name in run_pitviper(*command, program=["prlimit", limit, PITVIPER], status=1).stderr
