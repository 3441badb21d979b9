"""doctor's findings change with what is really taken away, and agree with what record then does."""

import re

import pytest

from harness.capture import run_pitviper
from harness.environment import CONDA_314, DEBIAN, EVERY, HAS_UPROBE_LINKS, PITVIPER, Python, on
from harness.processes import workload
from harness.unprivileged import pitviper_after, pitviper_as_nobody

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]


def doctor(*arguments, **options):
    """Returns {feature: (finding, detail)}."""
    text = run_pitviper("doctor", *arguments, **options).stdout
    rows = re.findall(r"^  (.{9})  (.{19}) (.*)$", text, re.MULTILINE)
    return {feature.strip(): (finding.strip(), detail) for finding, feature, detail in rows}


def test_as_root_everything_works():
    findings = doctor()

    # Many kernels refuse fentry programs, even to root.
    assert findings.pop("epoll hooks")[0] in ("ok", "limited")
    assert len(findings) == 8
    assert {finding for finding, _ in findings.values()} == {"ok"}


def test_it_says_when_a_stall_rule_would_hook_every_system_call():
    finding, detail = doctor(env={"PITVIPER_NO_FENTRY": "1"})["epoll hooks"]

    assert finding == "limited" and "every system call" in detail


def test_without_privileges_each_missing_thing_has_its_fix():
    with pitviper_as_nobody() as options:
        findings = doctor(status=1, **options)

    assert findings["BTF"][0] == "ok"
    assert findings["BPF programs"][0] == findings["perf events"][0] == "MISSING"
    assert "CAP_BPF" in findings["BPF programs"][1]
    assert "CAP_PERFMON" in findings["perf events"][1]
    assert "CAP_SYS_PTRACE" in findings["ptrace rights"][1]
    assert findings["task iterator"][0] == "not tried"


def test_with_four_capabilities_record_works_without_perf_uprobes():
    capabilities = ("bpf", "perfmon", "sys_ptrace", "dac_read_search")
    with workload(DEBIAN, "parked") as target, pitviper_as_nobody(*capabilities) as options:
        findings = doctor("-p", target.pid, **options)

    assert findings["USDT probes"][0] == "limited"
    assert "CAP_SYS_ADMIN" in findings["USDT probes"][1]
    assert findings["ptrace rights"][0] == findings["record"][0] == "ok"
    assert findings["record"][1].endswith("GC measured" if HAS_UPROBE_LINKS else "GC estimated")


def test_a_user_namespace_is_named_as_the_limit_of_ptrace_rights():
    with workload(DEBIAN, "parked") as target:
        program = ["unshare", "--map-root-user", PITVIPER]
        findings = doctor("-p", target.pid, program=program, status=1)

    assert findings["ptrace rights"][0] == "limited"
    assert "from a user namespace" in findings["interpreter"][1]


def test_without_btf_dump_still_works():
    program = pitviper_after("mount -t tmpfs none /sys/kernel/btf")
    with workload(CONDA_314, "parked") as target:
        findings = doctor("-p", target.pid, program=program, status=1)

    assert findings["BTF"][0] == "MISSING"
    assert findings["perf events"][0] == findings["dump"][0] == "ok"
    assert findings["record"][0] == "not tried"


@on(EVERY)
def test_each_interpreter_and_its_limits(python):
    with workload(python, "parked") as target:
        findings = doctor("-p", target.pid)

    assert f"CPython {python.version.rstrip('t')}." in findings["interpreter"][1]
    assert findings["dump"] == ("ok", "read the stacks of 5 of 5 threads")
    assert findings["record"][1].endswith("measured" if python.is_debian else "estimated")
    assert ("GC probes" in findings) == (not python.is_debian)
    assert ("function names" in findings) == (python.minor < 11)
    assert ("GC generations" in findings) == python.free_threaded


def test_a_process_that_is_not_there():
    assert "has exited" in doctor("-p", 2**22 + 1, status=1)["interpreter"][1]


@pytest.mark.parametrize(
    ("python", "words"),
    [
        (CONDA_314, "can take the hook, by PEP 768"),
        (DEBIAN, "'--via usdt' would trace it by CPython's own probes"),
        (Python("3.12"), "Add the line 'import pitviper'"),
    ],
    ids=str,
)
def test_it_says_how_a_process_can_be_traced(python, words):
    with workload(python, "simple") as target:
        assert words in doctor("-p", target.pid)["trace"][1]
