"""Each kernel's verifier takes each set of BPF programs. test_core.py checks figures."""

import pytest

from guest import SUPPORTED, run_in_guests
from harness.capture import Capture
from harness.environment import IS_FULL
from harness.tracing import calls

# One group, so that one worker boots the guests.
pytestmark = [pytest.mark.untimed, pytest.mark.xdist_group("programs")]


@pytest.fixture(scope="module", params=SUPPORTED if IS_FULL else SUPPORTED[:1])
def results(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("programs")
    return run_in_guests(folder, {request.param: ["programs"]})[request.param]


@pytest.mark.skipif(IS_FULL, reason="the full run has all of this module on each kernel")
def test_the_newer_kernel_takes_the_largest_set(tmp_path):
    (results,) = run_in_guests(tmp_path, {SUPPORTED[-1]: ["largest_set"]}).values()

    assert Capture(results / "largest.pvp").report["total"]


def test_native_and_kernel_frames(results):
    stacks = Capture(results / "native.pvp").stacks("--state", "sleep")

    assert any(stack.has("nap") and stack.has("do_nanosleep") for stack in stacks)


def test_a_request(results):
    (request,) = Capture(results / "requests.pvp").view("--slowest", 2)["slowest"]

    assert (request["endpoint"], request["states"]["sleep"] > 0.2e9) == ("nap", True)


def test_an_allocation(results):
    report = Capture(results / "requests.pvp").view("--memory", "live")
    kept = {row["name"]: row["self"] for row in report["functions"]}

    assert kept["runtestprotocol"] >= 1 << 23


@pytest.mark.parametrize("feed", ["hook", "usdt"])
def test_a_trace(results, feed):
    assert calls(Capture(results / f"{feed}.pvp").report, "nap") == 1


def test_a_known_python_is_followed_while_the_agent_is_stopped(results):
    stacks = Capture(results / "agent").stacks("--where", "service=brief", "--state", "sleep")

    assert stacks and all(stack.has("nap") for stack in stacks)
