"""Shares and totals, against what each workload measured for itself.

A share from n samples has a standard error of at most 0.5/sqrt(n). The tolerances allow 4.5 of
them, and each test checks that it had the samples for that.
"""

import pytest
from pytest import approx

from harness.capture import seconds
from harness.environment import (
    CONDA_314,
    DEBIAN,
    EVERY,
    FREE_THREADED,
    IS_FULL,
    STATISTICAL,
    Python,
    on,
)
from harness.expectations import dump, threads_by_name
from harness.processes import Recording, record_one_round, record_workload, workload
from harness.timing import IS_ALONE, about

pytestmark = pytest.mark.usefixtures("bpf")

SAMPLES_FOR_3_POINTS = 5400
SAMPLES_FOR_2_POINTS = 12700


@on(STATISTICAL)
@pytest.mark.accuracy
def test_cpu_split_is_within_3_points(python, tmp_path):
    capture, truth = record_workload(tmp_path, python, "cpu_split", hz=2999)
    on_cpu = capture.report["states"]["cpu"]

    assert capture.report["cpu_samples"] >= SAMPLES_FOR_3_POINTS
    assert truth["large"] / sum(truth.values()) == approx(0.6, abs=0.07)
    for name, spent in truth.items():
        share = capture.function(name)["cpu_total"] / on_cpu
        assert share == approx(spent / sum(truth.values()), abs=0.03), name
    assert capture.lost_share < 0.01


@on(STATISTICAL)
@pytest.mark.accuracy
def test_cpu_matches_thread_time_and_runqueue_matches_schedstat(python, tmp_path):
    capture, truth = record_workload(tmp_path, python, "contention", hz=99)

    for name, measured in truth.items():
        states = capture.states(name)
        # A thread still runs a little after it has read its clocks.
        assert states["cpu"] + states["gc"] == approx(measured["cpu"], rel=0.01, abs=0.003), name
        assert measured["runqueue"] > 0.05
        assert states["runqueue"] == approx(
            measured["runqueue"], abs=0.01 * measured["runqueue"] + 0.015
        ), name


COLLECTORS = [*STATISTICAL, Python("3.15"), FREE_THREADED[1]]
COLLECTIONS = [(python, "yielding") for python in COLLECTORS]
COLLECTIONS += [(python, "plain") for python in (COLLECTORS if IS_FULL else [CONDA_314])]


@pytest.mark.parametrize(("python", "finalizers"), COLLECTIONS, ids=str)
@pytest.mark.accuracy
def test_gc_matches_callbacks_and_is_charged_to_the_collector(python, finalizers, tmp_path):
    arguments = (2.8, finalizers, "unforced")
    capture, truth = record_workload(tmp_path, python, "garbage", *arguments, hz=4999)
    collector, bystander = capture.states("collector"), capture.states("bystander")
    cpu = truth["threads"]["collector"]["cpu"]

    assert capture.view("--thread", "collector")["cpu_samples"] >= SAMPLES_FOR_2_POINTS
    assert truth["gc"]["collector"] / cpu > 0.1
    assert collector["gc"] / cpu == approx(truth["gc"]["collector"] / cpu, abs=0.02)
    assert bystander["cpu"] > 0.05
    assert bystander["gc"] == approx(truth["gc"].get("bystander", 0), abs=0.01 * bystander["cpu"])
    assert ("gc" in capture.report["estimated"]) == (not python.is_debian)


@on(STATISTICAL)
def test_gc_is_given_per_generation_with_its_trigger(python, tmp_path):
    # Only the shares need the longer run, and they are judged only in a test that runs alone.
    cpu_s = 1.3 if IS_ALONE else 0.5
    capture, truth = record_workload(tmp_path, python, "garbage", cpu_s, hz=4999)
    cpu = truth["threads"]["collector"]["cpu"]
    generations = capture.report["gc"]["generations"]

    if IS_ALONE:
        assert capture.view("--thread", "collector")["cpu_samples"] >= SAMPLES_FOR_3_POINTS
    assert [row["generation"] for row in generations] == [0, 1, 2]
    for row, measured in zip(generations, truth["generations"], strict=True):
        assert row["time"] / 1e9 / cpu == about(measured["cpu"] / cpu, abs=0.03)
        assert row["triggers"][0]["name"] == "allocate"
        assert ("pauses" in row) == ("longest_pause" in row) == python.is_debian
    assert capture.view("--state", "gc")["functions"][0]["name"] == "allocate"
    assert ("estimated from the interpreter's memory" in capture.text()) == (not python.is_debian)


@on([python for python in STATISTICAL if not python.is_debian])
@pytest.mark.full_only
def test_a_thread_that_forces_the_gil_out_of_a_gc_callback_gets_no_gc(python, tmp_path):
    capture, truth = record_workload(tmp_path, python, "garbage", 1, "slow_callbacks", hz=4999)
    collector, bystander = capture.states("collector"), capture.states("bystander")

    assert collector["gc"] > 0.1 and bystander["cpu"] > 0.02
    # A sample may fall in the microseconds between a handover and the collector's switch-out.
    assert bystander["gc"] == approx(truth["gc"].get("bystander", 0), abs=2.5 / 4999)


@pytest.mark.untimed
@on([DEBIAN, CONDA_314])
def test_waking_up_in_a_finalizer_is_part_of_the_collection(python, tmp_path):
    arguments = (0.2, "yielding", "napping", "unforced")
    capture, _ = record_workload(tmp_path, python, "garbage", *arguments, hz=4999)
    generations = capture.report["gc"]["generations"]

    assert any(stack.is_wake_up for stack in capture.stacks("--state", "gc"))
    assert not any("<GC>" in stack.frames for stack in capture.stacks("--state", "cpu"))
    assert {row["generation"] for row in generations} <= {0, 1, 2}


def test_probes_count_every_pause(tmp_path):
    capture, truth = record_workload(tmp_path, DEBIAN, "garbage", 0.5)
    # The workload collects generation 0 once before it starts to count.
    uncounted = [1, 0, 0]

    assert capture.report["gc"]["pauses_complete"]
    for row, measured, extra in zip(
        capture.report["gc"]["generations"], truth["generations"], uncounted, strict=True
    ):
        assert row["pauses"] == measured["pauses"] + extra
        if IS_ALONE:
            # The callbacks enclose the probes, and may wait for the GIL.
            assert measured["cpu"] / measured["pauses"] / 2 < row["longest_pause"] / 1e9
        assert extra or row["longest_pause"] / 1e9 <= measured["longest"]


@on(EVERY)
def test_finalizers_follow_gc_only_in_a_collection(python, tmp_path):
    capture, _ = record_workload(tmp_path, python, "finalizers")
    finalizing = [s for s in capture.stacks("--clock", "cpu") if s.has("__del__")]
    collected = [s for s in finalizing if s.has("by_collection")]
    released = [s for s in finalizing if s.has("by_reference_count")]

    assert seconds(collected) == about(0.2, rel=0.2)
    assert seconds(released) == about(0.2, rel=0.2)
    for stack in collected:
        after = stack.names[stack.names.index("by_collection") + 1 :]
        assert after[0] == "<GC>" and after[1].endswith("__del__"), stack
    assert not any(stack.has("<GC>") for stack in released)


LOOPS = [(python, "epoll") for python in STATISTICAL]
LOOPS += [(DEBIAN, "uvloop"), (CONDA_314, "uvloop"), (DEBIAN, "poll"), (Python("3.9"), "select")]


@pytest.mark.parametrize(("python", "loop"), LOOPS, ids=str)
@pytest.mark.accuracy
def test_idle_is_lifetime_minus_cpu_and_runqueue(python, loop, tmp_path):
    capture, truth = record_workload(tmp_path, python, "event_loop", loop, 2, hz=99)
    measured = truth["loop"]
    lifetime = measured["lifetime"]
    rest = lifetime - measured["cpu"] - measured["runqueue"]

    assert 0.2 < rest / lifetime < 0.9
    # Time that the hypervisor took is in none of the kernel's three figures, and isn't idle.
    idle = capture.states("loop")["idle"]
    assert rest - measured["stolen"] - 0.02 * lifetime <= idle <= rest + 0.02 * lifetime


@pytest.mark.parametrize("loop", ["epoll", "poll"])
def test_a_blocking_read_inside_a_coroutine_is_not_idle(loop, tmp_path):
    capture, truth = record_workload(tmp_path, DEBIAN, "event_loop", loop, 0.3, "blocking")
    blocked = [s for s in capture.stacks() if s.has("read_with_timeout")]

    assert capture.states("loop")["io_wait"] == about(truth["loop"]["result"], rel=0.1)
    assert not any(stack.has("<idle>") for stack in blocked)


@on([DEBIAN, CONDA_314])
@pytest.mark.accuracy
def test_thinned_out_waits_stay_unbiased_and_a_long_one_is_never_missed(python, tmp_path):
    capture, truth = record_workload(tmp_path, python, "switch_storm", hz=999)
    spent = truth["storm"]["result"]
    view = capture.view("--thread", "storm", "--state", "sleep")
    waits = capture.stacks("--thread", "storm", "--state", "sleep", "--state", "runqueue")

    assert view["wait_samples"] < view["threads"][0]["switches"] / 2, "walks were not thinned out"
    assert seconds(s for s in waits if s.has("once")) == approx(spent["once"], rel=0.05)
    tolerance = 4.5 * 0.5 / view["wait_samples"] ** 0.5
    assert tolerance < 0.06
    assert seconds(s for s in waits if s.has("seldom")) / seconds(waits) == approx(
        spent["seldom"] / sum(spent.values()), abs=tolerance
    )


@on([Python("3.9"), DEBIAN, CONDA_314, Python("3.15")])
def test_a_collection_stuck_in_a_finalizer_is_nobody_elses(python, tmp_path):
    with (
        workload(python, "stuck_finalizer") as target,
        Recording(tmp_path / "a.pvp", "-p", target.pid, "-F", 999) as recording,
    ):
        target.send()
        dumped = threads_by_name(dump(target.pid)[0])
        child = target.receive()["child"]
        capture = recording.stop()

    assert dumped["MainThread"]["state"] != "gc"
    for tid, cpu in [(target.pid, 0.5), (child, 0.3)]:
        assert capture.states(tid)["cpu"] > 0.99 * cpu
        assert capture.states(tid)["gc"] == 0
    assert capture.stacks("--thread", "collector")[0].has("__del__")


@pytest.mark.parametrize(
    ("python", "how"), [(CONDA_314, "thread"), (DEBIAN, "thread"), (CONDA_314, "fork")], ids=str
)
@pytest.mark.accuracy
def test_threads_too_brief_to_be_sampled_keep_their_share(python, how, tmp_path):
    capture, truth = record_workload(tmp_path, python, "thread_per_request", how, hz=499)

    def estimate(true_s):
        return approx(true_s, abs=4.5 * (true_s / 499) ** 0.5)

    assert not any(stack.has("<inferred>") for stack in capture.stacks())
    for name in ("handle", "background"):
        assert capture.function(name)["cpu_total"] / 1e9 == estimate(truth[name]), name
    if how == "thread":
        assert capture.report["states"]["gc"] / 1e9 == estimate(truth["gc"])


@pytest.mark.parametrize("way", ["naps", "ping_pong", "one_cpu"])
@pytest.mark.accuracy
def test_wake_ups_do_not_swell_steady_work(way, tmp_path):
    with workload(CONDA_314, "wake_ups", way) as target:
        capture, truth = record_one_round(tmp_path, target, "-F", 999, "--timeline")
    length_s = capture.report["duration"] / 1e9

    # The second has all the timeline's samples, but none of the counters.
    for view in (capture.report, capture.view("--to", f"{length_s - 1e-6:.6f}s")):
        cpu_s = {function["name"]: function["cpu_total"] / 1e9 for function in view["functions"]}

        assert {name: cpu_s[name] for name in truth} == approx(truth, rel=0.05)


@pytest.mark.accuracy
def test_threads_that_wake_each_other_do_not_fall_in_step_with_the_timers(tmp_path):
    capture, truth = record_workload(tmp_path, CONDA_314, "dialogue", hz=1999)
    error_s = (truth["parse"] / 1999) ** 0.5

    assert capture.function("parse")["total"] / 1e9 == approx(truth["parse"], abs=4.5 * error_s)


@pytest.mark.parametrize("env", [{}, {"PITVIPER_NO_RESUME_HOOK": "1"}], ids=["walked", "polled"])
@pytest.mark.accuracy
def test_a_rare_wait_amid_brief_ones_keeps_its_time(env, tmp_path):
    with workload(CONDA_314, "rare_wait") as target:
        capture, truth = record_one_round(tmp_path, target, "-F", 99, env=env)

    assert capture.function("slow_query")["total"] / 1e9 == approx(truth["slow_query"], rel=0.05)
    assert ("waits" in capture.report["estimated"]) == bool(env)
    if not env:
        assert capture.function("cache_get")["total"] / 1e9 == approx(truth["cache_get"], rel=0.05)


@pytest.mark.untimed
def test_processes_with_one_command_line_keep_their_own_stacks(tmp_path):
    with (
        workload(CONDA_314, "tenant", env={"TENANT": "shop", "CPU_SECONDS": "0.003"}) as shop,
        workload(CONDA_314, "tenant", env={"TENANT": "bank", "CPU_SECONDS": "0.0001"}) as bank,
        Recording(tmp_path / "a.pvp", "-p", f"{shop.pid},{bank.pid}") as recording,
    ):
        shop.go()
        bank.go()
        capture = recording.stop()
    banks_tids = {row["tid"] for row in capture.view("--pid", bank.pid)["threads"]}
    shops_stacks = [stack for stack in capture.stacks() if stack.has("shop")]

    assert shops_stacks and len(banks_tids) == 301
    assert not banks_tids & {stack.tid for stack in shops_stacks}
