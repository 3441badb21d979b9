"""What -o may replace: for a capture only a capture, and for an export no input and no source."""

import gzip
import os
import shutil
import stat
import subprocess

import pytest

from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, FIXTURES, PITVIPER, TIMEOUT_S, WORKLOADS, require
from harness.processes import Child, Recording, read_line

pytestmark = pytest.mark.untimed

GOOD = FIXTURES / "sampled-v1.pvp"
COLLAPSED = FIXTURES / "sampled-v1.collapsed"
SOURCES = {
    "bare": b'print("hi")\n',
    "documented": b'"""Tool."""\n',
    "licensed": b"# Permission is given.\n\n" * 500 + b"import os\n",
    "marked": b"\xef\xbb\xbf# Version 2\nimport os\n",
    "raw": b'r"""Licence: version 2\n"""\n',
    "settings": b"DEBUG = True\n",
    "annotated": b"x: int = 3\n",
    "joined": b"import os; x = 1\n",
    "guarded": b"try:\n    import json\nexcept ImportError:\n    pass\n",
    "app.py": b"x = 1\n",
    "__init__.py": b"",
    "stubs.pyi": b"x: int\n",
    "fast.pyx": b"cdef int x\n",
    "manage": b"#!/usr/bin/env python3\nx = 1\n",
    "app.wsgi": b'# \xe9\r\n"""The shop."""\r\nfrom shop import application\r\n',
}
EXPORTS = [["export", "-f", name] for name in ("collapsed", "pprof", "html", "capture")]
PASS = ["--", DEBIAN.path, "-c", "pass"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def good(tmp_path):
    return shutil.copy(GOOD, tmp_path / "good.pvp")


@pytest.mark.parametrize("name", [*SOURCES, "notes.txt", "notes.pvp"])
@pytest.mark.parametrize("command", [["record"], ["record", "--trigger", "crash"], ["trace"]])
def test_a_recording_replaces_only_a_capture_and_says_so_first(command, name, tmp_path):
    (tmp_path / name).write_bytes(SOURCES.get(name, b"notes\n"))
    before = contents(tmp_path)
    touch = ["--", DEBIAN.path, "-c", "open('ran', 'w')"]
    result = run_pitviper(*command, "-o", name, *touch, cwd=tmp_path, status=1)

    reason = "source code" if ".py" in name else "not a capture"
    assert f"won't replace {name}: it is {reason}" in result.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("command", [["capture"], ["export", GOOD, "-f", "capture"]])
def test_no_other_capture_replaces_a_document(command, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("notes\n")

    assert "it is not a capture" in run_pitviper(*command, "-o", notes, status=1).stderr
    assert notes.read_text() == "notes\n"


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("command", [*EXPORTS, ["diff", GOOD]])
def test_no_export_replaces_source_code(command, name, tmp_path):
    (tmp_path / name).write_bytes(SOURCES[name])
    (tmp_path / "link").symlink_to(name)
    unlike = "not a capture" if "capture" in command else "not an export"
    reason = "source code" if ".py" in name else unlike

    for path in (name, "link"):
        result = run_pitviper(*command, GOOD, "-o", path, cwd=tmp_path, status=1)
        assert f"won't replace {path}: it is {reason}" in result.stderr
    assert contents(tmp_path) == {name: SOURCES[name], "link": SOURCES[name]}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("command", [["export", "-f", "html"], ["diff", GOOD]])
def test_no_page_replaces_another_capture(command, pack, tmp_path):
    (other := tmp_path / "other").write_bytes(before := pack(GOOD.read_bytes()))

    assert "it is a capture" in run_pitviper(*command, GOOD, "-o", other, status=1).stderr
    assert other.read_bytes() == before


@pytest.mark.parametrize("output", ["in.pvp", "./in.pvp", "hard", "soft"])
@pytest.mark.parametrize(
    ("original", "operand", "form"),
    [
        (COLLAPSED, "in.pvp", "collapsed"),
        (COLLAPSED, "soft", "html"),
        (COLLAPSED, "-", "collapsed"),
        (GOOD, "-", "capture"),
        (GOOD, ".", "capture"),
    ],
)
def test_no_export_replaces_its_input_by_any_name(original, operand, form, output, tmp_path):
    path = shutil.copy(original, tmp_path / "in.pvp")
    (tmp_path / "hard").hardlink_to(path)
    (tmp_path / "soft").symlink_to(path)
    before = contents(tmp_path)
    with open(path) as stdin:
        command = ["export", operand, "-f", form, "-o", output]
        result = run_pitviper(*command, stdin=stdin, cwd=tmp_path, status=2)

    assert "would replace the input itself" in result.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("command", [["report"], ["export", "-f", "html"], ["diff", GOOD]])
def test_nothing_is_appended_to_an_input(command, good):
    with open(good, "a") as stdout:
        assert "the input itself" in run_pitviper(*command, good, stdout=stdout, status=2).stderr
    assert good.read_bytes() == GOOD.read_bytes()


@pytest.mark.parametrize(
    "form", ["collapsed", "pprof", "speedscope", "pstats", "callgrind", "chrome", "html", "capture"]
)
def test_an_export_replaces_an_empty_file_and_then_itself(form, tmp_path):
    (out := tmp_path / "tmp.x1Yz").touch()
    command = ["export", FIXTURES / "traced-v2.pvp", "-f", form]

    for _ in range(2):
        run_pitviper(*command, "-o", out)
        assert out.read_bytes() == run_pitviper(*command, text=False).stdout


@pytest.mark.parametrize("capture", sorted(FIXTURES.glob("*.pvp")), ids=lambda path: path.stem)
def test_any_captures_stacks_are_known_as_an_export(capture, tmp_path):
    for _ in range(2):
        run_pitviper("export", capture, "-f", "collapsed", "-o", tmp_path / "stacks")

    assert (tmp_path / "stacks").stat().st_size


def test_an_export_replaces_any_file_that_is_named_as_one(tmp_path):
    (out := tmp_path / "stacks.txt").write_text("old\n")
    run_pitviper("export", GOOD, "-f", "collapsed", "-o", out)

    assert out.read_text() == COLLAPSED.read_text()


def test_dev_stdout_keeps_what_its_file_had(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with open(log, "a") as stdout:
        run_pitviper("export", GOOD, "-f", "collapsed", "-o", "/dev/stdout", stdout=stdout)

    assert log.read_text() == "earlier\n" + COLLAPSED.read_text()


def test_a_named_pipe_is_written_and_stays(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with Child([PITVIPER, "export", GOOD, "-f", "collapsed", "-o", pipe]) as export:
        assert pipe.read_text() == COLLAPSED.read_text()
        assert export.process.wait(TIMEOUT_S) == 0
    assert pipe.is_fifo()


@pytest.mark.parametrize("command", [["record", *PASS], ["export", GOOD, "-f", "html"]])
def test_a_disk_is_not_written(command, tmp_path):
    require(os.geteuid() == 0, "root, to make a device node")
    # No driver has the number 0.
    os.mknod(disk := tmp_path / "disk", stat.S_IFBLK | 0o600, os.makedev(0, 1))

    assert "it is a disk" in run_pitviper(command[0], "-o", disk, *command[1:], status=1).stderr


def test_a_file_that_appears_during_the_recording_stays(bpf, tmp_path):
    command = ["--", DEBIAN.path, "-c", "open('a.pvp', 'w').write('results')"]
    options = {"cwd": tmp_path, "env": {"TMPDIR": str(tmp_path)}, "status": 1}
    result = run_pitviper("record", "-o", "a.pvp", *command, **options)

    (rescued,) = tmp_path.glob("pitviper-*.pvp")
    assert (tmp_path / "a.pvp").read_text() == "results"
    assert "it is not a capture" in result.stderr
    assert f"saved as {rescued} instead" in result.stderr
    assert Capture(rescued).thread("MainThread")


def test_a_default_name_that_is_taken_meanwhile_is_not_replaced(bpf, tmp_path):
    script = f"""if True:
        import shutil, time
        for age_s in range({TIMEOUT_S}):
            moment = time.localtime(time.time() - age_s)
            shutil.copy({str(GOOD)!r}, time.strftime("pitviper-%Y%m%d-%H%M%S.pvp", moment))
    """
    result = run_pitviper("record", "--", DEBIAN.path, "-c", script, cwd=tmp_path)

    (new,) = (name for name, data in contents(tmp_path).items() if data != GOOD.read_bytes())
    assert new.endswith("-2.pvp") and result.stderr.endswith(f"pitviper report {new}\n")


@pytest.mark.parametrize("earlier", [b"", GOOD.read_bytes()], ids=["empty", "capture"])
@pytest.mark.parametrize("verb", ["record", "trace"])
def test_a_recording_that_worked_replaces(bpf, verb, earlier, good):
    good.write_bytes(earlier)
    run_pitviper(verb, "-o", good, "--", DEBIAN.path, "-c", "(lambda: 0)()")

    assert os.listdir(good.parent) == [good.name]
    assert Capture(good).report["processes"][0]["command"].startswith(f"{DEBIAN.path} -c")


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (["record", "--", DEBIAN.path, "mistyped.py"], 2, "the command failed with status 2"),
        (["trace", "--", DEBIAN.path, "-m", "mistyped"], 1, "the command failed with status 1"),
        (["record", "--", "true"], 1, "no Python was recorded"),
        (["trace", "--", "true"], 1, "the trace has no calls"),
        (["trace", "--paused", *PASS], 0, "the trace has no calls"),
    ],
)
def test_a_recording_that_did_not_work_goes_beside_a_capture(bpf, arguments, status, reason, good):
    verb, *rest = arguments
    result = run_pitviper(verb, "-o", good.name, *rest, cwd=good.parent, status=status)

    assert good.read_bytes() == GOOD.read_bytes()
    assert f"{reason}, so good.pvp still has the earlier capture" in result.stderr
    assert sorted(os.listdir(good.parent)) == ["good.failed.pvp", "good.pvp"]


def test_a_command_that_is_not_found_writes_nothing(bpf, good):
    run_pitviper("record", "-o", good, "--", "no-such-command", status=1)

    assert contents(good.parent) == {good.name: GOOD.read_bytes()}


def test_every_crash_is_kept(bpf, tmp_path):
    crash = [
        "--",
        DEBIAN.path,
        "-c",
        "import os; print(os.getpid(), flush=True); os.kill(os.getpid(), 9)",
    ]

    for name in ("a.pvp", "a.failed.pvp", "a.failed-2.pvp"):
        result = run_pitviper("record", "-o", "a.pvp", *crash, cwd=tmp_path, status=137)
        assert result.stderr.endswith(f"Read it with: pitviper report {name}\n")
        assert Capture(tmp_path / name).report["processes"][0]["pid"] == int(result.stdout)


def test_a_command_that_is_interrupted_has_not_failed(bpf, good):
    command = ["--", DEBIAN.path, WORKLOADS / "parked.py"]
    with Recording(good, *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recording:
        read_line(recording.process.stdout)
        recording.process.terminate()
        assert recording.process.wait(TIMEOUT_S) == 143

    assert os.listdir(good.parent) == [good.name]
    assert "parked.py" in Capture(good).report["processes"][0]["command"]


def test_a_recording_with_no_python_is_not_offered_for_reading(bpf, tmp_path):
    result = run_pitviper("record", "-o", tmp_path / "a.pvp", "--", "true", status=1)

    assert "Read it with" not in result.stderr
    assert "no Python" in result.stderr.splitlines()[-1]
