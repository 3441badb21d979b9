"""An interpreter is known by what it is, however it was built, named or removed."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness.binaries import build_embedder, home, shared_library
from harness.capture import run_pitviper
from harness.environment import CONDA_314, DEBIAN, WORKLOADS, Python, on, require
from harness.expectations import assert_simple_workload, dump, threads_by_name
from harness.processes import (
    Conversation,
    Recording,
    Target,
    read_line,
    record_one_round,
    workload,
)
from harness.progress import await_following
from harness.unprivileged import pitviper_as_nobody

pytestmark = pytest.mark.usefixtures("bpf")

SIMPLE = WORKLOADS / "simple.py"
OLD_AND_NEW = [Python("3.8"), DEBIAN, CONDA_314]
DEBIAN_STATIC = "/usr/lib/python3.11/config-3.11-x86_64-linux-gnu/libpython3.11.a"


def check_program(tmp_path, program, python, before_attach=None):
    with Target([program, SIMPLE], env=home(python)) as target:
        if before_attach:
            before_attach()
        capture, truth = record_one_round(tmp_path, target, "-F", 999)
        assert dump(target.pid)[0]["threads"][0]["stack"][0]["name"] == "<module>"
    assert_simple_workload(capture, truth)
    return capture


@on(OLD_AND_NEW)
def test_in_a_virtualenv(python, tmp_path):
    subprocess.run([python.path, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    with Target([tmp_path / "venv/bin/python", SIMPLE]) as target:
        assert_simple_workload(*record_one_round(tmp_path, target, "-F", 999))


@on([*OLD_AND_NEW, Python("3.14t")])
def test_stripped_and_under_another_name(python, tmp_path):
    subprocess.run(["strip", python.path, "-o", tmp_path / "web server"], check=True)
    check_program(tmp_path, tmp_path / "web server", python)


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
@on(OLD_AND_NEW)
def test_deleted_or_replaced_since_it_started(python, fate, tmp_path):
    program = Path(shutil.copy(python.path, tmp_path))

    def upgrade():
        program.unlink()
        if fate == "replaced":
            shutil.copy(Python("3.12").path, program)

    capture = check_program(tmp_path, program, python, upgrade)
    assert ("gc" in capture.report["estimated"]) == (not python.is_debian)


@pytest.mark.parametrize(
    "linking", [["-fPIC", "-pie"], ["-fno-pie", "-no-pie"]], ids=["pie", "copied"]
)
@on([*OLD_AND_NEW, Python("3.13t")])
def test_embedded_with_a_shared_library(python, linking, tmp_path):
    library = shared_library(python)
    host = build_embedder(tmp_path, *linking, library, f"-Wl,-rpath,{library.parent}")
    relocations = subprocess.check_output(["readelf", "--relocs", host], text=True)

    assert ("R_X86_64_COPY" in relocations) == ("-no-pie" in linking)
    capture = check_program(tmp_path, host, python)
    assert ("gc" in capture.report["estimated"]) == (not python.is_debian)


def build_static_embedder(folder):
    return build_embedder(folder, "-no-pie", DEBIAN_STATIC, "-lm", "-lz", "-lexpat")


def test_embedded_statically_with_nothing_exported(tmp_path):
    check_program(tmp_path, build_static_embedder(tmp_path), DEBIAN)


def test_a_renamed_library_that_is_loaded_after_the_start(tmp_path):
    library = shutil.copy(shared_library(CONDA_314), tmp_path / "plugin.so")
    host = build_embedder(tmp_path, f'-DLIBRARY="{library}"')
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": home(CONDA_314)}
    with Recording(tmp_path / "a.pvp", "-F", 999, "--", host, SIMPLE, **pipes) as recording:
        late = Conversation(recording.process)
        assert late.receive() == {}
        pid = late.go()["pid"]
        await_following(recording.pid, pid)
        truth = late.go()
        assert_simple_workload(recording.wait(), truth)


@on(OLD_AND_NEW)
@pytest.mark.untimed
def test_a_deleted_library_is_read_from_memory(python, tmp_path):
    library = Path(shutil.copy(shared_library(python), tmp_path))
    host = build_embedder(tmp_path, "-fPIC", library, f"-Wl,-rpath,{tmp_path}")
    with Target([host, WORKLOADS / "parked.py"], env=home(python)) as target:
        library.unlink()
        assert f"{library} (deleted)" in Path(f"/proc/{target.pid}/maps").read_text()
        with pitviper_as_nobody("sys_ptrace", "dac_read_search") as options:
            (process,) = dump(target.pid, **options)

    assert process["python"].startswith(python.version)
    assert threads_by_name(process)["on_pipe"]["stack"][-1]["name"] == "on_pipe"


@pytest.mark.parametrize("jit", ["0", "1"])
@on([Python("3.13"), CONDA_314, Python("3.15")])
def test_with_the_jit_on_it_says_that_lines_are_coarse(python, jit, tmp_path):
    with workload(python, "simple", env={"PYTHON_JIT": jit}) as target:
        capture, truth = record_one_round(tmp_path, target, "-F", 999)
        doctor = run_pitviper("doctor", "-p", target.pid).stdout

    assert python.minor == 13 or truth["jit"] == (jit == "1")
    assert_simple_workload(capture, truth)
    assert ("lines are coarse" in capture.text()) == ("lines are coarse" in doctor) == (jit == "1")


def assert_refused(tmp_path, command, name, **options):
    """Attaching, dump and doctor each say what it is."""
    with Target(
        [*command, "-c", "print('{}'); import os, sys; sys.stdout.flush(); os.read(0, 1)"],
        **options,
    ) as target:
        recorded = run_pitviper("record", "-p", target.pid, "-o", tmp_path / "a.pvp", status=1)
        dumped = run_pitviper("dump", "-p", target.pid, status=1)
        doctor = run_pitviper("doctor", "-p", target.pid, status=1)

    for message in (recorded.stderr, dumped.stderr, doctor.stdout):
        assert re.search(f"process {target.pid} runs {name}", message)
    assert not (tmp_path / "a.pvp").exists()


@pytest.mark.untimed
def test_pypy_is_refused_by_name(tmp_path):
    require(shutil.which("pypy3", path="/usr/bin"), "PyPy")
    assert_refused(tmp_path, ["/usr/bin/pypy3"], "PyPy")


@pytest.mark.untimed
def test_an_older_cpython_is_refused_by_name(tmp_path):
    old = Python("3.7").path
    assert_refused(tmp_path, [old], r"CPython 3\.7\.\d+, .* 3\.8 to 3\.15 and 3\.13t to 3\.15t")

    launched = run_pitviper("record", "--", old, "-c", "print(1)", status=1, cwd=tmp_path)
    assert "CPython 3.7" in launched.stderr and launched.stdout == ""
    through_shell = ["sh", "-c", f"{old} -c 'import sys; sys.stdin.read()'"]
    with Recording(tmp_path / "b.pvp", "--", *through_shell, stdin=subprocess.PIPE) as recording:
        warning = read_line(recording.process.stderr)
        recording.wait(status=1)
    assert re.search(r"warning: No Python frames: process \d+ runs CPython 3\.7", warning)


def patched_copy(folder, python, offset, replacement):
    data = bytearray(python.path.read_bytes())
    data[offset : offset + len(replacement)] = replacement
    (folder / "patched").write_bytes(data)
    os.chmod(folder / "patched", 0o755)
    return folder / "patched"


def symbol_offset(path, name):
    symbols = subprocess.check_output(["nm", "--dynamic", path], text=True)
    address = int(re.search(rf"(\w+) \w {name}$", symbols, re.MULTILINE)[1], 16)
    segments = subprocess.check_output(["readelf", "--wide", "--segments", path], text=True)
    starts = [(int(a, 16), int(o, 16)) for o, a in re.findall(r"LOAD +(\w+) (\w+)", segments)]
    start, offset = max(segment for segment in starts if segment[0] <= address)
    return address - start + offset


@pytest.mark.parametrize(("version", "name"), [(0x031000F0, "3.16.0"), (0x030E00A3, "3.14.0a3")])
@pytest.mark.untimed
def test_a_version_with_no_layout_is_refused_by_name(version, name, tmp_path):
    offset = symbol_offset(CONDA_314.path, "Py_Version")
    program = patched_copy(tmp_path, CONDA_314, offset, struct.pack("<I", version))
    assert_refused(tmp_path, [program], f"CPython {name}, which", env=home(CONDA_314))


@pytest.mark.untimed
def test_a_layout_that_the_interpreter_contradicts_is_refused(tmp_path):
    interpreters_head = symbol_offset(CONDA_314.path, "_PyRuntime") + 40
    program = patched_copy(tmp_path, CONDA_314, interpreters_head, b"\xff")
    name = r"a build of CPython 3\.14.* differs in runtime_state\.interpreters_head"
    assert_refused(tmp_path, [program], name, env=home(CONDA_314))


@pytest.mark.untimed
def test_a_cpython_with_no_symbols_at_all_is_refused_with_the_fix(tmp_path):
    host = build_static_embedder(tmp_path)
    subprocess.run(["strip", host], check=True)
    assert_refused(
        tmp_path, [host], "a CPython that exports no symbols.*-rdynamic", env=home(DEBIAN)
    )


@pytest.mark.untimed
def test_another_architecture_is_refused_by_name(tmp_path):
    machine_offset, arm64 = 18, 183
    program = patched_copy(tmp_path, DEBIAN, machine_offset, struct.pack("<H", arm64))

    result = run_pitviper("record", "--", program, status=1, cwd=tmp_path)
    assert "a CPython built for arm64" in result.stderr
