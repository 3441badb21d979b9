"""The table in docs/support.md: each set is enough, and each of its members is missed.

pitviper runs as nobody, and a running target as root, so it is another user's.
"""

import json
import shutil
import subprocess

import pytest

from harness.capture import Capture
from harness.environment import CONDA_314, DEBIAN, TIMEOUT_S, WORKLOADS
from harness.expectations import threads_by_name
from harness.processes import Child, Target, read_line, workload
from harness.tracing import calls, traceable
from harness.unprivileged import pitviper_as_nobody

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

NO_BPF = "not allowed to load BPF"
NO_PTRACE = "needs ptrace rights"
NO_PROBES = "not allowed to attach to USDT probes"
LOADING = {"bpf": NO_BPF, "perfmon": NO_BPF}
SAMPLING = {**LOADING, "sys_ptrace": NO_PTRACE}
TRACING = {"sys_admin": NO_BPF, "sys_ptrace": NO_PTRACE}
PIPES = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


class Shortfall(Exception):
    """What an attempt couldn't do."""


def expect(condition, shortfall):
    if not condition:
        raise Shortfall(shortfall)


def assert_least(attempt, shortfall_without):
    attempt(list(shortfall_without))
    for dropped, shortfall in shortfall_without.items():
        with pytest.raises(Shortfall, match=shortfall):
            attempt([name for name in shortfall_without if name != dropped])


@pytest.fixture(autouse=True)
def open_working_folder(tmp_path, monkeypatch):
    """Its parents are private, so nobody reaches it only by relative paths."""
    tmp_path.chmod(0o777)
    monkeypatch.chdir(tmp_path)


def start(capabilities, *arguments):
    with pitviper_as_nobody(*capabilities) as options:
        return Child([*options.pop("program"), *arguments], **options, **PIPES)


def finish(child):
    output, messages = (data.decode() for data in child.process.communicate(timeout=TIMEOUT_S))
    expect(child.process.returncode == 0, messages + output)
    return output


def run(capabilities, *arguments):
    with start(capabilities, *arguments) as child:
        return finish(child)


def record(capabilities, *arguments):
    run(capabilities, "record", "-o", "a.pvp", "-d", "50ms", *arguments)
    return Capture("a.pvp")


def expect_parked(capture):
    stacks = [stack.names[-2:] for stack in capture.stacks()]
    expect(("on_pipe", "<I/O wait>") in stacks, f"no stack among {stacks}")


@pytest.fixture(scope="module")
def parked():
    with workload(DEBIAN, "parked", env={"OTEL_SERVICE_NAME": "shop"}) as target:
        yield target


def test_record_of_a_command():
    def attempt(capabilities):
        command = [DEBIAN.path, "-c", "def nap(): __import__('time').sleep(0.2)\nnap()"]
        run(capabilities, "record", "-o", "a.pvp", "--", *command)
        assert any(stack.has("nap") for stack in Capture("a.pvp").stacks())

    assert_least(attempt, LOADING)


def test_record(parked):
    assert_least(lambda granted: expect_parked(record(granted, "-p", parked.pid)), SAMPLING)


def test_record_with_measured_gc(parked):
    def attempt(capabilities):
        capture = record(capabilities, "-p", parked.pid)
        expect_parked(capture)
        expect("gc" not in capture.report["estimated"], "GC is estimated")

    assert_least(attempt, TRACING)
    with pytest.raises(Shortfall, match="GC is estimated"):
        attempt(SAMPLING)


def test_top(parked):
    def attempt(capabilities):
        screen = run(capabilities, "top", "-p", parked.pid, "--interval", "100ms", "-d", "200ms")
        assert "parked.py:on_pipe" in screen

    assert_least(attempt, SAMPLING)


def test_dump(parked):
    def attempt(capabilities):
        (process,) = json.loads(run(capabilities, "dump", "-p", parked.pid, "--json"))["processes"]
        thread = threads_by_name(process)["on_pipe"]
        assert thread["stack"][-1]["name"] == "on_pipe"
        expect(thread["state"] == "io_wait", "no kind of wait")

    assert_least(attempt, {"sys_ptrace": NO_PTRACE, "dac_read_search": "no kind of wait"})


def test_doctor(parked):
    def attempt(capabilities):
        assert "record will work here." in run(capabilities, "doctor", "-p", parked.pid)

    missing = "MISSING +BPF programs"
    assert_least(attempt, {"bpf": missing, "perfmon": "MISSING", "sys_ptrace": NO_PTRACE})


@pytest.mark.parametrize("via", ["hook", "usdt"])
def test_trace_of_a_command(via):
    def attempt(capabilities):
        command = [DEBIAN.path, "-c", "def tiny(): pass\nfor _ in range(7): tiny()"]
        run(capabilities, "trace", "--via", via, "-o", "a.pvp", "--", *command)
        assert calls(Capture("a.pvp").report, "tiny") == 7

    assert_least(attempt, {"sys_admin": NO_BPF})
    with pytest.raises(Shortfall, match=NO_PROBES):
        attempt([*SAMPLING, "dac_read_search"])


@pytest.mark.parametrize(
    ("python", "via", "more"),
    [
        (DEBIAN, "usdt", {}),
        (CONDA_314, "hook", {"dac_override": "CAP_DAC_OVERRIDE"}),
        (DEBIAN, "hook", {"dac_override": "CAP_DAC_OVERRIDE", "kill": "CAP_KILL"}),
    ],
    ids=["probes", "hook-by-pep-768", "hook-by-the-module"],
)
def test_trace(python, via, more):
    def attempt(capabilities):
        arguments = ["trace", "--via", via, "-o", "a.pvp", "-d", "10m", "-p"]
        with (
            traceable(python, "tiny_calls", 7) as target,
            start(capabilities, *arguments, target.pid) as tracing,
        ):
            first_line = read_line(tracing.process.stderr)
            expect("tracing process" in first_line, first_line)
            target.go()
            tracing.process.terminate()
            finish(tracing)
        assert calls(Capture("a.pvp").report, "tiny") == 7

    assert_least(attempt, {**TRACING, **more})


def test_the_probes_of_an_interpreter_that_only_its_user_may_read(tmp_path):
    python = shutil.copy(DEBIAN.path, tmp_path / "python")
    python.chmod(0o700)

    def attempt(capabilities):
        run(capabilities, "trace", "--via", "usdt", "-o", "a.pvp", "-d", "50ms", "-p", target.pid)
        assert Capture("a.pvp").report["kind"] == "traced"

    with Target([python, WORKLOADS / "parked.py"], env={"PYTHONHOME": "/usr"}) as target:
        expect_parked(record(SAMPLING, "-p", target.pid))
        assert_least(attempt, {**TRACING, "dac_read_search": "CAP_DAC_READ_SEARCH"})
