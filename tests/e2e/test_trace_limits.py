"""The hook takes little, takes it only where a limit leaves room, and gives it back."""

import os
import resource
import signal

import pytest

from harness.capture import run_pitviper
from harness.environment import CONDA_314, DEBIAN, PITVIPER, Python, on
from harness.obedient import (
    assert_alive_and_silent,
    block_count,
    has_hook_library,
    launched_obedient,
    obedient,
    order,
    status_kib,
)
from harness.processes import until
from harness.scopes import own_memory_cgroup
from harness.tracing import assert_exact, attach, calls, refusal

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

MIB = 1 << 20
MANY_TASKS = """import asyncio
async def main():
    await asyncio.gather(*(asyncio.sleep(0) for _ in range(5000)))
"""


def limit(pid, kind, value):
    resource.prlimit(pid, kind, (value, value))


def await_release(target):
    until(lambda: order(target, "leaves(1)") or not block_count(target.pid))


@on([DEBIAN, CONDA_314])
def test_requests_that_need_most_of_the_address_space_work_during_and_after(tmp_path, python):
    request = f"result = len(bytes({400 * MIB}))"
    with obedient(python) as target:
        limit(target.pid, resource.RLIMIT_AS, 512 * MIB)
        with attach(tmp_path, target, "--tasks") as tracing:
            assert order(target, f"leaves(3); {request}") == 400 * MIB
            assert calls(tracing.stop().report, "leaf") == 3

        assert order(target, request) == 400 * MIB


@on([Python("3.9"), DEBIAN, CONDA_314, Python("3.14t")])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_what_many_threads_and_tasks_needed_is_given_back(tmp_path, python, ending):
    work = "in_threads(100, leaf); asyncio.run(main())"
    with obedient(python) as target:
        order(target, MANY_TASKS)
        order(target, work)
        with attach(tmp_path, target, "--tasks") as tracing:
            order(target, "count = 1; leaves(1)")
            first_count = block_count(target.pid)
            # The hook doesn't wait long for a tracer that is late, and asks again later.
            until(lambda: order(target, f"{work}; count += 100") or block_count(target.pid) > 10)
            count = order(target, "result = count")
            capture = tracing.stop(ending, status=0 if ending == signal.SIGINT else -ending)
        await_release(target)

        assert first_count <= 2
        assert_alive_and_silent(target)
    if ending == signal.SIGINT:
        assert calls(capture.report, "leaf") == count
        assert "calls" not in capture.report["estimated"]


@on([DEBIAN, CONDA_314])
def test_a_trace_adds_under_a_mebibyte_of_address_space(tmp_path, python):
    with obedient(python) as target:
        # The interpreter's allocator grows by 1 MiB when it has no free pool, which depends on what
        # the program did before. The few lists that stay keep its arenas, and leave pools free.
        order(target, "spare = [[] for _ in range(60_000)][::3000]")
        before_kib = status_kib(target.pid, "VmSize")
        with attach(tmp_path, target) as tracing:
            order(target, "leaves(1)")
            during_kib = status_kib(target.pid, "VmSize")
            tracing.stop()
        await_release(target)

        assert before_kib < status_kib(target.pid, "VmSize") < during_kib < before_kib + 1024


def lower_address_space(pid):
    limit(pid, resource.RLIMIT_AS, status_kib(pid, "VmPeak") * 1024 + 2 * MIB)


def lower_data(pid):
    limit(pid, resource.RLIMIT_DATA, status_kib(pid, "VmData") * 1024 + 2 * MIB)


def lower_descriptors(pid):
    limit(pid, resource.RLIMIT_NOFILE, len(os.listdir(f"/proc/{pid}/fd")))


@on([DEBIAN, CONDA_314])
@pytest.mark.parametrize(
    ("lower", "name"),
    [
        (lower_address_space, "RLIMIT_AS"),
        (lower_data, "RLIMIT_DATA"),
        (lower_descriptors, "RLIMIT_NOFILE"),
    ],
)
def test_a_limit_with_no_room_is_named_and_the_target_untouched(tmp_path, python, lower, name):
    with obedient(python) as target:
        lower(target.pid)
        message = refusal(tmp_path, target)

        assert name in message
        assert "PYTHONPATH" not in message
        assert name in run_pitviper("doctor", "-p", target.pid).stdout
        order(target, "leaves(1)")
        assert not has_hook_library(target.pid)
        assert_alive_and_silent(target)


def test_room_is_judged_by_the_peak_that_a_program_comes_back_to(tmp_path):
    with obedient(CONDA_314) as target:
        order(target, f"bytes({100 * MIB})")
        lower_address_space(target.pid)

        assert "RLIMIT_AS" in refusal(tmp_path, target)


def test_a_cgroup_with_no_room_is_named_but_its_file_cache_is_room(tmp_path):
    with own_memory_cgroup() as cgroup, obedient(CONDA_314) as target:
        # The limit is on the parent, as a pod's is.
        inner = cgroup.folder / "inner"
        inner.mkdir()
        (inner / "cgroup.procs").write_text(str(target.pid))
        order(target, f"held = b'x' * {20 * MIB}")
        cgroup.set_limit(cgroup.usage() + 2 * MIB)

        assert "its cgroup's memory limit" in refusal(tmp_path, target)

        # At its limit the kernel may reclaim far more than it needs, so the cache comes first.
        cgroup.set_limit(cgroup.limit() + 100 * MIB)
        order(target, f"del held; file = open({str(tmp_path / 'cached')!r}, 'wb', 0)")
        order(target, f"for _ in range(30): file.write(bytes({MIB})); os.fsync(file)")
        cgroup.set_limit(cgroup.usage() + 2 * MIB)
        with attach(tmp_path, target) as tracing:
            order(target, "leaves(3)")
            assert calls(tracing.stop().report, "leaf") == 3


@on([DEBIAN, CONDA_314])
def test_a_command_is_traced_whatever_its_limits_on_files(tmp_path, python):
    with launched_obedient(tmp_path, python, before=["prlimit", "--fsize=0"]) as (tracing, target):
        lower_descriptors(target.pid)

        assert order(target, "result = in_child(lambda: in_threads(5, leaf))") == 0
        report = tracing.wait().report

    assert calls(report, "leaf") == 5
    assert_exact(report)


def test_a_hook_that_outgrows_its_room_leaves_and_names_the_limit(tmp_path):
    with launched_obedient(tmp_path, CONDA_314, "--tasks") as (tracing, target):
        order(target, MANY_TASKS)
        order(target, f"held = bytes({100 * MIB})")
        lower_address_space(target.pid)
        order(target, "del held")

        assert order(target, "asyncio.run(main()); leaves(1); result = 'alive'") == "alive"
        assert not block_count(target.pid)
        report = tracing.wait().report

    assert "RLIMIT_AS" in " ".join(report["notes"])
    assert "calls" in report["estimated"]
    assert calls(report, "leaf") == 0


def test_pitvipers_own_limit_on_file_size_is_named(tmp_path):
    program = ["prlimit", "--fsize=1000", PITVIPER]
    arguments = ["trace", "-o", tmp_path / "a.pvp", "--", DEBIAN.path, "-c", "print(1)"]

    assert "limit on file size" in run_pitviper(*arguments, program=program, status=1).stderr
