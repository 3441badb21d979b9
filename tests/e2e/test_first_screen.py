"""How a report finds the application's entries and leads with them, on scripted captures."""

import pytest

from harness.capture import run_sanitized
from harness.frameworks import first_screen, own_rows
from harness.trace_builder import GC, PACKAGES, Function, Line, Trace
from harness.trace_examples import HOSTILE_NAMES

MS = 1_000_000


def own(name, line=None, file="/src/shop/app.py"):
    return Function(name, file) if line is None else Line(Function(name, file), line)


def library(place):
    file, name = place.split(":")
    return Function(name, f"{PACKAGES}/{file}")


def sampled(folder, *stacks, command="python app.py"):
    """Each stack is frames, and then milliseconds, and perhaps a state."""
    trace = Trace()
    thread = trace.process(7, command=command)
    for frames, time_ms, *state in stacks:
        stack = [own(frame) if isinstance(frame, str) else frame for frame in frames]
        thread.add(stack, time_ms * MS, *state, waits=time_ms // 10)
    trace.task_samples.clear()
    return trace.save(folder / "a.pvp", timeline=False, kind="SAMPLED")


def entries(capture, *arguments):
    return {row["name"]: row["total"] // MS for row in capture.view(*arguments)["own_code"]}


def test_a_scripts_entries_are_its_steps(tmp_path):
    capture = sampled(
        tmp_path,
        (["<module>", "main", "pipeline", "load", "parse"], 300),
        (["<module>", "main", "pipeline", "load", "<genexpr>"], 100),
        (["<module>", "main", "pipeline", "save"], 500, "IO_WAIT"),
        (["<module>", "main"], 10),
        (["<module>", "main", "pipeline", "save"], 9000, "IDLE"),
    )

    assert list(entries(capture).items()) == [("save", 500), ("load", 400)]


def test_a_script_with_no_steps_is_its_own_entry(tmp_path):
    capture = sampled(
        tmp_path,
        ([own("<module>", 4)], 300),
        (["<module>", "helper"], 100),
        ([library("a/b.py:c")], 10),
    )

    assert own_rows(capture.text())["<module> itself"] == "CPU 300 ms at line 4"
    assert entries(capture) == {"<module>": 300, "helper": 100}


def test_a_view_is_the_entry_however_much_is_above_or_under_it(tmp_path):
    above = [own("timing"), library("django/core/handlers/base.py:BaseHandler._get_response")]
    capture = sampled(
        tmp_path,
        ([*above, "login_required.<locals>.wrapper", "checkout", "pay"], 500),
        ([*above, "login_required.<locals>.wrapper", "checkout", "mail"], 400),
        ([*above, "run"], 100),
    )

    assert entries(capture) == {"checkout": 900, "run": 100}


def test_a_base_class_or_a_decorator_with_call_is_passed_over(tmp_path):
    above = [library("celery/app/trace.py:trace_task"), "Timed.__call__"]
    capture = sampled(
        tmp_path, ([*above, "webhook"], 500), ([*above, "Guard.__call__", "mail"], 90)
    )

    assert entries(capture) == {"webhook": 500, "mail": 90}


def test_a_generic_view_that_has_no_code_is_shown_by_djangos_function(tmp_path):
    above = [own("timing"), library("django/core/handlers/base.py:BaseHandler._get_response")]
    render = library("django/template/response.py:SimpleTemplateResponse.render")
    query = library("django/db/models/query.py:QuerySet.get")
    capture = sampled(
        tmp_path,
        ([*above, render, query], 700),
        ([*above, render, "Book.price", query], 200),
        ([*above, "checkout", render, query], 100),
    )

    assert entries(capture) == {render.name: 700, "Book.price": 200, "checkout": 100}


def test_a_generator_expression_is_part_of_its_line(tmp_path):
    parse = own("parse", 2)
    capture = sampled(
        tmp_path, ([parse], 200), ([parse, own("<genexpr>", 2)], 800), ([library("a.py:b")], 10)
    )

    assert own_rows(capture.text()) == {"parse": "CPU 1.00 s at line 2"}


def test_app_names_a_package_whose_folder_has_left_sys_path(tmp_path):
    capture = sampled(tmp_path, ([own("mail", file="/srv/jobs/app.py")], 100), (["other"], 50))

    assert entries(capture, "--app", "jobs") == {"mail": 100}
    assert (
        "matches no frame" in run_sanitized("report", *capture.paths, "--app", "x", status=1).stderr
    )


def test_an_applications_own_router_is_passed_over_whatever_its_pool_does(tmp_path):
    loop = [library("asyncio/base_events.py:BaseEventLoop._run_once"), "route"]
    capture = sampled(
        tmp_path,
        ([*loop, "table_page"], 500),
        ([*loop, "index_page"], 300),
        ([library("concurrent/futures/thread.py:_WorkItem.run"), "query"], 900),
    )

    assert entries(capture) == {"query": 900, "table_page": 500, "index_page": 300}


def test_what_an_entry_mostly_did_has_its_own_codes_line(tmp_path):
    client = library("redis/client.py:get")
    capture = sampled(
        tmp_path,
        ([own("<module>"), own("refresh", 18), client], 700, "LOCK_WAIT"),
        ([own("<module>"), own("refresh", 19)], 5000, "SLEEP"),
        ([own("<module>"), own("checkout", 5), own("pay", 12, "/src/shop/db.py")], 600, "IO_WAIT"),
        ([own("<module>"), own("checkout", 6)], 400, "IO_WAIT"),
        ([client], 10),
    )

    assert own_rows(capture.text()) == {
        "refresh": "sleep 5.00 s at line 19; lock wait 700 ms at line 18",
        "checkout": "I/O wait 1.00 s, 60% of it at db.py:12",
    }


@pytest.mark.parametrize(
    ("command", "options", "expected"),
    [
        ("/venv/bin/python /venv/bin/datasette shop.db", [], {"serve": 100}),
        ("python -m datasette", [], {"serve": 100}),
        ("gunicorn datasette.wsgi:app", [], {"serve": 100}),
        ("gunicorn: worker [datasette.wsgi:app]", [], {"serve": 100}),
        ("python -m uvicorn", [], {}),
        ("python -m uvicorn", ["--app", "datasette"], {"serve": 100}),
        ("python -m datasette", ["--app", "jinja2,other"], {"render": 100}),
    ],
)
def test_an_installed_application_is_named_by_the_command(tmp_path, command, options, expected):
    frames = ["uvicorn/server.py:run", "datasette/app.py:serve", "jinja2/runtime.py:render"]
    trace = Trace()
    trace.process(7, command=command).add(list(map(library, frames)), 100 * MS, waits=10)
    trace.task_samples.clear()
    capture = trace.save(tmp_path / "a.pvp", timeline=False, kind="SAMPLED")

    assert entries(capture, *options) == expected
    assert ("add --app NAME" in capture.text(*options)) == (not expected)


@pytest.mark.parametrize(
    ("stack", "sentence"),
    [
        ((["work"], 400, "RUNQUEUE"), "waited 400 ms for a CPU"),
        ((["work"], 400, "GIL_WAIT"), "waited 400 ms for the GIL"),
        ((["work", GC], 250, "GC"), "Garbage collection took 20%"),
    ],
)
def test_what_stands_out_gets_a_sentence(tmp_path, stack, sentence):
    frames, time_ms, state = stack

    assert sentence in sampled(tmp_path, (["work"], 1000), stack).text()
    quiet = sampled(tmp_path, (["work"], 1000), (frames, time_ms // 20, state)).text()
    assert "waited" not in quiet and "Garbage collection" not in quiet


def test_many_entries_threads_and_hostile_names_fit_the_first_screen(tmp_path):
    trace = Trace()
    names = [*HOSTILE_NAMES, "名" * 200, *(f"view_{number}" for number in range(40))]
    states = ["CPU", "GIL_WAIT", "LOCK_WAIT", "IO_WAIT", "SLEEP", "RUNQUEUE", "OTHER", "IDLE"]
    for number, name in enumerate(names):
        trace.process(100 + number, command=f"python worker-{number} {'x' * 200}")
        thread = trace.thread(f"worker-{number}", 1000 + number, 100 + number)
        for state in states:
            thread.add([own(name, 3)], (1000 - number) * MS, state, waits=10)
    trace.task_samples.clear()
    capture = trace.save(tmp_path / "a.pvp", timeline=False, kind="SAMPLED")
    text = run_sanitized("report", *capture.paths).stdout

    assert len(first_screen(text)) >= 24
    assert f"{len(names)} x worker-*" in text and "\x1b" not in text
    assert "worker-7 " in capture.text("--top", 0)
    assert sum(entries(capture).values()) * MS == capture.view("--clock", "busy")["total"]


def test_chains_of_library_frames_are_folded(tmp_path):
    server = [library(f"server/core.py:layer_{number}") for number in range(9)]
    orm = [library(f"orm/query.py:step_{number}") for number in range(9)]
    capture = sampled(tmp_path, ([*server, "view", *orm], 1000))
    totals = capture.text().split("by total time")[1]
    tree = [row["name"] for row in capture.view("--tree")["tree"]]

    assert "view" in totals and "step_0" in totals
    assert "layer_" not in totals and "step_1" not in totals
    assert tree == ["layer_0", "layer_8", "view", "step_0", "step_8"]
    assert len(capture.view("--tree", "--show-all")["tree"]) == 19
    assert "layer_4" in capture.text("--top", 0)
