"""Reports of traced captures, which are built here, so they need neither root nor BPF."""

import re

import pytest

from harness.capture import Capture, run_pitviper, run_sanitized
from harness.environment import FIXTURES
from harness.trace_builder import Function, Trace
from harness.trace_examples import US, cprofile_program, hostile_trace, server_trace, trace_program

SAMPLED = Capture(FIXTURES / "sampled-v1.pvp")
COUNTS = ("calls", "primitive_calls", "resumes", "primitive_resumes")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return trace_program().save(tmp_path_factory.mktemp("program") / "a.pvp")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return server_trace().save(tmp_path_factory.mktemp("server") / "a.pvp")


def key_of(place):
    return (place["file"] or "~", place["line"], place["name"])


def as_cprofile(row):
    calls, primitive_calls, resumes, primitive_resumes = (row[key] for key in COUNTS)
    return (calls + resumes, primitive_calls + primitive_resumes, row["self"], row["total"])


def by_name(rows, *keys):
    return {row["name"]: tuple(row[key] for key in keys) for row in rows}


def cells_of(text, name):
    """Of each line that has a name, all but the last."""
    return [re.split(r"  +", line.strip())[:-1] for line in text.splitlines() if name in line]


def test_functions_and_edges_equal_cprofile(program):
    truth = cprofile_program()

    assert {key_of(row): as_cprofile(row) for row in program.report["functions"]} == {
        key: (calls, primitive_calls, self_ns, total_ns)
        for key, (primitive_calls, calls, self_ns, total_ns, _) in truth.items()
    }
    assert {
        (key_of(edge["caller"]), key_of(edge["callee"])): as_cprofile(edge)
        for edge in program.view("--top", 1)["edges"]
    } == {(caller, key): edge for key, entry in truth.items() for caller, edge in entry[4].items()}
    assert len(truth) == 9


def test_a_generators_calls_and_resumes_are_apart(program):
    # Four generators, each in the one before, which give 4, 3, 2 and 1 items.
    assert [program.function("walk")[key] for key in COUNTS] == [4, 1, 10, 4]
    assert cells_of(program.text(), "Program.walk:")[0][:2] == ["4/1", "10/4"]


def test_a_function_with_calls_and_no_time_is_a_row(program):
    assert (program.function("instant")["calls"], program.function("instant")["total"]) == (1, 0)
    assert [cells[0] for cells in cells_of(program.text(), "Program.instant")] == ["1", "1"]


def test_times_and_averages_on_both_clocks(server):
    keys = ("self", "total", "average", "cpu_self", "cpu_total", "cpu_average")
    rows = by_name(server.report["functions"], *keys)
    own, whole = cells_of(server.text(), ":handle:")

    assert rows["handle"] == (202 * US, 956 * US, 478 * US, 200 * US, 354 * US, 177 * US)
    assert rows["serve"] == (10 * US, 4966 * US, None, 10 * US, 364 * US, None)
    assert own == ["2", "200 us", "15.7%", "100 us", "202 us", "2.6%", "101 us"]
    assert whole == ["2", "354 us", "27.8%", "177 us", "956 us", "12.1%", "478 us"]


def test_edges_pass_through_collections_and_regions(server):
    edges = {(e["caller"]["name"], e["callee"]["name"]): e for e in server.report["edges"]}

    assert {ends: (edge["calls"], edge["total"]) for ends, edge in edges.items()} == {
        ("serve", "select"): (1, 4000 * US),
        ("serve", "handle"): (2, 956 * US),
        ("handle", "query"): (2, 600 * US),
        ("handle", "Row.__del__"): (2, 14 * US),
        ("work", "query"): (1, 900 * US),
    }


@pytest.mark.parametrize("view", ["--clock cpu", "--state idle", "--state gc"])
def test_counts_ignore_the_clock_and_the_state(server, view):
    def counted(report):
        return by_name([row for row in report["functions"] if row["calls"]], *COUNTS)

    report = server.view(*view.split())

    assert counted(report) == counted(server.report)
    assert sum(edge["calls"] for edge in report["edges"]) == 8
    assert report["total"] < server.report["total"]


def test_counts_follow_the_thread_and_the_process(server):
    assert server.function("query")["calls"] == 4
    assert by_name(server.view("--thread", "worker")["functions"], "calls")["query"] == (2,)
    assert by_name(server.view("--pid", 8)["functions"], "calls") == {"accept": (1,)}


def test_the_heading_describes_the_tracing(server):
    text = server.text()

    assert text.startswith("Traced 5.0 ms from ") and "by the hook feed" in text
    assert "11 calls; tracing added 85 ns to each, which was moved to <tracing overhead>" in text
    assert "3.0 MiB" in text
    assert "resumes" not in text and "not exact" not in text
    assert server.report["kind"] == "traced"
    assert server.report["tracing"] == {
        "feed": "hook",
        "call_cost": 85,
        "memory_bytes": 3 << 20,
        "timeline_segments": len(server_trace().timeline),
    }


def test_inexact_figures_say_so_by_each_table(tmp_path):
    capture = server_trace().save(
        tmp_path / "a.pvp", estimated=["calls", "functions"], lost=["counters_full"]
    )

    assert capture.text().count("averages are not exact") == 2
    assert capture.text().count("Times are estimated") == 2
    assert "averages are not exact" in capture.text("--callers", "query")
    assert "Lost, while tracing 11 calls" in capture.text()


def test_a_sampled_report_has_no_counts():
    assert not {"tracing", "edges"} & set(SAMPLED.report)
    assert "calls" not in SAMPLED.report["functions"][0]
    assert "calls" not in SAMPLED.text()


@pytest.mark.parametrize(
    ("key", "field"),
    [(key, key) for key in ("name", "calls", "total", "self", "average")] + [("cpu", "cpu_total")],
)
def test_sorting_functions(server, key, field):
    rows = server.view("--sort", key)["functions"]
    values = [row[field] or 0 for row in rows]
    lines = server.text("--sort", key, "--reverse").split("  function\n")[1].splitlines()

    assert values == sorted(values, reverse=key != "name")
    assert rows != server.report["functions"]
    assert server.view("--sort", key, "--reverse")["functions"] == rows[::-1]
    assert server.view("--sort", key, "--top", 2)["functions"] == rows[:2]
    assert all(row["name"] in line for row, line in zip(rows[::-1], lines, strict=True))


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("total", "MainThread child worker"),
        ("cpu", "worker MainThread child"),
        ("scheduled", "child MainThread worker"),
    ],
)
def test_sorting_threads(server, key, names):
    arguments = ("--by", "thread", "--sort", key)
    lines = server.text(*arguments, "--reverse").split("last function\n")[1].splitlines()

    assert [thread["name"] for thread in server.view(*arguments)["threads"]] == names.split()
    assert [line.split()[0] for line in lines] == names.split()[::-1]


def test_each_thread_key_has_an_order_of_its_own(tmp_path):
    trace = Trace()
    for name, tid, function, time_ns in [("a", 2, "z", 1), ("b", 1, "y", 3), ("c", 3, "x", 2)]:
        trace.thread(name, tid).run(function, time_ns, "SLEEP")
    capture = trace.save(tmp_path / "a.pvp")

    assert [
        "".join(t["name"] for t in capture.view("--by", "thread", "--sort", key)["threads"])
        for key in ("name", "id", "function", "total")
    ] == ["abc", "bac", "cba", "bca"]


def test_the_table_of_threads(server):
    (line,) = (line for line in server.text("--by", "thread").splitlines() if "worker" in line)

    assert " ".join(line.split()) == "worker 7 9 905 us 935 us 2 shop/app.py:query:1"
    assert server.thread("worker")["last_function"] == {
        "name": "query",
        "file": "/src/shop/app.py",
        "short_file": "shop/app.py",
        "line": 1,
    }
    assert SAMPLED.thread("MainThread")["last_function"] is None
    assert "last function" not in SAMPLED.text("--by", "thread")


def test_children_add_up_to_the_function(server):
    (found,) = server.view("--children", "shop/app.py:handle:1")["children"]
    query = found["rows"][3]

    assert [(row["name"], row["total"] / US) for row in found["rows"]] == [
        ("<self>", 202),
        ("<self in regions>", 40),
        ("<GC>", 100),
        ("query", 600),
        ("Row.__del__", 14),
    ]
    assert sum(row["total"] for row in found["rows"]) == found["total"]
    assert query["share_of_function"] == pytest.approx(600 / 956)
    assert query["share_of_all"] == pytest.approx(600 * US / server.report["total"])
    assert cells_of(server.text("--children", "handle"), ":query:") == [
        ["2", "-", "-", "-", "600 us", "600 us", "300 us", "7.6%", "62.8%"]
    ]


def test_callers_add_up_to_the_function(server):
    (found,) = server.view("--callers", "query")["callers"]

    assert [(row["name"], row["calls"], row["total"] / US) for row in found["rows"]] == [
        ("<no caller>", 1, 5),
        ("work", 1, 900),
        ("handle", 2, 600),
    ]
    assert (found["calls"], found["total"]) == (4, 1505 * US)


def test_a_region_has_neighbours_when_it_is_asked_about(server):
    report = server.view("--callers", "region db", "--children", "region db")

    assert by_name(report["callers"][0]["rows"], "total") == {"handle": (640 * US,)}
    assert by_name(report["children"][0]["rows"], "total") == {
        "<self>": (40 * US,),
        "query": (600 * US,),
    }


def test_neighbours_in_a_sampled_capture_equal_its_stacks():
    (spin,) = SAMPLED.view("--callers", "app.py:spin")["callers"]
    (churn,) = SAMPLED.view("--children", "Shop.churn:")["children"]

    assert len(spin["rows"]) == 2
    for row in spin["rows"]:
        stacks = [s for s in SAMPLED.stacks() if f"{row['name']};spin" in ";".join(s.names)]
        assert row["total"] / 1e9 == pytest.approx(sum(s.seconds for s in stacks), abs=1e-5)
    assert sum(row["total"] for row in churn["rows"]) == churn["total"] > 0


def test_each_match_is_shown(server):
    assert re.findall("Callers of (.*)", server.text("--callers", "app.py:se")) == [
        "shop/app.py:serve:1",
        "shop/app.py:select:1",
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--callers Handel", 1, "Near misses: shop/app.py:handle:1."),
        ("--children zzzzzz", 1, "'zzzzzz' in its path:name:line. 'report --top 0' lists"),
        ("--children handle --pid 8", 1, "no function that the filters leave"),
        ("--sort size", 2, "takes name, calls, total"),
        ("--sort id", 2, "is for --by thread"),
        ("--by thread --sort calls", 2, "Threads sort by name, id"),
        ("--by thread --callers f", 2, "can't go with --callers"),
        ("--by moon", 1, "no process has the label 'moon'"),
    ],
)
def test_a_question_without_an_answer(server, arguments, status, message):
    arguments = ("report", *server.paths, *arguments.split())
    result = run_sanitized(*arguments, status=status)

    assert message in result.stderr
    assert result.stdout == "" and "Sanitizer" not in result.stderr


@pytest.mark.parametrize("arguments", ["calls", "average", "function --by thread"])
def test_a_key_that_needs_a_trace(arguments):
    result = run_pitviper("report", *SAMPLED.paths, "--sort", *arguments.split(), status=1)

    assert "this capture is sampled" in result.stderr


def test_traces_add_up_but_not_with_samples(server):
    (traced,), (sampled,) = server.paths, SAMPLED.paths

    assert Capture(traced, traced).function("query")["calls"] == 8
    for paths in [(traced, sampled), (sampled, traced)]:
        message = run_pitviper("report", *paths, status=1).stderr
        assert f"{traced}, which is traced, and {sampled}, which is sampled" in message


@pytest.mark.parametrize("arguments", ["", "--by thread", "--callers : --children : --sort name"])
def test_hostile_names_stay_text(tmp_path, arguments):
    capture = hostile_trace().save(tmp_path / "a.pvp")
    command = ("report", *capture.paths, *arguments.split())
    text = run_sanitized(*command).stdout
    run_sanitized(*command, "--json")

    assert r"\x1b[2J" in text
    assert all(line.isprintable() for line in text.split("\n"))


def test_a_very_deep_tree(tmp_path):
    """Searching each node's ancestors would take minutes, and recursing would overflow."""
    depth = 300_000
    trace = Trace()
    thread = trace.thread()
    # All but the last level at once, which takes a tenth of the time of entering each.
    parent = trace.node(([Function("pong"), Function("ping")] * (depth // 2))[:-1])
    one_call = {"time": 0, "waits": 0, "calls": 1, "resumes": 0}
    trace.samples.update({(thread.index, node, "CPU"): one_call for node in range(1, parent + 1)})
    thread.stack.append(parent)
    thread.enter(Function("ping"))
    thread.spend(9)
    capture = trace.save(tmp_path / "a.pvp", timeline=False)

    assert [as_cprofile(edge) for edge in capture.report["edges"]] == [
        (depth // 2, 1, 9, 9),
        (depth // 2 - 1, 1, 0, 9),
    ]
