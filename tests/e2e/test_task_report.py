"""--tasks and --clock task in report and diff, on captures whose figures are known."""

import json
import re

import pytest

from harness.capture import Capture, run_pitviper, run_sanitized
from harness.environment import FIXTURES
from harness.task_examples import (
    FETCH,
    LOOP,
    MS,
    VIEW,
    S,
    reference_trace,
    save_sampled,
    service,
    spawning_trace,
)
from harness.trace_builder import Function, Line, Trace, task

TASK_CLOCK = ("--clock", "task")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return reference_trace().save(tmp_path_factory.mktemp("tasks") / "reference.pvp")


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    return save_sampled(service(), tmp_path_factory.mktemp("tasks") / "service.pvp")


def view(capture, *arguments):
    return json.loads(run_sanitized("report", *capture.paths, "--json", *arguments).stdout)


def refusal(*arguments):
    return run_sanitized(*arguments, status=1).stderr


def in_ms(rows, key="total"):
    return {row["name"]: row[key] / MS for row in rows}


def task_figures(report):
    keys = ("running", "off_cpu", "awaiting", "executor", "longest_step")
    return [(row["name"], *(row[key] / MS for key in keys)) for row in report["tasks"]]


@pytest.mark.parametrize("clock", ["wall", "cpu"])
def test_tasks_move_time_and_keep_its_states(sampled, reference, clock):
    for capture in reference, sampled:
        plain, by_task = view(capture, "--clock", clock), view(capture, "--clock", clock, "--tasks")
        for key in "total", "states", "threads", "gc":
            assert by_task[key] == plain[key]
        assert "awaiting" not in by_task["states"] and "tasks" not in plain

    assert in_ms(plain["functions"], "cpu_total")["view"] == 100
    assert in_ms(by_task["functions"], "cpu_total")["view"] == 100 + 230 + 700


def test_the_table_of_tasks(sampled):
    report = view(sampled, "--tasks")
    view_row, poller, fetch, unknown = report["tasks"]

    def waits(rows):
        return [(w["name"], w["line"], (w["callee"] or {}).get("name"), w["time"]) for w in rows]

    assert task_figures(report) == [
        ("<task>:view:0", 100, 0, 2700, 700, 7),
        ("<task>:poller:0", 400, 400, 600, 0, 250),
        ("<task>:fetch:0", 240, 10, 1760, 0, 20),
        ("<unknown>", 0, 0, 50, 0, 0),
    ]
    assert waits(view_row["awaits"]) == [
        ("view", 12, "<task>:fetch:0", 2 * S),
        ("view", 14, "<executor>", 700 * MS),
    ]
    assert waits(poller["awaits"]) == [("main", 34, "sleep", 600 * MS)]
    assert waits(poller["blocks"]) == [("main", 33, None, 400 * MS)]
    assert waits(fetch["blocks"]) == [("<runqueue>", 0, None, 10 * MS)]
    assert (poller["coroutine"]["name"], unknown["coroutine"]) == ("main", None)
    for other in TASK_CLOCK, ("--tasks", "--clock", "cpu"), ("--tasks", "--lines", "--tree"):
        assert view(sampled, *other)["tasks"] == report["tasks"]


def test_a_blocking_call_is_put_where_the_application_made_it(tmp_path):
    get = Function("get", "/env/lib/python3.11/site-packages/requests/api.py")
    read = Function("readinto", "/usr/lib/python3.11/socket.py")
    trace = Trace()
    thread = trace.thread()
    thread.add([task(VIEW), Line(VIEW, 11), Line(FETCH, 55), get, read], 2 * MS, "IO_WAIT")
    thread.add([task(get), get, read], MS, "IO_WAIT")
    thread.suspend([task(VIEW), Line(VIEW, 11), get], MS)
    report = view(save_sampled(trace, tmp_path / "a.pvp"), "--tasks")
    blocks = [wait for row in report["tasks"] for wait in row["blocks"]]

    assert [(w["name"], w["line"], w["callee"]["name"], w["state"]) for w in blocks] == [
        ("fetch", 55, "get", "io_wait"),
        ("get", 1, "readinto", "io_wait"),
    ]
    assert report["tasks"][0]["awaits"][0]["name"] == "get"


def test_the_text_has_the_table_and_marks_estimates(sampled, reference):
    text = sampled.text("--tasks", "--top", "2")
    table = re.sub(" +", " ", text[text.index("\nTasks") : text.index("\nFunctions")])

    assert table.splitlines()[2:] == [
        " Awaiting is estimated from samples.",
        " The longest step is the longest that was seen, so it is a lower bound.",
        " running off CPU awaiting executor longest step task and coroutine",
        " 100 ms - 2.70 s 700 ms 7.0 ms <task>:view:0 shop/app.py:view:10",
        " 2.00 s shop/app.py:view:12 awaits <task>:fetch:0",
        " 700 ms shop/app.py:view:14 awaits <executor>",
        " 400 ms 400 ms 600 ms - 250 ms <task>:poller:0 shop/app.py:main:30",
        " 400 ms shop/app.py:main:33 blocks (sleep)",
        " 600 ms shop/app.py:main:34 awaits asyncio/tasks.py:sleep:600",
        " and 2 more; --top 0 shows all",
    ]
    assert re.search(r"\n +4 +4.0 ms +- +7.00 s .* <task>:sleep:0", reference.text("--tasks"))
    assert re.search(r" 10.0 ms +<runqueue> at any line\n", sampled.text("--tasks"))
    assert "add --tasks" in sampled.text() and "add --tasks" not in text


def test_the_task_clock_has_only_tasks_own_time(sampled):
    report = view(sampled, *TASK_CLOCK)
    states = {state: time / MS for state, time in report["states"].items() if time}
    totals, selves = in_ms(report["functions"]), in_ms(report["functions"], "self")

    assert states == {"cpu": 300, "gc": 30, "sleep": 400, "runqueue": 10, "awaiting": 5110}
    assert sum(selves.values()) + states["gc"] == report["total"] / MS == 5850
    assert (totals["view"], totals["fetch"], selves["sleep"]) == (2800, 2000, 2360)
    assert "query" not in totals
    assert [thread["name"] for thread in report["threads"]] == ["MainThread"]
    assert sum(view(sampled, *TASK_CLOCK, "--buckets")["buckets"].values()) == report["total"]


@pytest.mark.parametrize("flags", [TASK_CLOCK, (*TASK_CLOCK, "--tasks")])
def test_the_reference_case(reference, flags):
    report = view(reference, *flags, "--tree", "--children", ":main:30", "--callers", "<task>:sl")
    totals = in_ms(report["functions"])
    tree = [(row["depth"], row["name"], row["calls"], row["total"] / S) for row in report["tree"]]

    assert [totals[name] for name in ("main", "create_task", "gather", "sleep", "<module>")] == [
        *(3000, 1000, 3000, 7000, 0)
    ]
    assert [row for row in tree if row[1] in ("main", "gather", "create_task", "sleep")] == [
        (4, "main", 1, 3),
        (5, "gather", 1, 3),
        (8, "sleep", 3, 6),
        (5, "create_task", 1, 1),
        (8, "sleep", 1, 1),
    ]
    assert in_ms(report["children"][0]["rows"]) == {
        "<self>": 3000,
        "gather": 3000,
        "create_task": 1000,
    }
    assert in_ms(report["callers"][0]["rows"]) == {"BaseEventLoop.create_task": 7000}
    assert [(row["name"], row["count"]) for row in report["tasks"]] == [
        ("<task>:sleep:0", 4),
        ("<task>:main:0", 1),
    ]


def test_the_wall_clock_has_no_time_of_started_tasks(reference):
    report = view(reference, "--tasks")

    assert report["states"]["idle"] == 3 * S - 5 * MS
    assert in_ms(report["functions"])["gather"] == 3


def test_recursion_is_judged_within_one_task(tmp_path):
    capture = spawning_trace().save(tmp_path / "a.pvp")
    figures = {
        clock: (row["calls"], row["primitive_calls"], row["total"] / MS)
        for clock in ("wall", "task")
        for row in view(capture, "--tasks", "--clock", clock)["functions"]
        if row["name"] == "crawl"
    }
    (generation, *_) = view(capture, "--tasks")["gc"]["generations"]

    assert figures == {"wall": (6, 1, 18), "task": (6, 3, 42)}
    assert in_ms(generation["triggers"], "time") == {"crawl": 6}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--tasks --root parse", [("<task>:fetch:0", 240, 10, 0, 0, 20)]),
        ("--tasks --root query", [("<task>:view:0", 0, 0, 0, 700, 0)]),
        ("--tasks --root app.py:main:34", [("<task>:poller:0", 0, 0, 600, 0, 0)]),
        ("--tasks --thread pool", [("<task>:view:0", 0, 0, 0, 700, 0)]),
        ("--tasks --state sleep", [("<task>:poller:0", 400, 400, 0, 0, 250)]),
        ("--clock task --exclude view|<awaiting>", [("<task>:poller:0", 400, 400, 0, 0, 250)]),
    ],
)
def test_the_table_follows_the_filters(sampled, flags, expected):
    assert task_figures(view(sampled, *flags.split())) == expected


def test_a_cut_keeps_the_innermost_task(sampled):
    def roots(text):
        return {stack.names[:2] for stack in sampled.stacks("--tasks", "--root", text)}

    assert roots("app.py:fetch") == roots("<task>:fetch") == {("fetch", "fetch")}
    assert roots("query") == {("view", "<executor>")}


def test_a_state_leaves_out_the_time_of_started_tasks(reference):
    totals = in_ms(view(reference, *TASK_CLOCK, "--state", "awaiting")["functions"])

    assert (totals["main"], totals["gather"]) == (2999, 0)


def test_folding_gives_no_task_to_its_awaiter(tmp_path):
    trace = Trace()
    thread = trace.thread()
    thread.suspend([task(VIEW), VIEW], S)
    thread.suspend([task(VIEW), VIEW, task(FETCH), FETCH], MS)
    capture = save_sampled(trace, tmp_path / "a.pvp")
    folded = capture.stacks(*TASK_CLOCK, "--tasks", "--fold")

    assert in_ms(view(capture, *TASK_CLOCK, "--tree")["tree"])["view"] == 1000
    assert folded[1].frames[-2:] == ("<task>:fetch:0", "<awaiting>")


def test_captures_add_up(sampled):
    twice = view(Capture(*sampled.paths * 2), "--tasks")
    mixed = Capture(FIXTURES / "sampled-v1.pvp", *sampled.paths)
    report = view(mixed, "--tasks")

    assert task_figures(twice)[0] == ("<task>:view:0", 200, 0, 5400, 1400, 7)
    assert task_figures(report) == task_figures(view(sampled, "--tasks"))
    assert report["states"] == mixed.report["states"]
    assert any("Only some" in note for note in report["notes"])


def test_diff(sampled, tmp_path):
    slower = save_sampled(service(query_ms=1000), tmp_path / "slower.pvp")

    def changes(*flags):
        result = run_sanitized("diff", *sampled.paths, *slower.paths, "--json", *flags)
        diff = json.loads(result.stdout)
        totals = {row["name"]: row["total"] for row in diff["functions"]}
        return diff["states"], (totals["view"]["before"] / MS, totals["view"]["after"] / MS)

    states, of_view = changes(*TASK_CLOCK, "-o", tmp_path / "diff.html")
    assert of_view == changes(*TASK_CLOCK, "--tasks")[1] == (2800, 3100)
    assert states["awaiting"]["after"] - states["awaiting"]["before"] == 300 * MS
    assert states["awaiting"]["margin"] > 0

    states, of_view = changes("--tasks")
    assert of_view == (1040, 1340) and "awaiting" not in states


@pytest.mark.parametrize("flags", [("--tasks",), TASK_CLOCK])
def test_a_capture_without_tasks(flags, tmp_path):
    trace = Trace()
    trace.thread().add(LOOP, MS)
    empty = save_sampled(trace, tmp_path / "a.pvp")

    assert "pitviper record --tasks" in refusal("report", FIXTURES / "sampled-v1.pvp", *flags)
    assert "pitviper trace --tasks" in refusal("report", FIXTURES / "traced-v2.pvp", *flags)
    assert "no asyncio task was found" in run_sanitized("report", *empty.paths, *flags).stderr
    assert "--tasks" not in empty.text()


def test_awaiting_needs_the_task_clock(sampled):
    assert "Add --clock task" in refusal("report", *sampled.paths, "--tasks", "--state", "awaiting")


def test_a_name_stays_text(tmp_path):
    capture = save_sampled(service(name="a;b\n\x1b[2J:1"), tmp_path / "a.pvp")

    assert "<task>:a;b\\x0a\\x1b[2J:1:0" in capture.text("--tasks")
    assert view(capture, "--tasks")["tasks"][1]["name"] == "<task>:a;b\n\x1b[2J:1:0"
    assert "<task>:a,b\\x0a\\x1b[2J:1:0" in {s.frames[0] for s in capture.stacks(*TASK_CLOCK)}


@pytest.mark.parametrize(
    ("pattern", "replacement", "fault"),
    [
        (r"(task_samples .* node: \[)\d+", r"\g<1>999", "doesn't contain"),
        (r"(task_samples .* node: \[)\d+", r"\g<1>0", "has no stack"),
        (r"(task_samples { thread: \[)\d+", r"\g<1>9", "doesn't contain"),
        (r"(task_node: \[)\d+", r"\g<1>999", "doesn't contain"),
        (r"(task_time: \[)\d+", rf"\g<1>{2**63}", "impossibly large"),
        (r"(longest_step: \[)", r"\g<1>1,", "differ in length"),
        (r"(\nsamples .* state: \[)CPU", r"\1AWAITING", "doesn't know"),
        (r"(timeline .* state: \[)CPU", r"\1AWAITING", "doesn't know"),
    ],
)
def test_malformed_task_samples(tmp_path, pattern, replacement, fault):
    def damage(text):
        return re.sub(pattern, replacement, text)

    capture = reference_trace().save(tmp_path / "a.pvp", damage=damage)

    assert fault in refusal("report", *capture.paths, *TASK_CLOCK)


def test_an_export_on_the_task_clock_reads_back(sampled, tmp_path):
    def export(name, *flags):
        run_pitviper("export", *sampled.paths, "-f", "collapsed", "-o", tmp_path / name, *flags)
        return tmp_path / name

    path, by_thread = export("task", *TASK_CLOCK, "--tasks"), export("wall", "--tasks")
    original, imported = view(sampled, *TASK_CLOCK), view(Capture(path))

    assert (imported["clock"], imported["states"]) == ("task", original["states"])
    assert in_ms(imported["functions"]) == in_ms(original["functions"])
    assert in_ms(imported["tasks"], "awaiting") == in_ms(original["tasks"], "awaiting")
    assert "only task time" in refusal("report", path, "--clock", "wall")
    assert "tasks overlap" in refusal("report", by_thread, path)
    assert "tasks overlap" in refusal("diff", by_thread, path)
    assert in_ms(view(Capture(by_thread))["functions"])["<executor>"] == 700


def test_cpythons_tasks_are_read_as_they_are(tmp_path):
    """Its sampler doesn't say whether a task ran."""
    path = tmp_path / "stacks"
    path.write_text("tid:7;<task>:Task-1:0;a.py:main:12;<task>:Task-11:0;a.py:job:9 15\n")

    assert Capture(path).function("main")["total"] == 15
    assert "no <awaiting> frame" in refusal("report", path, *TASK_CLOCK)
