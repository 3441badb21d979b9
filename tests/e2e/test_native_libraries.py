"""Real libraries and the kernel, against perf and libbcc."""

import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from pytest import approx

from harness.capture import Capture, run_pitviper, seconds
from harness.environment import DEBIAN, TIMEOUT_S, TOOLS, clean_env, require
from harness.go_pprof import pprof
from harness.processes import record_one_round, workload, workload_command
from harness.timing import IS_ALONE, about
from harness.unprivileged import pitviper_after

pytestmark = pytest.mark.usefixtures("bpf")
# One worker runs all tests of the `run` fixture, so that it records once.
shares_the_run = pytest.mark.xdist_group("libraries")

SECONDS = 0.5
LIBRARIES = {"in_numpy": "_multiarray_umath", "in_sqlite": "libsqlite3", "in_zlib": "libz."}
PPROF_MAPPING = re.compile(r"^(\d+): 0x(\w+)/0x\w+/0x(\w+) (/\S+) (\w+)", re.MULTILINE)
PPROF_LOCATION = re.compile(r"^ *\d+: 0x(\w+) M=(\d+) (\S+) ", re.MULTILINE)


@dataclass
class Run:
    pid: int
    capture: Capture
    truth: dict


@pytest.fixture(scope="module")
def run(bpf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    with workload(DEBIAN, "native_libraries", SECONDS) as target:
        yield Run(target.pid, *record_one_round(folder, target, "--native", "--kernel", "-F", 999))


@shares_the_run
@pytest.mark.parametrize("job", LIBRARIES)
def test_samples_unwind_to_their_python_caller(run, job):
    stacks = [s for s in run.capture.stacks("--clock", "cpu") if s.has(job)]
    whole = [
        s
        for s in stacks
        if not s.has("<unknown native>") and any(f.startswith(LIBRARIES[job]) for f in s.frames)
    ]

    assert seconds(stacks) == about(run.truth[job], rel=0.05)
    assert seconds(whole) >= 0.95 * seconds(stacks)


def perf_seconds(folder):
    """By library and function: the time with it on the stack. Only of a workload that it starts."""
    require(shutil.which("perf"), "perf")
    data, options = folder / "perf.data", {"env": clean_env(), "timeout": TIMEOUT_S}
    record = ["perf", "record", "-qNB", "-e", "cpu-clock", "-F", "999", "--call-graph", "dwarf"]
    command = workload_command(DEBIAN, "native_libraries", str(SECONDS))
    subprocess.run([*record, "-o", data, "--", *command], input=b"go\n", check=True, **options)
    script = ["perf", "script", "-i", data, "--no-inline", "-F", "ip,sym,dso"]
    text = subprocess.check_output(script, text=True, **options)
    totals = Counter()
    for sample in text.split("\n\n"):
        for name, path in set(re.findall(r"^\s*\w+ (\w+)\S* \((.*)\)$", sample, re.MULTILINE)):
            totals[Path(path).name, name] += 1 / 999
    return totals


@shares_the_run
@pytest.mark.full_only
def test_the_top_functions_agree_with_perf(run, tmp_path):
    theirs, ours = perf_seconds(tmp_path), Counter()
    for stack in run.capture.stacks("--clock", "cpu"):
        # By name alone: where a library has a debug file, its frames have the source's name.
        for name in {frame.split(":")[1] for frame in stack.frames if frame.count(":") == 2}:
            ours[name] += stack.seconds

    for library in ("libsqlite3", "libz.", "libm."):
        top = [key for key, _ in theirs.most_common() if key[0].startswith(library)][:3]
        assert top, library
        assert ours[top[0][1]] > 0, top[0]
        for key in top:
            assert ours[key[1]] == approx(theirs[key], abs=0.15 * SECONDS), key


def load_address(pid, path, file_offset):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        addresses, rights, offset, *_, name = line.split()
        if name == path and "x" in rights:
            return int(addresses.split("-")[0], 16) - int(offset, 16) + file_offset
    raise AssertionError(path)


def symbol_addresses(path):
    lines = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True).splitlines()
    return {line.split()[2].split("@")[0]: line.split()[0] for line in lines}


@shares_the_run
def test_pprofs_mappings_give_the_names_that_libbcc_does(run, tmp_path):
    run_pitviper("export", *run.capture.paths, "-f", "pprof", "-o", tmp_path / "a.pb.gz")
    raw = pprof("-raw", "-addresses", "-symbolize=none", tmp_path / "a.pb.gz")
    mappings = {number: rest for number, *rest in PPROF_MAPPING.findall(raw)}
    places = []
    for address, number, name in PPROF_LOCATION.findall(raw):
        if number in mappings and re.search("libsqlite3|libz|python3.11$", mappings[number][2]):
            start, offset, path, _ = mappings[number]
            file_offset = int(address, 16) - int(start, 16) + int(offset, 16)
            places.append((load_address(run.pid, path, file_offset), path, name))
    addresses = "".join(f"{address}\n" for address, *_ in places)
    bcc = [TOOLS / "name_with_bcc", str(run.pid)]
    names = subprocess.check_output(bcc, input=addresses, text=True).splitlines()
    symbols = {path: symbol_addresses(path) for path in {path for _, path, _ in places}}

    assert len(set(names)) > 20
    for (_, path, ours), theirs in zip(places, names, strict=True):
        # One function may have several names.
        assert symbols[path].get(ours) == symbols[path].get(theirs), (ours, theirs)
        assert ("+0x" in ours) == (not theirs), (ours, theirs)
    for *_, path, build_id in mappings.values():
        assert f"Build ID: {build_id}\n" in subprocess.check_output(
            ["readelf", "-n", path], text=True
        )


@shares_the_run
def test_kernel_frames_on_the_cpu(run):
    stacks = [s for s in run.capture.stacks("--clock", "cpu") if s.has("in_kernel")]
    (row,) = (r for r in run.capture.report["native"]["functions"] if r["name"] == "in_kernel")

    if IS_ALONE:
        assert (
            seconds(s for s in stacks if s.has("__x64_sys_getrandom"))
            > 0.9 * run.truth["in_kernel"]
        )
    assert row["kernel"] / 1e9 == about(run.truth["in_kernel"], rel=0.1)


@shares_the_run
def test_the_vdso(run):
    stacks = [s for s in run.capture.stacks("--clock", "cpu") if s.frames[-1].startswith("[vdso]")]

    assert stacks
    assert all(s.has("clock_gettime") and not s.has("<unknown native>") for s in stacks)


@pytest.mark.untimed
def test_kernel_frames_of_waits(tmp_path):
    with workload(DEBIAN, "waits") as target:
        capture, _ = record_one_round(tmp_path, target, "--kernel")
    asleep = [s for s in capture.stacks() if s.has("sleeper") and s.frames[-1] == "<sleep>"]

    assert seconds(s for s in asleep if s.has("do_nanosleep")) == seconds(asleep) > 0
    assert not any(frame.startswith("libc") for s in asleep for frame in s.frames)


@pytest.mark.untimed
def test_hidden_kernel_names_are_explained(tmp_path):
    hide = f"sed 's/^[0-9a-f]*/0000000000000000/;100q' /proc/kallsyms > {tmp_path}/hidden"
    program = pitviper_after(f"{hide} && mount --bind {tmp_path}/hidden /proc/kallsyms")
    with workload(DEBIAN, "native_libraries", 0.05) as target:
        capture, _ = record_one_round(tmp_path, target, "--kernel", "-F", 999, program=program)
    stacks = [s for s in capture.stacks("--clock", "cpu") if s.has("in_kernel")]

    assert any("kptr_restrict" in note for note in capture.report["notes"])
    assert any(s.frames[-1] == "<kernel>" for s in stacks)
    assert not any("[kernel]" in frame for s in stacks for frame in s.frames)
