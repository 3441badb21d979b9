"""Each trigger, against what the workload measured of its own stalls."""

import os
import signal

import pytest
from pytest import approx

from harness.capture import seconds
from harness.environment import CONDA_314, DEBIAN, EVERY, PITVIPER, STATISTICAL, Python, on
from harness.incidents import armed_agent, incident_captures, incidents, order, place
from harness.processes import Target, until, workload, workload_command
from harness.timing import IS_ALONE, about

pytestmark = pytest.mark.usefixtures("bpf")

STALL = "stall>200ms"
NEVER_BLOCKS, PACED = 0, 0.002
PERIOD_S = 1 / 19
# The agent must look at a stall while it lasts, and the scenes keep to the wall clock. So beside
# other tests, both get a CPU ahead of those tests.
PROMPTLY = [] if IS_ALONE else ["nice", "-n", "-10"]
# A turn of a loop takes far less than this, and a stall that a test orders takes far more.
TURN_MAX_NS = 20 * 10**6


def prompt_workload(python, name, *arguments):
    return Target([*PROMPTLY, *workload_command(python, name, *arguments)])


def prompt_agent(folder, target, *rules, **options):
    return armed_agent(folder, target, *rules, program=[*PROMPTLY, PITVIPER], **options)


def own_incidents(folder):
    """Beside other tests, one turn of a loop may wait so long for a CPU that it is a true stall."""
    return [
        incident
        for incident in incidents(folder)
        if IS_ALONE or incident["duration"] - incident["states"]["runqueue"] > TURN_MAX_NS
    ]


def service(python, loop="asyncio", pause_s=PACED, *extras):
    return prompt_workload(python, "stalling_service", loop, pause_s, *extras)


def run_ways(folder, target, ways, *rules, **options):
    """Returns each way's truth, and the incidents."""
    with prompt_agent(folder, target, *rules, **options) as agent:
        truths = [order(target, way) for way in ways]
        order(target, "resting")
        agent.stop()
    return truths, own_incidents(folder)


def assert_cause(found, expected):
    """Beside other tests, a thread that wants a CPU may spend most of its time waiting for one."""
    assert found == expected or (not IS_ALONE and (found, expected) == ("runqueue", "cpu"))


def assert_stall(incident, truth, cause, name):
    guilty = incident["holder"] if cause == "gil_wait" else incident

    assert incident["duration"] / 1e9 == about(truth["seconds"], rel=0.1)
    assert incident["start"] / 1e9 == about(truth["start"], abs=0.03)
    assert sum(incident["states"].values()) == approx(incident["duration"], abs=1000)
    assert incident["thread"] == "MainThread"
    assert_cause(incident["cause"], cause)
    if IS_ALONE:
        assert incident["states"][cause] > 0.7 * incident["duration"]
    assert place(guilty) == (name, truth["line"])
    assert not (incident["ongoing"] or incident["began_earlier"] or incident["estimated"])


@pytest.mark.parametrize(
    ("python", "loop", "pause_s"),
    [
        (Python("3.9"), "asyncio", PACED),
        (DEBIAN, "asyncio", NEVER_BLOCKS),
        (CONDA_314, "uvloop", PACED),
    ],
    ids=str,
)
@pytest.mark.accuracy
def test_four_kinds_of_stall_give_one_incident_each(tmp_path, python, loop, pause_s):
    ways = ["serving", "computing", "sleeping", "collecting", "holding"]
    with service(python, loop, pause_s, "heap") as target:
        (quiet, *truths), found = run_ways(tmp_path, target, ways, STALL)

    assert quiet["served"] > 500
    assert [incident["cause"] for incident in found] == ["cpu", "sleep", "gc", "gil_wait"]
    for incident, truth, way in zip(found, truths, ways[1:], strict=True):
        assert_stall(incident, truth, incident["cause"], way)
    assert [incident["task"] for incident in found[:3]] == ["culprit"] * 3
    assert found[3]["holder"]["thread"] == "hog"


@on(EVERY)
def test_a_read_with_a_timeout_is_a_stall_and_time_after_the_loop_is_none(tmp_path, python):
    with service(python) as target, prompt_agent(tmp_path, target, STALL) as agent:
        truth, afterwards = order(target, "reading"), order(target, "finishing")
        agent.stop()
    (incident,) = own_incidents(tmp_path)

    assert afterwards["seconds"] > 0.3
    assert_stall(incident, truth, "io_wait", "reading")
    assert incident["task"] == "culprit"


@pytest.mark.parametrize("environment", [{}, {"PITVIPER_NO_FENTRY": "1"}], ids=["best", "fallback"])
def test_a_loop_that_never_blocks_is_not_stalled(tmp_path, environment):
    with service(DEBIAN, "uvloop", NEVER_BLOCKS) as target:
        ways = ["serving", "computing"]
        (_, truth), (incident,) = run_ways(tmp_path, target, ways, STALL, env=environment)
    notes = " ".join(incident_captures(tmp_path)[0].report["notes"])

    assert_stall(incident, truth, "cpu", "computing")
    assert not environment or "every system call" in notes


@pytest.mark.full_only
def test_a_block_amid_a_storm_of_switches_has_its_stack(tmp_path):
    with service(CONDA_314, "asyncio", 60) as target:
        (truth,), (incident,) = run_ways(tmp_path, target, ["storming"], STALL)

    assert truth["rate"] > 10_000
    assert_stall(incident, truth, "sleep", "sleeping")


def test_the_first_event_of_a_loop_that_was_idle_at_the_attach(tmp_path):
    with service(DEBIAN, "asyncio", 60) as target:
        order(target, "resting")
        (truth,), (incident,) = run_ways(tmp_path, target, ["computing"], STALL)

    assert_stall(incident, truth, "cpu", "computing")


@pytest.mark.full_only
def test_a_loop_that_never_comes_back_is_caught_and_each_limit_fires_once(tmp_path):
    with service(DEBIAN) as target, prompt_agent(tmp_path, target, STALL, "stall>500ms") as agent:
        truth = order(target, "hanging")
        agent.await_log("stall>200ms fired")
        agent.await_log("stall>500ms fired")
        until(lambda: list(tmp_path.glob("incident-*")), lambda paths: len(paths) == 2)
        agent.stop()
    found = incidents(tmp_path)

    assert sorted(incident["rule"] for incident in found) == [STALL, "stall>500ms"]
    for incident in found:
        assert incident["ongoing"] and incident["duration"] > 5e9
        assert incident["cause"] == "lock_wait"
        assert ("hanging", truth["line"]) in [(f["name"], f["line"]) for f in incident["stack"]]


@pytest.mark.untimed
@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_a_loop_that_hung_before_the_attach(tmp_path, loop):
    with service(DEBIAN, loop) as target:
        order(target, "hanging")
        with prompt_agent(tmp_path, target, STALL) as agent:
            agent.await_log("fired")
            agent.stop()
    (incident,) = incidents(tmp_path)

    assert incident["ongoing"] and incident["task"] == "culprit"
    assert incident["began_earlier"]


@pytest.mark.untimed
def test_a_loop_on_another_selector_says_that_it_is_not_watched(tmp_path):
    with service(DEBIAN, "poll") as target, prompt_agent(tmp_path, target, STALL) as agent:
        agent.await_log("is not watched for stalls")
        agent.stop()

    assert incidents(tmp_path) == []


def test_a_stall_too_short_for_a_sample_has_its_stack(tmp_path):
    with service(CONDA_314) as target:
        options = ["-F", "1"]
        truths, found = run_ways(tmp_path, target, ["computing"] * 3, STALL, options=options)

    assert [place(incident) for incident in found] == [("computing", t["line"]) for t in truths]


@on([DEBIAN, Python("3.12"), Python("3.15")])
@pytest.mark.full_only
def test_a_long_collection_fires_and_many_short_ones_do_not(tmp_path, python):
    with service(python, "asyncio", PACED, "heap") as target:
        ways = ["churning", "collecting"]
        (churn, truth), (incident,) = run_ways(tmp_path, target, ways, "gc>100ms")
    error_s = 0.005 if python == DEBIAN else PERIOD_S + 0.005

    assert churn["share"] > 0.5
    assert incident["estimated"] == (python != DEBIAN)
    assert incident["duration"] / 1e9 == approx(truth["seconds"], abs=error_s)
    assert (incident["cause"], place(incident)) == ("gc", ("collecting", truth["line"]))


@on(STATISTICAL)
@pytest.mark.full_only
def test_a_long_gil_wait_fires_and_taking_turns_does_not(tmp_path, python):
    with service(python) as target:
        ways = ["taking_turns", "holding"]
        (turns, truth), (incident,) = run_ways(tmp_path, target, ways, "gil_wait>100ms")

    assert turns["waited"] > 0.3
    assert_stall(incident, truth, "gil_wait", "holding")


@pytest.mark.full_only
def test_a_stopped_world_names_the_thread_that_collects(tmp_path):
    with service(Python("3.14t"), "asyncio", PACED, "heap") as target:
        ways = ["collecting_elsewhere"]
        # Nothing can make up this collection's time, which follows the machine's speed.
        (truth,), (incident,) = run_ways(tmp_path, target, ways, "stall>100ms")

    assert_stall(incident, truth, "gil_wait", "collecting")
    assert incident["holder"]["cause"] == "gc"


@pytest.mark.full_only
def test_high_cpu_use_fires_once_and_moderate_use_never(tmp_path):
    with service(DEBIAN, "asyncio", 0.02) as target:
        ways = ["serving", *["computing"] * 8]
        truths, (incident,) = run_ways(tmp_path, target, ways, "cpu>70%:1s")

    assert incident["duration"] / 1e9 == approx(1, rel=0.1)
    assert incident["start"] / 1e9 == approx(truths[1]["start"] - 0.1, abs=0.3)
    assert 0.7 < incident["cpu_time"] / incident["duration"] <= 1
    assert (incident["cause"], place(incident)) == ("cpu", ("computing", truths[1]["line"]))


def run_scene(folder, python, scene, rule=STALL, options=()):
    with (
        prompt_workload(python, "stall_corners", scene) as target,
        prompt_agent(folder, target, rule, options=options) as agent,
    ):
        truth = target.go()
        agent.stop()
    return truth, own_incidents(folder)


@pytest.mark.parametrize(
    ("scene", "rule"),
    [("stopped_loop", STALL), ("replaced_program", STALL), ("blocked_finalizer", "gc>100ms")],
)
def test_an_end_that_no_poll_or_probe_reports(tmp_path, scene, rule):
    truth, (incident,) = run_scene(tmp_path, CONDA_314, scene, rule)

    assert incident["duration"] / 1e9 == about(truth["seconds"], rel=0.1)
    assert (incident["ongoing"], incident["estimated"]) == (False, True)
    assert place(incident)[0] == "guilty"


def test_the_time_between_two_loops_is_no_stall(tmp_path):
    assert run_scene(tmp_path, DEBIAN, "repeated_runs")[1] == []


@pytest.mark.parametrize(("options", "task"), [([], None), (["--tasks"], "slow")])
def test_the_task_that_happens_to_run_at_the_firing_is_not_blamed(tmp_path, options, task):
    _, (incident,) = run_scene(tmp_path, DEBIAN, "two_requests", options=options)

    assert incident["task"] == task


@pytest.mark.full_only
def test_a_holder_is_judged_only_while_it_held(tmp_path):
    _, (incident,) = run_scene(tmp_path, DEBIAN, "holder_that_rests")

    assert (incident["cause"], place(incident)[0]) == ("sleep", "guilty")
    assert (incident["holder"]["cause"], place(incident["holder"])[0]) == ("cpu", "holding")


@pytest.mark.full_only
def test_none_of_many_holders_is_blamed(tmp_path):
    _, (incident,) = run_scene(tmp_path, DEBIAN, "many_holders", options=["-F", 199])

    assert (incident["cause"], incident["holder"]) == ("gil_wait", None)
    assert incident["holder_count"] > 4


def record_death(folder, target, kill=None):
    # At the agent's usual 19 Hz, the work before the death could go without a sample.
    with armed_agent(folder, target, "crash", options=["-F", 99]) as agent:
        target.send()
        if kill:
            target.receive()
            os.kill(target.pid, kill)
        agent.wait()
    return incident_captures(folder)


@pytest.mark.untimed
@pytest.mark.parametrize(
    ("python", "way", "number", "thread", "name"),
    [
        (Python("3.8"), "faulting", signal.SIGSEGV, "MainThread", "faulting"),
        (DEBIAN, "in_thread", signal.SIGSEGV, None, "faulting"),
        (CONDA_314, "aborting", signal.SIGABRT, "MainThread", "aborting"),
        (DEBIAN, "awaiting_kill", signal.SIGKILL, "MainThread", "awaiting_kill"),
        (CONDA_314, "awaiting_kill", signal.SIGTERM, "MainThread", "awaiting_kill"),
    ],
    ids=str,
)
def test_a_crash_keeps_the_last_seconds_and_the_place(tmp_path, python, way, number, thread, name):
    with workload(python, "dying", way, cwd=tmp_path) as target:
        (capture,) = record_death(tmp_path, target, number if way == "awaiting_kill" else None)
    (incident,) = capture.report["incidents"]

    assert (incident["signal"], incident["out_of_memory"]) == (number, False)
    assert incident["thread"] == thread if thread else incident["tid"] != target.pid
    assert name in [frame["name"] for frame in incident["stack"]]
    assert seconds(s for s in capture.stacks() if s.has("work")) > 0


@pytest.mark.untimed
@pytest.mark.parametrize(("way", "kill"), [("failing", None), ("awaiting_kill", signal.SIGINT)])
def test_an_exit_status_or_ctrl_c_is_no_crash(tmp_path, way, kill):
    with workload(DEBIAN, "dying", way) as target:
        assert record_death(tmp_path, target, kill) == []
