"""Stack filters, lines, buckets and the call tree, which need neither root nor BPF."""

import codecs
import json
import re
from collections import Counter

import pytest

from harness.capture import WAIT_FRAMES, Capture, parse_collapsed, run_sanitized
from harness.environment import FIXTURES
from harness.trace_builder import Function, Trace, named, region
from harness.trace_examples import US, hostile_trace

SAMPLED = FIXTURES / "sampled-v1.pvp"
LIBRARY = "/src/jinja2/site-packages"
RULES = "# Components\ndb = :query:\n\ngröße = :render:  # templates\ndb = :connect:\n"
RULES_US = {"gc": 700, "idle": 3000, "db": 2150, "größe": 3440, "other": 710}


def pitviper(*arguments, status=0):
    return run_sanitized(*arguments, status=status)


def view(*arguments):
    return json.loads(pitviper("report", *arguments, "--json").stdout)


def microseconds(text):
    """By stack, without the thread."""
    times = Counter()
    for stack in parse_collapsed(text):
        times[stack.frames] += round(stack.seconds * 1e6)
    return times


def exported(*arguments):
    return microseconds(pitviper("export", *arguments, "-f", "collapsed").stdout)


def buckets_us(*arguments):
    return {name: time_ns // US for name, time_ns in view(*arguments)["buckets"].items()}


def outline(*arguments):
    rows = view(*arguments, "--tree")["tree"]
    return [(row["depth"], row["name"], row["total"] // US) for row in rows]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Ten milliseconds in all."""
    trace = Trace()
    thread = trace.thread()
    with thread.call(Function("_run_code", "/src/runpy.py")):
        thread.spend(10 * US)
        with thread.call("main"):
            thread.run("connect", 150 * US)
            thread.run("wait", 3000 * US, "IDLE")
            with thread.call("handle"):
                thread.spend(660 * US)
                thread.run("tiny", 40 * US)
                with thread.call(Function("render", f"{LIBRARY}/environment.py")):
                    thread.run(Function("root", "<template>"), 3000 * US)
                    thread.run(region("rows"), 400 * US)
                    thread.run("query", 2000 * US, "IO_WAIT")
                    thread.run("handle", 40 * US)
                    with thread.collection():
                        thread.run("query", 700 * US)
    return trace.save(tmp_path_factory.mktemp("shop") / "a.pvp").paths[0]


@pytest.fixture(scope="module")
def sampled_stacks():
    return microseconds(SAMPLED.with_suffix(".collapsed").read_text())


def assert_equal_but_for_rounding(actual, expected):
    assert expected
    assert dict(actual) == pytest.approx(dict(expected), abs=20)


@pytest.mark.parametrize("text", [":spin:", "app.py:<module>:13", "_find_and_load", "<GC>"])
def test_root_cuts_each_stack_at_its_first_matching_frame(sampled_stacks, text):
    expected = Counter()
    for frames, time_us in sampled_stacks.items():
        if cuts := [index for index, frame in enumerate(frames) if text in frame]:
            expected[frames[cuts[0] :]] += time_us

    assert_equal_but_for_rounding(exported(SAMPLED, "--root", text), expected)


@pytest.mark.parametrize("patterns", [["importlib"], [r":spin:6$", "<idle>|<GC>"], ["größe"]])
def test_exclude_drops_each_stack_with_a_matching_frame(sampled_stacks, patterns):
    expected = {
        frames: time_us
        for frames, time_us in sampled_stacks.items()
        if not any(re.search(pattern, frame) for pattern in patterns for frame in frames)
    }

    assert len(expected) < len(sampled_stacks)
    assert_equal_but_for_rounding(
        exported(SAMPLED, *(f"--exclude={pattern}" for pattern in patterns)), expected
    )


def test_a_function_is_found_by_the_first_line_that_tables_show():
    assert exported(SAMPLED, "--root", "app.py:Shop.churn:8") == exported(
        SAMPLED, "--root", "app.py:Shop.churn:9"
    )


def test_exclude_sees_the_frames_that_root_cuts_off(shop):
    stacks = exported(shop, "--root", ":query:", "--exclude", "<GC>")

    assert stacks == {("app.py:query:1", "<I/O wait>"): 2000}


@pytest.mark.parametrize(
    "filters", [["--root", ":step:"], ["--exclude", ":pause:", "--root", ":step:"]]
)
def test_calls_stay_apart_on_a_filtered_timeline(tmp_path, filters):
    trace = Trace()
    thread = trace.thread()
    with thread.call("main"):
        for _ in range(3):
            thread.run("step", 10 * US)
            thread.run("pause", 90 * US)
    path = trace.save(tmp_path / "a.pvp").paths[0]
    events = json.loads(pitviper("export", path, "-f", "chrome", *filters).stdout)["traceEvents"]

    assert [event["ts"] for event in events if event["ph"] in "BE"] == [0, 10, 100, 110, 200, 210]


def test_a_cut_keeps_the_labels_above_it_and_invents_no_trigger(tmp_path):
    trace = Trace()
    thread = trace.thread()
    with thread.call(named("<untraced>")), thread.call("main"):
        thread.run("job", 5 * US)
    with thread.call("main"), thread.collection():
        thread.spend(100 * US)
        thread.run("job", 7 * US)
    path = trace.save(tmp_path / "a.pvp").paths[0]

    assert exported(path, "--root", ":job:") == {
        ("<untraced>", "app.py:job:1"): 5,
        ("<GC>", "app.py:job:1"): 7,
    }
    assert "triggered by" in pitviper("report", path).stdout
    assert "triggered by" not in pitviper("report", path, "--root", ":job:").stdout


@pytest.mark.parametrize("option", ["--root", "--exclude"])
@pytest.mark.parametrize("gap", ["<truncated>", "<unknown>", "<tree full>"])
def test_a_filter_says_how_much_it_could_not_judge(shop, tmp_path, option, gap):
    trace = Trace()
    thread = trace.thread()
    thread.run("handle", 200 * US)
    with thread.call(named(gap)):
        thread.run("leaf", 300 * US)
    path = trace.save(tmp_path / "a.pvp").paths[0]

    warning = pitviper("report", path, option, "handle").stderr
    assert "300 us of stacks lack frames" in warning and f"{option} could not tell" in warning
    assert not pitviper("report", shop, option, "handle").stderr


def test_a_filtered_report_has_no_figure_of_the_stacks_that_are_gone():
    filtered = view(SAMPLED, "--root", "Shop.churn")
    text = pitviper("report", SAMPLED, "--root", "Shop.churn").stdout

    assert [thread["name"] for thread in filtered["threads"]] == ["MainThread"]
    assert filtered["total"] == Capture(SAMPLED).function("churn")["total"]
    assert " pauses, longest" in Capture(SAMPLED).text()
    assert " pauses, longest" not in text


@pytest.mark.parametrize(("option", "status"), [("--root", 1), ("--exclude", 0)])
def test_a_filter_that_matches_nothing_names_near_misses(shop, option, status):
    message = pitviper("report", shop, option, "hamdle", status=status).stderr

    assert f"{option} 'hamdle' matches no frame" in message
    assert "shop/app.py:handle:1" in message


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--exclude", "."], 1, "drops every stack"),
        (["--exclude", "a("], 2, "missing closing parenthesis"),
        (["--exclude", ""], 2, "a regular expression"),
        (["--root", "<idle>"], 1, "Use --state idle"),
        (["--lines"], 1, "a trace has functions and no lines"),
        (["--show-all"], 2, "--show-all is for --tree"),
        (["--rules", "/nowhere/rules"], 1, "can't read /nowhere/rules"),
        (["--rules", "/dev/zero"], 1, "over 1 MiB"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(shop, arguments, status, message):
    result = pitviper("report", shop, *arguments, status=status)

    assert message in result.stderr
    assert not result.stdout


def test_a_pattern_that_runs_away_is_an_error_and_not_a_miss(tmp_path):
    trace = Trace()
    trace.thread().run("a" * 200 + "!b", US)
    path = trace.save(tmp_path / "a.pvp").paths[0]

    assert "(a|aa)+b" in pitviper("report", path, "--exclude", "(a|aa)+b", status=1).stderr


def test_lines_have_the_times_of_the_stacks(sampled_stacks):
    self_us, total_us = Counter(), Counter()
    for frames, time_us in sampled_stacks.items():
        lines = [frame for frame in frames if frame not in {"<GC>", *WAIT_FRAMES.values()}]
        is_gc = "<GC>" in frames and frames[-1] not in WAIT_FRAMES.values()
        self_us[lines[-1]] += 0 if is_gc or frames[-1] == "<idle>" else time_us
        total_us.update(dict.fromkeys(lines, time_us))
    rows = {
        f"app.py:{row['name']}:{row['line']}": row
        for row in view(SAMPLED, "--lines")["functions"]
        if row["short_file"] == "app.py"
    }

    for key, truth in (("self", self_us), ("total", total_us)):
        assert_equal_but_for_rounding(
            {line: row[key] / US for line, row in rows.items()},
            {line: truth[line] for line in total_us if line.startswith("app.py:")},
        )


def test_lines_change_no_bucket(tmp_path):
    (tmp_path / "rules").write_text("churn = churn:8$")
    buckets = buckets_us(SAMPLED, "--rules", tmp_path / "rules")

    assert buckets["churn"]
    assert buckets_us(SAMPLED, "--rules", tmp_path / "rules", "--lines") == buckets


def test_buckets_are_packages_without_rules(shop):
    assert list(buckets_us(shop, "--buckets").items()) == [
        ("gc", 700),
        ("idle", 3000),
        ("jinja2", 3400),
        ("application", 2900),
        ("other", 0),
    ]


@pytest.mark.parametrize("clock", ["wall", "cpu"])
def test_buckets_of_a_recording_add_up_to_its_total(clock):
    report = view(SAMPLED, "--buckets", "--clock", clock)

    assert sum(report["buckets"].values()) == report["total"]
    assert {"application", "importlib", "asyncio"} < report["buckets"].keys()


@pytest.mark.parametrize(
    ("rules", "expected_us"),
    [
        (RULES, RULES_US),
        ("a = :handle:\nb = handle|root", {"a": 3140, "b": 3000, "other": 160}),
        ("b = handle|root\na = :handle:", {"a": 0, "b": 6140, "other": 160}),
        ("all = .\nwaits = <I/O wait>", {"all": 6300, "waits": 0, "other": 0}),
        ("waits = <I/O wait>\nall = .", {"all": 4300, "waits": 2000, "other": 0}),
    ],
)
def test_the_frame_nearest_the_leaf_and_then_the_earlier_rule_decide(
    shop, tmp_path, rules, expected_us
):
    (tmp_path / "rules").write_text(rules, encoding="utf-8")

    assert buckets_us(shop, "--rules", tmp_path / "rules") == {
        "gc": 700,
        "idle": 3000,
        **expected_us,
    }


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + RULES.replace("\n", "\r\n").encode(),
        RULES.replace("\n", "\r").encode(),
        RULES.encode("utf-16"),
        RULES.replace(" = ", "\t=\u00a0").replace("\n", " \n  ").encode(),
    ],
    ids=["bom-crlf", "cr", "utf-16", "blanks"],
)
def test_an_ordinary_rules_file_reads_like_a_clean_one(shop, tmp_path, data):
    (tmp_path / "rules").write_bytes(data)

    assert buckets_us(shop, "--rules", tmp_path / "rules") == RULES_US


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("a = query\r\n\r\nquery", 1, "line 3: 'query' has no ="),
        ("a = (", 1, "line 1: '(' is not a regular expression"),
        ("= query", 1, "no name before"),
        ("a = # later", 1, "no pattern after"),
        ("gc = query", 1, "gc is a bucket already"),
        ("# nothing\n", 1, "has no rules"),
        ("a = b\0c", 1, "not text"),
        ("a = b\n" * 1001, 1, "over 1000 rules"),
        ("a = query\nb = quarry", 0, "line 2: the rule for b gets no time"),
    ],
    ids=range(9),
)
def test_a_wrong_rule_is_named(shop, tmp_path, text, status, message):
    (tmp_path / "rules").write_bytes(text.encode())

    assert message in pitviper("report", shop, "--rules", tmp_path / "rules", status=status).stderr


def test_the_tree_gives_plumbing_and_small_nodes_to_their_parents(shop):
    assert outline(shop) == [
        (0, "main", 9990),
        (1, "handle", 6840),
        (2, "render", 6140),
        (3, "root", 3000),
        (3, "<GC>", 700),
        (4, "query", 700),
        (3, "<region rows>", 400),
        (3, "query", 2000),
        (4, "<I/O wait>", 2000),
        (1, "connect", 150),
        (1, "wait", 3000),
        (2, "<idle>", 3000),
    ]


def test_show_all_folds_nothing(shop):
    rows = outline(shop, "--show-all")

    assert rows[0] == (0, "_run_code", 10000)
    assert {(3, "tiny", 40), (4, "handle", 40)} < set(rows)


def test_the_tree_leaves_the_tables_as_they_are(shop):
    assert view(shop, "--tree")["functions"] == view(shop)["functions"]


def test_export_folds_as_the_tree_does(shop):
    stacks = exported(shop, "--fold")

    assert stacks["app.py:main:1", "app.py:handle:1"] == 700
    assert stacks[("<folded>",)] == 10
    assert stacks.total() == 10000


def test_folding_keeps_the_smallest_loss(tmp_path):
    trace = Trace()
    thread = trace.thread()
    with thread.call(Function("main", "/src/lib/python3-shop/app.py")):
        thread.spend(1000 * US)
        thread.run(named("<tree full>"), US)
    path = trace.save(tmp_path / "a.pvp").paths[0]

    assert exported(path, "--fold")["app.py:main:1", "<tree full>"] == 1
    assert buckets_us(path, "--buckets")["application"] == 1001


@pytest.mark.parametrize("format_name", ["pstats", "callgrind", "pprof"])
def test_call_counts_are_never_folded(shop, format_name):
    result = pitviper("export", shop, "-f", format_name, "--fold", status=1)

    assert "would leave out" in result.stderr


def test_folding_a_recording_keeps_the_time_of_every_state(sampled_stacks):
    def by_state(stacks):
        times = Counter()
        for frames, time_us in stacks.items():
            times[frozenset(frames) & {"<GC>", *WAIT_FRAMES.values()}] += time_us
        return times

    folded = exported(SAMPLED, "--fold")
    # spin has a local named __tracebackhide__.
    hidden = re.compile("importlib|_bootstrap|:spin:")

    assert Capture(SAMPLED).function("spin")["hides_traceback"]
    assert not [frame for frames in folded for frame in frames if hidden.search(frame)]
    assert_equal_but_for_rounding(by_state(folded), by_state(sampled_stacks))


def test_names_stay_text_in_the_tree_and_in_buckets(tmp_path):
    path = hostile_trace().save(tmp_path / "a.pvp").paths[0]
    (tmp_path / "rules").write_bytes(b"\x1b[2J\xff = main")
    text = pitviper("report", path, "--tree", "--show-all", "--rules", tmp_path / "rules").stdout

    assert r"\x1b[2J\xff" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
