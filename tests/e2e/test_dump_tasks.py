"""dump --tasks, against what the tasks' own interpreter says of them."""

import re

import pytest

from harness.capture import run_pitviper, run_sanitized
from harness.environment import (
    CONDA_314,
    DEBIAN,
    EVERY,
    SANITIZED,
    STATISTICAL,
    Python,
    on,
)
from harness.expectations import dump
from harness.processes import workload
from harness.progress import await_reading

LOOPS = [(python, "asyncio") for python in EVERY]
LOOPS += [(DEBIAN, "uvloop"), (CONDA_314, "uvloop")]
LOOPS += [(Python(version), "eager") for version in ("3.12", "3.13", "3.15")]

pytestmark = pytest.mark.usefixtures("ptrace")


def dump_text(target):
    return run_sanitized("dump", "-p", target.pid, "--tasks").stdout


def functions_of(task):
    return [frame["name"].split(".")[-1] for frame in task["stack"]]


@pytest.mark.parametrize(("python", "loop"), LOOPS, ids=str)
@pytest.mark.every_python
def test_every_way_to_await_in_a_stuck_loop(python, loop):
    with workload(python, "task_shapes", loop) as target:
        await_reading(target.pid)
        (process,) = dump(target.pid, "--tasks", program=[SANITIZED])
        text = dump_text(target)
    truth = target.ready
    tasks = {task["name"]: task for task in process["tasks"]}
    short_names = {task["id"]: task["name"].split("<")[0] for task in process["tasks"]}
    running = {"main", "eager"} if loop == "eager" else {"main"}
    states = {
        "new": "new",
        "woken": "ready",
        "yielding": "ready",
        **dict.fromkeys(running, "running"),
    }
    tids = {"elsewhere": truth["tids"]["other loop"], "abandoned": None}

    assert set(tasks) == set(truth["stacks"]) and len(tasks) == len(process["tasks"])
    for name, task in tasks.items():
        lines = [frame["line"] for frame in task["stack"]]
        stack = [list(frame) for frame in zip(functions_of(task), lines, strict=True)]
        assert sorted(short_names[i] for i in task["awaited_by"]) == name.split("<")[1:], name
        assert (task["state"], task["steady"]) == (states.get(name, "awaiting"), True), name
        assert task["tid"] == tids.get(name, target.pid), name
        assert name in running or stack == truth["stacks"][name], name
        assert task["parent"] in task["awaited_by"] or task["parent"] is None
    for name in running:
        assert functions_of(tasks[name])[-3:] == ["gets_stuck", "stuck", "await_go"]
        assert functions_of(tasks[name])[0] == truth["stacks"][name][0][0]
    (worker,) = (tid for name, tid in truth["tids"].items() if name != "other loop")
    assert {n: t["workers"] for n, t in tasks.items() if t["workers"]} == {"executor": [worker]}
    assert [sorted(short_names[i] for i in ids) for ids in process["task_cycles"]] == [["x", "y"]]
    assert re.search(r"Cycle: (x<y|y<x) awaits (y<x|x<y), which awaits \1\n", text)
    assert "  Running: main\n" in text
    assert "|   shared<first<second: awaiting; also awaited by second\n" in text
    assert all(re.search(rf"^[| ]*{re.escape(name)}: ", text, re.MULTILINE) for name in tasks)


@on([Python("3.8"), Python("3.9"), Python("3.10"), DEBIAN, Python("3.13"), Python("3.15")])
@pytest.mark.parametrize(
    ("scene", "state", "functions", "is_steady"),
    [
        ("cancelling", "running", ["awaits", "awaits", "cleans_up", "stuck", "await_go"], True),
        ("wrapped", "running", ["<no Python frame>"], False),
        ("stepping", "new", ["rows"], True),
    ],
)
def test_a_loop_that_is_stuck_in_an_odd_place(python, scene, state, functions, is_steady):
    with workload(python, "task_corners", scene) as target:
        await_reading(target.pid)
        (process,) = dump(target.pid, "--tasks")
    (task,) = (task for task in process["tasks"] if task["name"] == "subject")

    assert (task["state"], functions_of(task), task["steady"]) == (state, functions, is_steady)
    assert len(task["awaited_by"]) == (state == "running")


@on([Python("3.9"), DEBIAN, Python("3.13")])
def test_a_forked_childs_tasks_have_no_loop(python):
    with workload(python, "task_corners", "forking") as target:
        processes = dump(target.pid, "--tasks")
    tids = [task["tid"] for p in processes for task in p["tasks"] if task["name"] == "subject"]

    assert tids == [target.pid, None]


@on([DEBIAN, CONDA_314])
def test_links_from_different_moments_are_not_joined(python):
    with workload(python, "task_crowd", "restless", 100) as target:
        for _ in range(60):
            (process,) = dump(target.pid, "--tasks")
            tasks = {task["id"]: task for task in process["tasks"]}

            assert process["task_cycles"] == []
            for task in tasks.values():
                if task["name"] == "do" and task["steady"] and task["awaited_by"]:
                    step = functions_of(task)[0].replace("do", "step")
                    assert functions_of(tasks[task["parent"]]) == ["stepper", step]


def test_awaiters_that_come_and_go_hide_no_cycle():
    with workload(CONDA_314, "task_crowd", "polled", 200) as target:
        (process,) = dump(target.pid, "--tasks")
    names = {task["id"]: task["name"] for task in process["tasks"]}

    assert [sorted(map(names.get, ids)) for ids in process["task_cycles"]] == [
        ["locked 0", "locked 1"]
    ]


@on([Python("3.9"), CONDA_314])
def test_ten_thousand_tasks_alike_are_one_row(python):
    with workload(python, "task_crowd", "parked", 10_000) as target:
        (process,) = dump(target.pid, "--tasks")
        text = run_pitviper("dump", "-p", target.pid, "--tasks").stdout
    main, *children = process["tasks"]
    odd_name = "</script>\x1b[2J\n\\xff"

    assert {task["parent"] for task in children} == {main["id"]}
    assert {task["name"] for task in children} == {
        odd_name,
        *(f"Task-{n}" for n in range(2, 10_002)),
    }
    assert "|   Task-2 and 9999 more like it: awaiting\n" in text
    assert "|   </script>\\x1b[2J\\x0a\\xff: awaiting\n" in text
    assert len(text.splitlines()) < 40


def test_a_long_chain_of_tasks():
    with workload(DEBIAN, "task_crowd", "chain", 3000) as target:
        (process,) = dump(target.pid, "--tasks")
        text = dump_text(target)
    ids = [task["id"] for task in process["tasks"]]

    assert [task["parent"] for task in process["tasks"]] == [None, *ids[:-1]]
    assert "(3000) Task-3001: awaiting" in text


@on([*STATISTICAL, Python("3.13t")])
def test_tasks_that_never_rest_are_never_shown_wrong(python):
    edge_cnt = 0
    with workload(python, "task_crowd", "churn", 20) as target:
        for _ in range(40):
            (process,) = dump(target.pid, "--tasks")
            tasks = {task["id"]: task for task in process["tasks"]}
            assert process["task_cycles"] == []
            for task in tasks.values():
                kind, *numbers = task["name"].split()
                awaiters = [tasks[i]["name"] for i in task["awaited_by"]]
                if kind in ("job", "part") and task["steady"]:
                    own = f"{kind}_{numbers[0]}"
                    assert functions_of(task)[0] == own, task
                    assert not any(re.match("job_|part_", n) for n in functions_of(task)[1:]), task
                if kind == "part":
                    assert awaiters in ([], [f"job {' '.join(numbers)}"]), task
                    edge_cnt += len(awaiters)

    assert edge_cnt > 0


@on([DEBIAN, CONDA_314])
def test_a_process_without_tasks(python):
    with workload(python, "simple") as target:
        (plain,), (with_tasks,) = dump(target.pid), dump(target.pid, "--tasks")

        assert "tasks" not in plain and with_tasks["tasks"] == []
        assert dump_text(target).endswith("No asyncio tasks\n")
