"""record --tasks, against programs whose shapes are known and which time themselves."""

import re
from collections import Counter

import pytest

from harness.agent import status_of
from harness.capture import seconds
from harness.environment import (
    CONDA_314,
    DEBIAN,
    EVERY,
    SANITIZED,
    STATISTICAL,
    WORKLOADS,
    Python,
    on,
)
from harness.processes import Recording, record_command, record_one_round, until, workload
from harness.timing import IS_ALONE, about

pytestmark = pytest.mark.usefixtures("bpf")

UVLOOP = [(DEBIAN, "uvloop"), (CONDA_314, "uvloop")]
OWN_FILES = {path.name for path in WORKLOADS.glob("*.py")}

# For each call of work(): the stack above it and under the task of main(), with [task].
SHAPES = {
    "direct": "[direct] direct [direct] leaf",
    "inline": "[inline] inline leaf",
    "gather": "[gathering] gathering [gather] leaf",
    "wait": "[waiting] waiting [wait] leaf",
    "wait_for": "[limiting] limiting [wait_for] leaf",
    "shield": "[shielding] shielding [shield] leaf",
    "nested": "[nesting] nesting [nested] leaf",
    "group": "[grouping] grouping [group] leaf",
    "owned": "[owning] [owned] leaf",
    "shared": "[sharing] sharing [first] awaits [shared] leaf",
    "spawned": "[spawning] spawning " * 3 + "[spawned] leaf",
    "leaf": "[unnamed] unnamed [leaf] leaf",
    "streamed": "[consuming] consuming streaming leaf",
    "cancelled": "[cancelling] cancelling [cancelled] doomed awaits cleans_up",
    "python": "[in_python] in_python [python] leaf",
    "wrapped": "[wrapping] wrapping [wrapped] leaf",
    "executor": "[sending] sending <executor> job",
    "finalizer": "[collecting] collecting <GC> __del__",
    "eager": "[hurrying] hurrying [eager] at_once",
    "greenlet": "[switching] switching <unknown> in_greenlet",
}
ROOTED_SHAPES = {
    "forgotten": "[forgotten] leaf",
    "other loop": "[elsewhere] elsewhere [other loop] leaf",
}


def outline(stack):
    """The workload's own functions and the named frames, as text."""
    words = []
    for frame, name in zip(stack.frames, stack.names, strict=True):
        if frame.startswith("<task>"):
            words.append(f"[{name}]")
        elif frame == name or frame.split(":")[0] in OWN_FILES:
            words.append(name.split(".")[-1])
    return " ".join(words)


def seconds_by_outline(stacks, last):
    """Of the stacks that have the function, each cut before it."""
    sums = Counter()
    for stack in stacks:
        if stack.has(last):
            sums[outline(stack).split(f" {last}")[0]] += stack.seconds
    return sums


def task_rows(capture):
    rows = capture.view("--tasks")["tasks"]
    return {row["name"].split(":")[1]: row for row in rows if row["name"] != "<unknown>"}


def record_tasks(folder, python, name, *arguments, hz=999, **options):
    with workload(python, name, *arguments) as target:
        return record_one_round(folder, target, "--tasks", "-F", hz, **options)


@pytest.mark.parametrize(("python", "loop"), [*((p, "asyncio") for p in EVERY), *UVLOOP], ids=str)
def test_work_is_under_the_tasks_that_await_it(tmp_path, python, loop):
    capture, blocked = record_tasks(tmp_path, python, "task_steps", loop, program=[SANITIZED])
    shapes = {label: f"[main] main {shape}" for label, shape in SHAPES.items()} | ROOTED_SHAPES
    if loop == "uvloop":
        # Only a Handle of asyncio's own tells which task an eager one runs inside.
        shapes["eager"] = f"<unknown> {SHAPES['eager']}"
    stacks = capture.stacks("--tasks")
    sleeps = seconds_by_outline((s for s in stacks if s.frames[-1] == "<sleep>"), "work")

    assert len(blocked) >= 18
    assert set(seconds_by_outline(stacks, "work")) == {shapes[label] for label in blocked}
    for label, truth in blocked.items():
        # A short wait is given up to 0.1 ms that the scheduler counted for nobody.
        wait_count = max(1, truth // 0.005)
        assert 0.004 < sleeps[shapes[label]] <= truth + wait_count * 0.0001, label
    naps = seconds_by_outline((s for s in stacks if s.frames[-1] == "<sleep>"), "naps")
    assert naps == {"[main] main [threading_off] threading_off <executor>": about(0.3, rel=0.05)}
    assert {s.frames[0].startswith("<task>") for s in stacks if s.has("in_child")} == {False}
    assert capture.view("--tasks")["threads"] == capture.report["threads"]
    assert not any(s.frames[0].startswith("<task>") for s in capture.stacks())


@on([DEBIAN, Python("3.12"), Python("3.13"), CONDA_314])
@pytest.mark.untimed
def test_a_child_that_was_seen_before_it_forgot_its_parents_loop_is_in_no_task(tmp_path, python):
    capture, _ = record_tasks(tmp_path, python, "slow_fork")
    stacks = [stack for stack in capture.stacks("--tasks") if stack.has("in_child")]

    assert {stack.names[0] for stack in stacks} == {"<module>"}


@pytest.mark.parametrize(
    ("python", "loop"), [*((p, "asyncio") for p in STATISTICAL), UVLOOP[1]], ids=str
)
def test_brief_tasks_and_jobs_go_to_the_view_that_awaits_them(tmp_path, python, loop):
    capture, truth = record_tasks(tmp_path, python, "task_service", loop, 2, hz=4999)
    on_cpu = capture.stacks("--tasks", "--clock", "cpu")

    for function, boundary in [("render", "[render]"), ("query", "<executor>")]:
        sums = seconds_by_outline(on_cpu, function)
        total, true_total = sum(sums.values()), sum(truth[function].values())
        # A sample's neighbour is often in the same call, so count half of them.
        tolerance = 4.5 * 0.5 / (total * 4999 / 2) ** 0.5
        print(function, sums, truth[function])

        assert total == about(true_total, rel=0.15)
        for view in ("pages", "tables"):
            stack = f"[main] main [client] client [{view}] {view} serve {boundary}"
            assert sums[stack] / total == about(truth[function][view] / true_total, abs=tolerance)


@on([Python("3.9"), Python("3.13"), CONDA_314])
def test_a_task_that_changes_is_lost_and_never_wrong(tmp_path, python):
    capture, truth = record_tasks(tmp_path, python, "task_service", "asyncio", 2)
    stacks = capture.stacks("--tasks", "--clock", "task", "--state", "awaiting")
    view = r"\[(pages|tables)\] \2 serve( \[fetch\] fetch)?"
    possible = re.compile(
        rf"(?:\[main\] main|<unknown>)?(?: ?\[client\] client)?( ?{view})? <awaiting>"
    )
    lost = seconds(s for s in stacks if s.frames == ("<unknown>", "<awaiting>"))
    fetch = seconds(s for s in stacks if s.has("fetch"))
    print(capture.report["lost"], lost / seconds(stacks), fetch, truth["awaited"])

    for stack in stacks:
        text = outline(stack)
        assert possible.fullmatch(text) or text == "<unknown> [fetch] fetch <awaiting>", stack
        assert not stack.has("fetch") or stack.names[-2] == "sleep", stack
        # Only its sibling can end the wait of a task that has been awaited.
        assert text.startswith(("[main]", "<unknown>")), stack
    if IS_ALONE:
        assert lost < 0.2 * seconds(stacks)
        # A few hundred rounds give a standard error of 7%.
        assert 0.7 * truth["awaited"]["fetch"] - lost < fetch < 1.3 * truth["awaited"]["fetch"]


@on([DEBIAN, Python("3.13t"), CONDA_314])
def test_ten_thousand_suspended_tasks_are_sampled_fairly(tmp_path, python):
    capture, _ = record_tasks(tmp_path, python, "task_sleepers", 10_000, 2)
    rows, duration_ns = task_rows(capture), capture.report["duration"]
    (wait,) = rows["connection"]["awaits"]
    source = (WORKLOADS / "task_sleepers.py").read_text().splitlines()
    print(capture.view("--clock", "task")["wait_samples"], capture.report["lost"])

    assert rows["connection"]["awaiting"] / duration_ns == about(8000, rel=0.15)
    assert rows["poller"]["awaiting"] / duration_ns == about(2000, rel=0.3)
    assert source[wait["line"] - 1].strip() == "await asyncio.sleep(10_000)"
    assert set(rows) <= {"connection", "poller", "main"}


@on([DEBIAN, CONDA_314])
def test_tasks_that_are_done_hide_no_others(tmp_path, python):
    capture, awaited = record_tasks(tmp_path, python, "task_leftovers", hz=499)
    rows = task_rows(capture)
    print({name: row["awaiting"] / 1e9 for name, row in rows.items()}, awaited)

    assert rows["survivor"]["awaiting"] / 1e9 == about(awaited["survivor"], rel=0.1)


@on(STATISTICAL)
def test_the_longest_step_is_told_from_many_short_ones(tmp_path, python):
    capture, longest = record_tasks(tmp_path, python, "task_stalls")
    steps = {name: row["longest_step"] / 1e9 for name, row in task_rows(capture).items()}

    for name in ("computes", "sleeps", "does_both"):
        assert steps[name] == about(longest[name], rel=0.1), name
    if IS_ALONE:
        assert 0.001 < steps["cooperates"] < longest["cooperates"] + 0.02


@on([Python("3.8"), CONDA_314])
def test_tasks_that_are_stuck_in_a_cycle_or_in_a_long_chain(tmp_path, python):
    with workload(python, "task_shapes", "asyncio") as stuck:
        capture = record_rounds(tmp_path, stuck, 90)
    outlines = {outline(s) for s in capture.stacks("--tasks", "--clock", "task")}

    assert "[y<x] awaits [x<y] awaits_by_name <awaiting>" in outlines
    assert "[executor] awaits <awaiting>" in outlines
    assert "[elsewhere] forever <awaiting>" in outlines
    assert not any("[abandoned]" in text or "[new]" in text for text in outlines)
    (work,) = capture.stacks("--tasks", "--root", "blocks", "--exclude", "_worker")
    assert work.frames[-1] == "<lock wait>"

    with workload(python, "task_crowd", "chain", 100) as chain:
        capture = record_rounds(tmp_path, chain, 15)
    stacks = capture.stacks("--tasks", "--clock", "task")

    assert max(outline(s).count("[chain]") for s in stacks) == 64
    assert any(s.frames[0] == "<truncated>" for s in stacks)
    assert capture.report["lost"]["awaiters_unread"] > 0


def record_rounds(folder, target, round_count):
    """Beside an idle target, the recorder wakes once for each round, in which it draws 8 tasks."""
    path = folder / f"{target.pid}.pvp"
    with Recording(path, "--tasks", "-F", 999, "-p", target.pid) as recording:

        def wake_count():
            return int(status_of(recording.pid)["voluntary_ctxt_switches"][0])

        goal = wake_count() + round_count
        until(wake_count, lambda count: count >= goal)
        return recording.stop()


@on([DEBIAN, CONDA_314])
def test_a_launched_program_and_its_forked_child(tmp_path, python):
    """The recorder itself samples a suspended task, so the await must outlast any stall of it."""
    script = """if True:
        import asyncio, os, time
        async def child(): time.sleep(0.2); await asyncio.sleep(1)
        async def main(): await asyncio.gather(child())
        pid = os.fork()
        asyncio.run(main())
        pid and os.wait()
    """
    capture, _ = record_command(tmp_path, [python.path, "-c", script], "--tasks", "-F", 999)

    assert len(capture.report["processes"]) == 2
    for process in capture.report["processes"]:
        view = capture.view("--tasks", "--pid", process["pid"])
        (row,) = (row for row in view["tasks"] if row["name"] == "<task>:child:0")

        assert row["awaiting"] / 1e9 == about(1, abs=0.05)
        if IS_ALONE:
            assert 0.19 < row["running"] / 1e9 < 0.3


@pytest.mark.untimed
@on(EVERY)
def test_work_on_another_threads_loop_is_under_the_task_that_awaits_it(python, tmp_path):
    with workload(python, "two_loops") as target:
        capture, _ = record_one_round(tmp_path, target, "--tasks", "-F", 499)
    work = [s for s in capture.stacks("--tasks", "--clock", "cpu") if s.has("handed_over")]

    assert seconds([stack for stack in work if stack.has("caller")]) >= 0.9 * seconds(work) > 0
