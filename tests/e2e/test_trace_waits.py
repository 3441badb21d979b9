"""A target never waits long for pitviper, and what it does meanwhile is traced or labelled."""

import statistics

import pytest

from harness.environment import CONDA_314, DEBIAN, KERNEL_VERSION, on, require
from harness.obedient import block_count, launched_obedient, order
from harness.processes import until
from harness.timing import IS_ALONE
from harness.tracing import assert_exact, calls, stopped

pytestmark = pytest.mark.usefixtures("bpf")

LONGEST_WAIT_S = 0.05
TIMING = """import time
def timed(work):
    start = time.monotonic()
    work()
    return time.monotonic() - start
"""


def typical_s(target, work):
    """The middle of several, since the machine may take the CPU from any one."""
    return statistics.median(order(target, f"result = [timed(lambda: {work}) for _ in range(7)]"))


def extra_s_while_stopped(tracing, target, work):
    """Times the two back to back, since Python's start-up drifts by 15 ms within a second."""
    timing = f"result = timed(lambda: {work})"
    order(target, timing)  # Lets the tracer catch up, which would else slow the usual run.
    usual_s = order(target, timing)
    with stopped(tracing):
        return order(target, timing) - usual_s


@on([DEBIAN, CONDA_314])
@pytest.mark.parametrize(
    "work", ["in_child(leaf)", "in_new_python()", "in_child(lambda: in_threads(40, leaf))"]
)
@pytest.mark.full_only
def test_a_stopped_tracer_holds_nothing_up_for_long(tmp_path, python, work):
    with launched_obedient(tmp_path, python, "--tasks") as (tracing, target):
        order(target, TIMING)
        waits_s = [extra_s_while_stopped(tracing, target, work) for _ in range(15)]
        tracing.wait()

    assert statistics.median(waits_s) < LONGEST_WAIT_S


def test_save_and_clear_give_up_on_a_stopped_tracer_and_work_again_later(tmp_path):
    save = f"pitviper.save({str(tmp_path / 'own.pvp')!r})"
    with launched_obedient(tmp_path, CONDA_314) as (tracing, target):
        order(target, f"{TIMING}import pitviper; leaves(7)")
        with stopped(tracing):
            if IS_ALONE:
                assert typical_s(target, "pitviper.clear()") < LONGEST_WAIT_S
            assert order(target, f"result = {save}") is False
        assert order(target, f"result = {save}") is True
        report = tracing.wait().report

    assert calls(report, "leaf") == 7
    assert "which gave up and did nothing" in " ".join(report["notes"])


@on([DEBIAN, CONDA_314])
@pytest.mark.untimed
def test_what_starts_while_the_tracer_is_stopped_is_counted_exactly(tmp_path, python):
    with launched_obedient(tmp_path, python) as (tracing, target):
        with stopped(tracing):
            order(target, "in_child(lambda: leaves(100)); in_threads(10, lambda: leaves(2000))")
            order(target, "in_new_python()")
        report = tracing.wait().report

    assert calls(report, "leaf") == 100 + 10 * 2000 + 1
    assert_exact(report)


@pytest.mark.parametrize(
    "end", ["os._exit(0)", "os.kill(os.getpid(), 9)", "os.execv('/bin/true', ['true'])"]
)
@pytest.mark.untimed
def test_a_child_that_ends_with_no_answer_loses_no_call(tmp_path, end):
    """tests/vm has the kernels on which it does, and says so."""
    require(KERNEL_VERSION >= (6, 16), "Linux 6.16")
    with launched_obedient(tmp_path, CONDA_314) as (tracing, target):
        with stopped(tracing):
            order(target, f"in_child(lambda: (leaves(5000), {end}))")
        report = tracing.wait().report

    assert calls(report, "leaf") == 5000
    assert_exact(report)


@on([DEBIAN, CONDA_314])
@pytest.mark.untimed
def test_a_child_that_went_on_alone_gets_its_memory_when_the_tracer_is_back(tmp_path, python):
    """The child takes over the conversation."""
    with launched_obedient(tmp_path, python) as (tracing, target):
        with stopped(tracing):
            child_pid = order(
                target, "os.fork() and (os.wait(), os._exit(0)); result = os.getpid()"
            )
            order(target, "leaves(3000); count = 3000")
            assert not block_count(child_pid)
        until(lambda: order(target, "leaves(777); count += 777") or block_count(child_pid))
        count = order(target, "result = count")
        report = tracing.wait().report

    assert calls(report, "leaf") == count
    assert_exact(report)


@on([DEBIAN, CONDA_314])
@pytest.mark.untimed
def test_a_forked_child_does_not_wait_among_the_at_fork_callbacks(tmp_path, python):
    """Python drops what a signal handler raises there. A block shows that the hook has waited."""
    program = """if 1:
        def callback(): seen.append("/dev/zero" in open("/proc/self/maps").read())
        def child(): callback(); os._exit(seen != [False, True])
        seen = []
        os.register_at_fork(after_in_child=callback)
        result = in_child(child)
    """
    with launched_obedient(tmp_path, python) as (tracing, target):
        assert order(target, program) == 0
        report = tracing.wait().report

    assert calls(report, "callback") == 2
    assert_exact(report)


@pytest.mark.untimed
def test_a_fork_that_python_knows_nothing_of_is_traced_too(tmp_path):
    program = """if 1:
        import ctypes
        if not (pid := ctypes.PyDLL(None).syscall(57)):
            leaves(2000)
            os._exit(0)
        result = os.waitpid(pid, 0)[1]
    """
    with launched_obedient(tmp_path, CONDA_314) as (tracing, target):
        assert order(target, program) == 0

        assert calls(tracing.wait().report, "leaf") == 2000
