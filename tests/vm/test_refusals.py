"""A kernel that is too old or restricted gets one sentence of cause and its fix, and no dump."""

import json
import re

import pytest

from guest import SUPPORTED, run_in_guests
from harness.capture import Capture
from harness.expectations import threads_by_name
from harness.tracing import assert_exact, calls

# One group, so that one worker boots the guests.
pytestmark = [pytest.mark.untimed, pytest.mark.full_only, pytest.mark.xdist_group("refusals")]


@pytest.fixture(scope="module", params=SUPPORTED)
def results(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("restricted")
    return run_in_guests(folder, {request.param: ["restricted"]})[request.param]


def outcome(folder, command):
    return [(folder / f"{command}.{part}").read_text() for part in ("status", "out", "err")]


def assert_all_explain(folder, explanation):
    for command in ("record", "trace", "agent"):
        status, out, err = outcome(folder, command)

        assert (status, out) == ("1\n", ""), command
        assert re.fullmatch(f"pitviper: .*{explanation}.*\n", err), command
    status, out, err = outcome(folder, "doctor")

    assert (status, err) == ("1\n", "")
    assert re.search(f"MISSING .*{explanation}", out)
    assert out.endswith("pitviper record won't work here.\n")
    assert not [*folder.rglob("*.pvp"), *folder.glob("ran")]


def assert_dump_works(folder):
    (process,) = json.loads((folder / "dump.json").read_text())["processes"]

    assert threads_by_name(process)["on_pipe"]["stack"][-1]["name"] == "on_pipe"


def test_an_old_kernel_is_named_before_any_other_obstacle_and_dump_works(tmp_path):
    results = run_in_guests(tmp_path, {"5.10": ["too_old"]})["5.10"]

    for case in ("too_old", "too_old_as_user", "too_old_without_btf"):
        assert_all_explain(results / case, r"Linux 5\.10\.\S+ is too old.*6\.1 or newer")
    assert_dump_works(results)


@pytest.mark.parametrize(
    "case",
    {
        "no_btf": "no BTF.*CONFIG_DEBUG_INFO_BTF",
        "user_namespace": "from a user namespace.*on the host",
        "container": "seccomp filter refuses the bpf .*allows bpf",
        "no_such_call": "seccomp filter refuses the bpf .*allows bpf",
        "no_perf_events": "seccomp filter refuses the perf_event_open ",
        "no_jit": "BPF compiler is off.*bpf_jit_enable=1",
        "lockdown": "locked down for confidentiality.*lockdown=integrity",
    }.items(),
    ids=lambda case: case[0],
)
def test_a_restriction_is_named(results, case):
    name, explanation = case

    assert_all_explain(results / name, explanation)


def test_dump_works_under_lockdown(results):
    assert_dump_works(results)


def test_lockdown_for_integrity_and_a_hardened_jit_are_no_obstacle(results):
    report = Capture(results / "hardened.pvp").report

    assert_exact(report)
    assert calls(report, "tiny") == 2000
