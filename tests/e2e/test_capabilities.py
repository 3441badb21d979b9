"""The table in docs/support.md: each set is enough, and each of its members is missed.

pitviper runs as nobody, and a running target as root, so it is another user's.
"""

import json
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from harness.agent import ANY_PORT, Agent, status_of
from harness.capture import Capture
from harness.environment import (
    CONDA_314,
    DEBIAN,
    DEPLOY,
    HAS_UPROBE_LINKS,
    PITVIPER,
    TIMEOUT_S,
    WORKLOADS,
)
from harness.expectations import threads_by_name
from harness.processes import Child, Target, read_line, workload, workload_command
from harness.pushing import DIRECT
from harness.pyroscope import Pyroscope
from harness.scopes import Namespace
from harness.tracing import calls, traceable
from harness.unprivileged import NOBODY, pitviper_as_nobody

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

NO_BPF = "not allowed to load BPF"
NO_PTRACE = "needs ptrace rights"
NO_PROBES = "not allowed to attach to USDT probes"
LOADING = {"bpf": NO_BPF, "perfmon": NO_BPF}
SAMPLING = {**LOADING, "sys_ptrace": NO_PTRACE}
LABELLING = {**SAMPLING, "dac_read_search": "no service"}
FOR_THE_START = ["sys_admin", "syslog"]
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


def start(capabilities, *arguments, before=()):
    with pitviper_as_nobody(*capabilities) as options:
        return Child([*before, *options.pop("program"), *arguments], **options, **PIPES)


def finish(child):
    output, messages = (data.decode() for data in child.process.communicate(timeout=TIMEOUT_S))
    expect(child.process.returncode == 0, messages + output)
    return output


def run(capabilities, *arguments, before=()):
    with start(capabilities, *arguments, before=before) as child:
        return finish(child)


def record(capabilities, *arguments):
    run(capabilities, "record", "-o", "a.pvp", "-d", "50ms", *arguments)
    return Capture("a.pvp")


def expect_parked(capture):
    stacks = [stack.names[-2:] for stack in capture.stacks()]
    expect(("on_pipe", "<I/O wait>") in stacks, f"no stack among {stacks}")


def expect_labelled(capture):
    expect_parked(capture)
    services = [process["labels"].get("service") for process in capture.report["processes"]]
    expect("shop" in services, "no service")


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


def test_record_with_labels(parked):
    assert_least(lambda granted: expect_labelled(record(granted, "-p", parked.pid)), LABELLING)


def test_record_all():
    def attempt(capabilities):
        arguments = ["record", "--all", "-o", "a.pvp", "-d", "300ms"]
        run(capabilities, *arguments, before=[*namespace.enter, "--wd=."])
        expect_labelled(Capture("a.pvp"))

    with (
        Namespace() as namespace,
        namespace.start(workload_command(DEBIAN, "parked"), env={"OTEL_SERVICE_NAME": "shop"}),
    ):
        assert_least(attempt, {**LABELLING, "sys_ptrace": NO_PTRACE})


def test_record_with_measured_gc(parked):
    def attempt(capabilities):
        capture = record(capabilities, "-p", parked.pid)
        expect_parked(capture)
        expect("gc" not in capture.report["estimated"], "GC is estimated")

    if HAS_UPROBE_LINKS:
        assert_least(attempt, SAMPLING)
        return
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


def run_agent(target, server, **options):
    """With a server, it pushes there and listens too. Returns its network half's user."""
    folder = f"./{Path(tempfile.mkdtemp(dir='.')).name}"
    Path(folder).chmod(0o777)
    network = ["--push", server.url, "--listen", ANY_PORT] if server else []
    pushed_before = server and len(server.accepted)
    with ExitStack() as stack:
        try:
            agent = stack.enter_context(
                Agent("-p", target.pid, "--dir", folder, *network, env=DIRECT, **options)
            )
        except AssertionError as refusal:
            raise Shortfall(refusal) from None
        user = server and int(status_of(agent.network_pid)["Uid"][0])
        assert not server or agent.get("/healthz").status == 200
        agent.stop()
    assert not server or len(server.accepted) > pushed_before
    expect_labelled(Capture(folder))
    return user


@pytest.mark.parametrize("has_network", [False, True], ids=["folder", "push-and-listen"])
def test_agent_with_the_capabilities_of_the_systemd_unit(parked, has_network):
    def attempt(capabilities):
        with pitviper_as_nobody(*capabilities) as options:
            run_agent(parked, server if has_network else None, **options)

    (granted,) = re.findall("AmbientCapabilities=(.*)", (DEPLOY / "pitviper.service").read_text())
    assert granted.lower().split() == [f"cap_{name}" for name in [*LABELLING, *FOR_THE_START]]
    with Pyroscope().start() as server:
        assert_least(attempt, LABELLING)


@pytest.mark.parametrize(
    ("options", "kept"),
    [([], [] if HAS_UPROBE_LINKS else ["sys_admin"]), (["--kernel"], FOR_THE_START)],
    ids=["plain", "kernel"],
)
def test_the_agent_gives_up_what_only_its_start_needs(parked, options, kept):
    numbers = {"sys_admin": 21, "syslog": 34}
    with (
        pitviper_as_nobody(*LABELLING, *FOR_THE_START) as rights,
        Agent("-p", parked.pid, "--dir", "captures", *options, **rights) as agent,
    ):
        threads = [status_of(task.name) for task in Path(f"/proc/{agent.pid}/task").iterdir()]
        agent.stop()

    assert len(threads) > 1
    for status in threads:
        for field in ("CapPrm", "CapEff", "CapAmb"):
            held = int(status[field][0], 16)
            assert [name for name, bit in numbers.items() if held >> bit & 1] == kept
    assert any(stack.has("on_pipe") for stack in Capture("captures").stacks())


def test_agent_as_root_with_the_capabilities_of_the_manifests():
    def attempt(capabilities):
        kept = ",".join(["-all", *(f"+{name}" for name in capabilities)])
        user = run_agent(target, server, program=["setpriv", f"--bounding-set={kept}", PITVIPER])
        expect(user == NOBODY, "stays root")

    needs = {**LABELLING, "setuid": "stays root", "setgid": "stays root", "chown": "CAP_CHOWN"}
    (sidecar,) = yaml.safe_load((DEPLOY / "sidecar.yaml").read_text())["spec"]["initContainers"]
    granted = sidecar["securityContext"]["capabilities"]["add"]
    assert granted == [*map(str.upper, needs), "SYS_ADMIN"]

    as_user = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"]
    for name in ("parked.py", "protocol.py"):
        Path(shutil.copy(WORKLOADS / name, ".")).chmod(0o644)
    command = [*as_user, DEBIAN.path, "/proc/self/cwd/parked.py"]
    env = {"OTEL_SERVICE_NAME": "shop", "PYTHONPATH": "/proc/self/cwd"}
    with Target(command, env=env) as target, Pyroscope().start() as server:
        assert_least(attempt, needs)
