"""The arm64 wheel in QEMU, with conda-forge's 3.14. tests/vm runs there too, with Debian's 3.11."""

import json
import shutil
import subprocess

import pytest

from guest import ARM64, ARM64_FILES, MACHINE, SUPPORTED, run_in_guests
from harness.capture import Capture, seconds
from harness.environment import CONDA_314, DEBIAN, EVERY, ROOT, WORKLOADS, on
from harness.incidents import place
from harness.installed import run, wheel_for
from harness.native import AS_A_WHEEL, own_names
from harness.tracing import calls

CONDA = ARM64_FILES / "conda"


def add_files(root):
    unused = shutil.ignore_patterns("*.a", "test", "share", "include", "tcl*", "tk*", "libicu*")
    shutil.copytree(CONDA, root / "opt/conda", symlinks=True, ignore=unused)
    shutil.copy(wheel_for("aarch64"), root)
    compiler = ["aarch64-linux-gnu-gcc", *AS_A_WHEEL, "-mbranch-protection=standard"]
    files = [WORKLOADS / "native_chain.c", "-o", root / "native_chain.so"]
    subprocess.run([*compiler, f"-I{CONDA}/include/python3.14", *files], check=True)


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    assert MACHINE is ARM64, "set PITVIPER_GUEST_ARCH=arm64, as scripts/test-ports does"
    scripts = dict.fromkeys(SUPPORTED, ("arm64",))
    return run_in_guests(tmp_path_factory.mktemp("guests"), scripts, add_files)


@pytest.fixture(params=SUPPORTED)
def results(guests, request):
    return guests[request.param]


def test_the_guests_have_different_page_sizes(guests):
    assert [int((folder / "page_size").read_text()) for folder in guests.values()] == [4096, 16384]


def test_the_wheel_records_and_reports(results):
    stacks = Capture(results / "simple.pvp").stacks("--clock", "cpu")

    assert "simple.py:compute" in (results / "simple.txt").read_text()
    assert seconds(s for s in stacks if s.has("compute")) == pytest.approx(0.2, rel=0.3)


def test_threads_have_their_names_and_states(results):
    capture = Capture(results / "waits.pvp")

    for thread, state in [
        ("sleeper", "sleep"),
        ("lock_waiter", "lock_wait"),
        ("socket_reader", "io_wait"),
        ("idler", "idle"),
        ("gil_waiter", "gil_wait"),
    ]:
        assert capture.states(thread)[state] > 0.35, thread


def test_native_frames_with_signed_return_addresses(results):
    capture = Capture(results / "native.pvp")
    asleep = capture.stacks("--thread", "parked", "--state", "sleep")
    running = {own_names(stack)[-4:] for stack in capture.stacks("--clock", "cpu")}

    assert {own_names(stack) for stack in asleep} == {("<lambda>", "outer", "middle", "sleeper")}
    assert ("callback", "outer", "middle", "innermost") in running
    assert any("inner_without_gil" in names and "outer" in names for names in running)


def test_a_census(results):
    (process,) = json.loads((results / "heap.json").read_text())["processes"]
    counts = {row["name"]: row["count"] for row in process["types"]}
    truth = json.loads((results / "heap_truth.json").read_text())

    assert counts["__main__.Session"] == counts["__main__.Item"] == truth["count"]


def test_a_dump(results):
    (process,) = json.loads((results / "dump.json").read_text())["processes"]
    (thread,) = [thread for thread in process["threads"] if thread["name"] == "on_pipe"]

    assert thread["state"] == "io_wait"


def test_a_trace_of_a_running_process(results):
    assert calls(Capture(results / "attached.pvp").report, "tiny") == 2000


def test_short_polls_make_one_wait(results):
    (incident,) = Capture(results / "polls.pvp").report["incidents"]

    assert place(incident)[0] == "poll_often"


@on(EVERY[1:])
def test_the_layouts_are_what_the_headers_give(python):
    generator = [DEBIAN.path, "-B", ROOT / "scripts/generate_layout.py", "--arch", "arm64"]
    own_headers = [CONDA / "include/python3.14"] * (python == CONDA_314)

    assert run(*generator, "--check", python.include_dir, *own_headers).stderr == ""
