"""trace --tasks: each task under the call that started it, against what workloads measure."""

import json
import pstats
import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest
from pytest import approx

from harness.capture import Capture, run_pitviper, seconds
from harness.environment import (
    CONDA_314,
    DEBIAN,
    EVERY,
    FIXTURES,
    SANITIZED,
    Python,
    require,
)
from harness.processes import workload_command
from harness.timing import about
from harness.tracing import (
    Feed,
    assert_exact,
    attach,
    calls,
    counts_like_cprofile,
    trace_command,
    trace_workload,
    traceable,
)

pytestmark = pytest.mark.usefixtures("bpf")

# A quarter of the workloads' shortest sleep. Their clocks start a few calls after a task's.
MARGIN_S = 0.01
WITH_UVLOOP = [(DEBIAN, "uvloop"), (CONDA_314, "uvloop")]
# Each way in which the hook finds a task: by a dictionary, a field, and a list.
LOOP_KINDS = [(Python("3.8"), "asyncio"), (Python("3.13t"), "asyncio"), (CONDA_314, "uvloop")]


def on_loops(cases):
    return pytest.mark.parametrize(("python", "loop"), cases, ids=str)


def plain(name):
    return name.removesuffix(":0") if name.startswith("<task>") else name.rsplit(".", 1)[-1]


class Tasks:
    """A capture on the task clock."""

    def __init__(self, capture, *view):
        self.capture, self.view = capture, view
        self.report = capture.view("--clock", "task", *view)
        self.rows = {
            plain(row["name"]).removeprefix("<task>:"): row for row in self.report["tasks"]
        }

    def under(self, root):
        return Tasks(self.capture, *self.view, "--root", f":{root}:")

    def total(self, name, file=""):
        (row,) = (
            row
            for row in self.report["functions"]
            if plain(row["name"]) == name and row["file"].endswith(file)
        )
        return row["total"] / 1e9

    def edges(self, caller, callee):
        return [
            edge
            for edge in self.report["edges"]
            if (plain(edge["caller"]["name"]), plain(edge["callee"]["name"])) == (caller, callee)
        ]

    def edge(self, caller, callee):
        (edge,) = self.edges(caller, callee)
        return edge["total"] / 1e9

    def awaiting(self, *names):
        """At exactly this stack, from its task down."""
        stacks = self.capture.stacks("--clock", "task", *self.view)
        wanted = [f"<task>:{names[0]}", *names[1:], "<awaiting>"]
        return seconds(
            s for s in stacks if [plain(s.frames[0]), *map(plain, s.names[1:])] == wanted
        )


def near(*truths):
    return about(sum(truths), abs=MARGIN_S * len(truths))


def trace_scenes(folder, python, loop, *scenes, options=("--tasks",)):
    return trace_workload(
        folder, Feed(python, "hook"), "task_trees", loop, *scenes, options=options
    )


def check_reference(tasks, took):
    tasks = tasks.under("reference")
    assert tasks.total("reference") == near(took["reference"])
    assert tasks.edge("reference", "create_task") == near(took["first"])
    assert tasks.edge("reference", "gather") == near(took["three"])
    assert tasks.total("sleep") == near(*(took[n] for n in ("first", "one", "two", "three")))
    sleeps = Counter()
    for stack in tasks.capture.stacks("--clock", "task", "--tasks", *tasks.view):
        if stack.has("sleep"):
            sleeps[plain(stack.names[stack.names.index("reference", 1) + 1])] += stack.seconds
    assert sleeps == {
        "create_task": near(took["first"]),
        "gather": near(took["one"], took["two"], took["three"]),
    }
    assert tasks.rows["nap"]["count"] == calls(tasks.report, "nap") == 4
    assert calls(tasks.report, "reference") == 1


def check_cancelled(tasks, took):
    assert tasks.total("victim") == near(took["victim"])
    assert tasks.edge("victim", "stubborn") == near(took["stubborn"])
    assert tasks.awaiting("victim", "victim", "stubborn", "nap", "sleep") == near(took["clean_up"])
    assert tasks.edge("cancelled", "create_task") == near(took["victim"])
    assert tasks.rows["victim"]["count"] == tasks.rows["never_begun"]["count"] == 1


def check_two_awaiters(tasks, took):
    assert tasks.total("shared") == near(took["shared"])
    assert tasks.edge("two_awaiters", "create_task") == near(took["shared"])
    assert (tasks.rows["shared"]["count"], tasks.rows["awaiter"]["count"]) == (1, 2)


def check_both_ways(tasks, took):
    assert tasks.edge("<task>:the named one", "either") == near(took["as_task"])
    assert tasks.edge("both_ways", "either") == near(took["directly"])
    assert calls(tasks.report, "either") == 2


def check_recursive(tasks, truth):
    for name in ("branch", "respawn"):
        assert calls(tasks.report, name) == truth["calls"][name]
        assert tasks.rows[name]["count"] == truth["calls"][name] - 1
    stacks = tasks.capture.stacks("--tasks")
    assert max(stack.frames.count("<task>:respawn:0") for stack in stacks) == 2


def check_generators(tasks, took):
    ticks = tasks.awaiting("consumer", "consumer", "ticker", "nap", "sleep")
    assert ticks == about(took["tick"], abs=2 * MARGIN_S)
    assert tasks.awaiting("consumer", "consumer") == about(took["between_items"], abs=3 * MARGIN_S)
    assert calls(tasks.report, "ticker") == 1
    assert tasks.total("<task>:stepped") == about(took["stepped"], abs=2 * MARGIN_S)
    assert tasks.rows["stepped"]["count"] == 2 * calls(tasks.report, "steps_as_a_task")


def check_executor(tasks, took):
    sleeps = [s for s in tasks.capture.stacks("--tasks", "--state", "sleep") if s.has("<executor>")]
    for sender, name in (("sender", "sent"), ("thread_sender", "sent_to_thread")):
        own = [stack for stack in sleeps if stack.has(sender)]
        assert seconds(own) == near(took.get(name, 0))
        assert all(plain(s.names[s.names.index("<executor>") + 1]) == "run" for s in own)


def check_odd_ones(tasks, took):
    assert tasks.edges("direct", "<task>:hog")
    assert tasks.rows["hog"]["longest_step"] / 1e9 == near(took["hog"])
    assert tasks.total("forgotten") == near(took["forgotten"])
    assert tasks.under("abandoned").total("nap") == near(took["unawaited"])
    assert tasks.edge("in_python", "__init__") == near(took["python_task"])
    assert tasks.edge("foreign", "create_task") == near(took["foreign"])


def check_group(tasks, took):
    tasks = tasks.under("group")
    assert tasks.total("nap") == about(took["member"], abs=2 * MARGIN_S)
    assert tasks.total("create_task", "taskgroups.py") == about(took["member"], abs=2 * MARGIN_S)


def check_eager(tasks, took):
    assert tasks.edge("<task>:hasty", "hasty") == near(took["hasty"])
    assert tasks.under("hasty").rows["at_once"]["count"] == 2
    assert tasks.rows["hasty"]["count"] == 1
    assert [edge["calls"] for edge in tasks.edges("eager_factory", "<task>:hasty")] == [1]


def assert_same_time_and_calls(capture):
    by_task = capture.view("--tasks")

    def counts(report):
        return {
            (row["file"], row["line"], row["name"]): (row["calls"], row["resumes"])
            for row in report["functions"]
            if row["calls"] + row["resumes"] and not row["name"].startswith("<task>")
        }

    assert by_task["states"] == capture.report["states"]
    assert counts(by_task) == counts(capture.report)
    assert not any(row["name"].startswith("<task>") for row in capture.report["functions"])


@on_loops([*((python, "asyncio") for python in EVERY if python != DEBIAN), *WITH_UVLOOP])
@pytest.mark.every_python
def test_every_kind_of_task_is_under_its_creator(tmp_path, python, loop):
    scenes = ["reference", "threads", "both_ways", "recursive", "generators", "executor"]
    scenes += ["direct", "abandoned", "in_python", "foreign"]
    scenes += ["group"] * (python.minor >= 11) + ["eager"] * (python.minor >= 12)
    capture, truth = trace_scenes(tmp_path, python, loop, *scenes)
    tasks, took = Tasks(capture), truth["elapsed"]

    assert_exact(capture.report)
    assert not any("tasks" in note for note in capture.report["notes"])
    assert_same_time_and_calls(capture)
    check_reference(tasks, took)
    check_two_awaiters(Tasks(capture, "--thread", "left"), took)
    check_cancelled(Tasks(capture, "--thread", "right"), took)
    check_both_ways(tasks, took)
    check_recursive(tasks, truth)
    check_generators(tasks, took)
    check_executor(tasks, took)
    check_odd_ones(tasks, took)
    if "group" in scenes:
        check_group(tasks, took)
    if "eager" in scenes:
        check_eager(tasks, took)


def assert_exports_have(capture, folder, expected):
    """Through pstats and callgrind_annotate. `expected` has seconds by file and function."""
    require(shutil.which("callgrind_annotate"), "callgrind_annotate")
    for name in ("pstats", "callgrind"):
        view = ["--clock", "task", "--root", ":reference:"]
        run_pitviper("export", *capture.paths, *view, "-f", name, "-o", folder / name)
    stats = pstats.Stats(str(folder / "pstats")).stats
    options = ["--inclusive=yes", "--threshold=100", "--auto=no", "--show-percs=no"]
    text = subprocess.check_output(
        ["callgrind_annotate", *options, folder / "callgrind"], text=True
    )

    for (file, name), truth in expected.items():
        (entry,) = (e for key, e in stats.items() if key[0].endswith(file) and key[2] == name)
        costs = set(re.findall(rf"^ *([\d,]+) .*{file}:{name}$", text, re.MULTILINE))
        assert entry[3] == truth, name
        assert [int(cost.replace(",", "")) / 1e9 for cost in costs] == [truth], name


@pytest.mark.accuracy
def test_the_reference_case_in_the_report_pstats_and_callgrind(tmp_path):
    capture, truth = trace_scenes(tmp_path, CONDA_314, "asyncio", "full_reference")
    took = truth["elapsed"]
    sleeps = [took[name] for name in ("first", "one", "two", "three")]

    assert [round(each) for each in sleeps] == [1, 1, 2, 3]
    check_reference(Tasks(capture), took)
    assert capture.states("MainThread")["idle"] == approx(took["reference"], rel=0.03)
    assert_exports_have(
        capture,
        tmp_path,
        {
            ("task_trees.py", "reference"): near(took["reference"]),
            ("/tasks.py", "create_task"): near(took["first"]),
            ("/tasks.py", "gather"): near(took["three"]),
            ("/tasks.py", "sleep"): near(*sleeps),
        },
    )


@on_loops([(Python("3.9"), "asyncio"), (CONDA_314, "uvloop")])
def test_with_builtins_and_a_timeline_the_calls_stay_as_they_were(tmp_path, python, loop):
    def own_counts(capture):
        counts = counts_like_cprofile(capture.report)
        return {key: count for key, count in counts.items() if "task_trees" in key}

    scenes, options = ["reference", "cancelled"], ["--builtins", "--timeline"]
    without, _ = trace_scenes(tmp_path, python, loop, *scenes, options=options)
    capture, truth = trace_scenes(tmp_path, python, loop, *scenes, options=[*options, "--tasks"])

    def slices(*view):
        export = run_pitviper("export", *capture.paths, "-f", "chrome", *view).stdout
        events = json.loads(export)["traceEvents"]
        return Counter(plain(event["name"]) for event in events if event["ph"] == "B")

    assert own_counts(capture) == own_counts(without) != {}
    assert_same_time_and_calls(capture)
    check_reference(Tasks(capture), truth["elapsed"])
    check_cancelled(Tasks(capture), truth["elapsed"])
    assert slices("--tasks")["<task>:nap"] == 2 * 4
    assert not slices()["<task>:nap"]


def test_names_are_bounded_and_a_greenlet_stays_in_its_task(tmp_path):
    capture, truth = trace_scenes(tmp_path, DEBIAN, "asyncio", "many_names", "greenlets")
    tasks = Tasks(capture)
    named_cnt = sum(name.startswith("request ") for name in tasks.rows)

    assert (named_cnt, tasks.rows["at_once"]["count"]) == (1000, truth["calls"]["at_once"] - 1000)
    assert any("too many different names" in note for note in capture.report["notes"])
    took = truth["elapsed"]
    assert tasks.total("greenlets") == near(took["in_greenlet"], took["after_greenlet"])


def test_a_line_of_descent_starts_again_after_32_generations(tmp_path):
    capture, truth = trace_scenes(tmp_path, CONDA_314, "asyncio", "dynasty")
    tasks = Tasks(capture)
    stacks = capture.stacks("--tasks")

    assert max(sum(frame.startswith("<task>") for frame in s.frames) for s in stacks) == 32
    assert [n for n in range(1, 81) if tasks.edges("<truncated>", f"<task>:heir {n}")] == [32, 64]
    assert {tasks.rows[f"heir {n}"]["count"] for n in range(1, 81)} == {1}
    assert calls(tasks.report, "heir") == truth["calls"]["heir"]
    assert tasks.total("<task>:heir 80") == near(truth["elapsed"]["last_heir"])
    assert_same_time_and_calls(capture)


def test_a_call_and_a_step_are_as_free_of_overhead_as_their_task(tmp_path):
    """Tracing makes this task three or four times as long."""
    capture, _ = trace_scenes(tmp_path, CONDA_314, "asyncio", "many_calls")
    tasks = Tasks(capture)
    own = about(tasks.total("caller"), rel=0.5)

    assert tasks.edge("many_calls", "create_task") == own
    assert tasks.rows["caller"]["longest_step"] / 1e9 == own


@on_loops(LOOP_KINDS)
def test_waits_that_are_open_at_either_end_are_counted(tmp_path, python, loop):
    """The second trace finds what the first has left, and ends with a kill."""
    with traceable(python, "task_lives", loop, "service") as target:
        for latecomer_cnt, ends_by_kill in ((1, False), (2, True)):
            with attach(tmp_path, target, "--tasks") as tracing:
                truth = target.go()
                if ends_by_kill:
                    target.process.send_signal(signal.SIGKILL)
                capture = tracing.wait() if ends_by_kill else tracing.stop()
            tasks, duration_s = Tasks(capture), capture.report["duration"] / 1e9
            least_s = truth["round"] - MARGIN_S

            assert least_s < tasks.awaiting("parked", "parked", "items", "forever") / 3 < duration_s
            assert least_s < tasks.total("latecomer") / latecomer_cnt < duration_s
            assert least_s < tasks.total("service") < duration_s
            assert least_s < tasks.edge("<task>:victim", "doomed") < duration_s
            assert tasks.edge("doomed", "nap") == near(truth["elapsed"]["last_words"])
            assert tasks.edge("service", "create_task") > least_s
            assert (tasks.rows["parked"]["count"], tasks.rows["latecomer"]["count"]) == (0, 1)
            assert tasks.edges("<unknown>", "<task>:parked")
            assert any("before tracing began" in note for note in capture.report["notes"])


def test_a_sleeping_loop_has_its_wait_once_it_wakes_and_is_noted_if_it_never_does(tmp_path):
    feed = Feed(DEBIAN, "hook")
    arguments = ["task_lives", "uvloop", "asleep"]
    capture, took = trace_workload(tmp_path, feed, *arguments, options=["--tasks"])
    waited_s = Tasks(capture).awaiting("asleep", "asleep", "until_woken")

    assert took["asleep"] - MARGIN_S < waited_s < capture.report["duration"] / 1e9
    assert any("event loop did not run" in note for note in capture.report["notes"])


@pytest.mark.untimed
def test_too_many_tasks_are_counted_and_keep_their_calls(tmp_path):
    capture, truth = trace_scenes(tmp_path, CONDA_314, "uvloop", "crowd")

    assert capture.report["lost"]["tasks_full"] > 0
    assert calls(capture.report, "at_once") == truth["calls"]["at_once"]
    assert_same_time_and_calls(capture)


def launch(folder, python, loop, scene, *options):
    command = workload_command(python, "task_lives", loop, scene, folder)
    capture, result = trace_command(folder, command, "--tasks", *options)
    return capture, [json.loads(line) for line in result.stdout.splitlines()]


@on_loops(LOOP_KINDS)
def test_the_task_clock_stands_still_in_a_pause(tmp_path, python, loop):
    capture, (truth,) = launch(tmp_path, python, loop, "in_pauses", "--paused")
    tasks, took = Tasks(capture), truth["elapsed"]
    twice = {"abs": 2 * MARGIN_S}

    assert tasks.total("parked") == about(took["seen"], **twice)
    assert tasks.total("in_pauses") == about(took["seen"], **twice)
    assert tasks.total("gather") == about(took["inside"] / 2, **twice)
    assert tasks.under("in_pauses").rows["nap"]["count"] == truth["calls"]["inside"]
    assert tasks.total("<task>:sleep") == about(took["seen"] / 2, **twice)


@pytest.mark.full_only
def test_loops_that_wait_for_the_lock_as_a_pause_begins_lose_no_calls(tmp_path):
    """As in a plain trace, a thread may now and then be in the middle of an event."""
    capture, (truth,) = launch(tmp_path, Python("3.14t"), "asyncio", "many_pauses")

    assert capture.report["lost"].get("events_unread", 0) < truth["calls"]["pause"] / 20


def test_clear_and_save_split_open_waits(tmp_path):
    capture, (truth,) = launch(tmp_path, CONDA_314, "asyncio", "windows")
    saved, whole, took = Tasks(Capture(tmp_path / "saved.pvp")), Tasks(capture), truth["elapsed"]

    assert took["at_least"] < saved.total("parked") < took["at_most"]
    assert saved.total("parked") + took["unsaved"] < whole.total("parked")
    assert saved.total("nap") == near(took["saved"])
    assert whole.edge("windows", "create_task") == near(took["saved"], took["unsaved"])
    assert "before_clear" not in {*saved.rows, *whole.rows}


@pytest.mark.parametrize("python", [Python("3.8"), Python("3.12"), CONDA_314], ids=str)
def test_a_forked_child_has_only_its_own_tasks(tmp_path, python):
    capture, (child, parent) = launch(tmp_path, python, "asyncio", "forks")
    tasks = Tasks(capture, "--pid", child["pid"])

    assert tasks.edge("in_child", "gather") == near(child["elapsed"]["child"])
    assert not {"parked", "beside_parked"} & set(tasks.rows)
    assert Tasks(capture, "--pid", parent["pid"]).total("parked") > child["elapsed"]["child"]


@pytest.mark.untimed
def test_nonsense_in_the_hooks_memory_does_no_harm(tmp_path):
    command = workload_command(DEBIAN, "task_lives", "asyncio", "scribbles")
    capture, _ = trace_command(tmp_path, command, "--tasks", program=[SANITIZED])

    assert calls(capture.report, "nap") == 1
    assert_same_time_and_calls(capture)


def test_a_capture_with_tasks_opens_as_it_did():
    path = FIXTURES / "traced-tasks-v3.pvp"
    export = run_pitviper("export", path, "--clock", "task", "-f", "collapsed").stdout

    assert export == path.with_suffix(".collapsed").read_text()
    check_reference(Tasks(Capture(path)), json.loads(path.with_suffix(".json").read_text()))
