"""Waiting for work is not busy time, and waiting inside work is: on real pools and loops."""

import pytest

from harness.capture import seconds
from harness.environment import CONDA_314, DEBIAN, WORKLOADS, Python
from harness.frameworks import own_rows, program
from harness.processes import Recording, Target, record_one_round
from harness.timing import about

pytestmark = pytest.mark.usefixtures("bpf")

PLAIN_POOLS = ["thread_executor", "process_executor", "process_pool", "queue_reader", "accepter"]
LOOPS = {
    **dict.fromkeys(
        ["asyncio", "uvloop", "gevent", "glib", "qt", "socketserver", "asyncore"], DEBIAN
    ),
    **dict.fromkeys(["trio", "eventlet", "twisted", "waitress"]),
}


def start(python, name, *arguments):
    path = python.path if python else program("python")
    return Target(
        [path, "-W", "ignore", WORKLOADS / f"{name}.py", *arguments],
        env={"EVENTLET_NO_GREENDNS": "yes"},
    )


def record_pool(folder, python, kind):
    """Returns the stacks of all threads but the one that gives out the jobs."""
    with start(python, "pools", kind) as target:
        capture, _ = record_one_round(folder, target)
    return capture, [stack for stack in capture.stacks() if stack.tid != target.pid]


def ending_in(stacks, *frames):
    return [stack for stack in stacks if stack.frames[-1] in frames]


def check_parked(folder, python, kind):
    capture, stacks = record_pool(folder, python, kind)
    waits = ending_in(stacks, "<lock wait>", "<I/O wait>")
    states = capture.report["states"]

    assert seconds(ending_in(stacks, "<parked>")) > 0.4
    assert seconds(waits) < 0.05 * states["parked"] / 1e9, waits
    busy_ns = capture.view("--clock", "busy")["total"]
    assert busy_ns == capture.report["total"] - states["parked"] - states["idle"]


@pytest.mark.parametrize("python", [Python("3.8"), DEBIAN, CONDA_314], ids=str)
@pytest.mark.parametrize("kind", PLAIN_POOLS)
@pytest.mark.untimed
def test_workers_without_work_are_parked(tmp_path, python, kind):
    check_parked(tmp_path, python, kind)


@pytest.mark.untimed
def test_joblibs_workers_are_parked(tmp_path):
    check_parked(tmp_path, None, "joblib_pool")


@pytest.mark.untimed
def test_a_job_that_waits_for_a_pooled_connection_is_not_parked(tmp_path):
    capture, stacks = record_pool(tmp_path, DEBIAN, "connection_pool")

    assert capture.report["states"]["parked"] == 0
    assert seconds(s for s in ending_in(stacks, "<lock wait>") if s.has("request")) > 0.5


@pytest.mark.parametrize("kind", LOOPS)
@pytest.mark.untimed
def test_a_loops_own_selector_is_idle_and_a_clients_is_not(tmp_path, kind):
    with start(LOOPS[kind], "loops", kind) as target:
        capture, _ = record_one_round(tmp_path, target)
    stacks = [s for s in capture.stacks() if s.tid == target.pid and not s.has("await_go")]
    idle, io_waits = ending_in(stacks, "<idle>"), ending_in(stacks, "<I/O wait>")

    assert not any(stack.has("blocking_client") for stack in idle)
    assert seconds(idle) > 0.4
    assert seconds(s for s in io_waits if s.has("blocking_client")) > 0.25
    assert seconds(s for s in io_waits if not s.has("blocking_client")) < 0.1, io_waits


@pytest.mark.parametrize("kind", ["asyncio", "uvloop"])
@pytest.mark.untimed
def test_a_client_with_an_epoll_of_its_own_is_a_stall(tmp_path, kind):
    arguments = ("--trigger", "stall>250ms")
    with (
        start(LOOPS[kind], "loops", kind) as target,
        Recording(tmp_path / "stall.pvp", "-p", target.pid, *arguments) as recording,
    ):
        target.go()
        capture = recording.wait()

    assert "blocking_client" in capture.text()
    assert "no event loop" not in recording.messages


@pytest.mark.untimed
def test_a_stall_trigger_says_that_it_has_seen_no_loop(tmp_path):
    arguments = ("--trigger", "stall>200ms")
    with (
        start(DEBIAN, "pools", "queue_reader") as target,
        Recording(tmp_path / "stall.pvp", "-p", target.pid, *arguments) as recording,
    ):
        target.go()
        recording.process.terminate()
        messages = recording.process.communicate()[1].decode()

    assert "no event loop" in messages


@pytest.mark.parametrize("options", [[], ["--native"]], ids=["plain", "native"])
def test_a_native_pools_work_is_beside_the_line_that_waited(tmp_path, options):
    with start(None, "native_pool") as target:
        capture, truth = record_one_round(tmp_path, target, *options)
    rows = own_rows(capture.text())
    entry = capture.report["own_code"][0]
    buckets = capture.view("--buckets", "--clock", "cpu")["buckets"]

    assert entry["name"] == next(iter(rows)) == "polars_step"
    assert "in polars threads at line 17" in rows["polars_step"]
    assert entry["cpu_total"] / 1e9 == about(truth["polars_step"], rel=0.15)
    assert max(buckets, key=buckets.get) == "polars"
    assert buckets["polars"] / 1e9 == about(truth["polars_step"], rel=0.15)
    assert capture.report["states"]["parked"] > 0
