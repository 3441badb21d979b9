"""A trace's counts and edges, against cProfile, yappi and what a workload is known to do."""

import pstats

import pytest

from harness.capture import run_pitviper, seconds
from harness.environment import CONDA_314, DEBIAN, DEBIAN_315, EVERY, WORKLOADS, on
from harness.processes import workload
from harness.timing import IS_ALONE, about
from harness.tracing import (
    EVERY_FEED,
    FEED_KINDS,
    HOOK_FEEDS,
    USDT_FEEDS,
    Feed,
    assert_exact,
    by,
    calls,
    counts_like_cprofile,
    label,
    link_jinja,
    trace_command,
    trace_one_round,
    trace_workload,
    traceable,
)

pytestmark = pytest.mark.usefixtures("bpf")

PROBES_315 = Feed(DEBIAN_315, "usdt")
# What runs around work() in a traced round, and not under cProfile.
SCAFFOLDING = ("/counted.py:", "/protocol.py:", "/json/", "codecs", "_lsprof", "_io.TextIOWrapper")


def without_scaffolding(counts):
    return {key: n for key, n in counts.items() if not any(part in key for part in SCAFFOLDING)}


def differences(counts, truth):
    return "\n".join(
        f"{key}: {counts.get(key)}, not {truth.get(key)}"
        for key in sorted({*counts, *truth})
        if counts.get(key) != truth.get(key)
    )


def traced_and_true_counts(folder, feed, module, *options, paths=()):
    # 3.15 closes most generators without running them, unless a tool such as cProfile watches.
    together = ["--together"] if feed == PROBES_315 else []
    with traceable(feed.python, "counted", module, *options, *together, paths=paths) as target:
        capture, _ = trace_one_round(folder, target, feed, *options)
        truth = without_scaffolding(target.go())
    assert_exact(capture.report)
    counts = without_scaffolding(counts_like_cprofile(capture.report))
    if together:
        counts = {key: n for key, n in counts.items() if key in truth or not is_cprofiles(key)}
    return capture, counts, truth


def is_cprofiles(key):
    return "/profiling/" in key or "/collections/" in key


@by(EVERY_FEED)
@pytest.mark.untimed
@pytest.mark.every_python
def test_every_call_pattern_counts_as_in_cprofile(tmp_path, feed):
    capture, counts, truth = traced_and_true_counts(tmp_path, feed, "call_patterns")

    assert not differences(counts, truth)
    assert len(truth) > 120
    assert capture.report["tracing"]["feed"] == feed.via
    # cProfile can't tell these apart. Each of the three is resumed until it ends, or closed.
    assert (capture.function("two_steps")["calls"], capture.function("two_steps")["resumes"]) == (
        3,
        5,
    )
    assert capture.function("outer")["calls"] == 2
    assert capture.function("tree")["calls"] == 15


@by(EVERY_FEED)
@pytest.mark.untimed
def test_jinja_counts_as_in_cprofile(tmp_path, feed):
    link_jinja(tmp_path)
    _, counts, truth = traced_and_true_counts(tmp_path, feed, "jinja_pages", paths=[tmp_path])

    assert not differences(counts, truth)
    assert len(truth) > 1500


@pytest.mark.untimed
def test_315s_unbalanced_probes_are_repaired_in_specialised_code(tmp_path):
    """With no other tool at work, so that constructors take the path with an extra return."""
    with traceable(DEBIAN_315, "counted", "call_patterns") as target:
        capture, _ = trace_one_round(tmp_path, target, PROBES_315)
        truth = without_scaffolding(target.go())
    counts = without_scaffolding(counts_like_cprofile(capture.report))
    differing = {key for key in {*counts, *truth} if counts.get(key) != truth.get(key)}

    assert_exact(capture.report)
    assert {key.split()[-2].split(":")[-1] for key in differing} <= {
        "two_steps",
        "filters",
        "catches",
    }
    assert (capture.function("two_steps")["calls"], capture.function("two_steps")["resumes"]) == (
        3,
        4,
    )


@by(HOOK_FEEDS)
@pytest.mark.untimed
def test_builtins_have_cprofiles_names_and_counts(tmp_path, feed):
    _, counts, truth = traced_and_true_counts(tmp_path, feed, "call_patterns", "--builtins")

    def in_work(all_counts):
        return {key: n for key, n in all_counts.items() if key in truth or "call_patterns" in key}

    # The scaffolding uses these two as well, so only their edges can be compared.
    shared = ("<built-in method builtins.isinstance> ", "<method 'join' of 'str' objects> ")
    assert {k: n for k, n in in_work(counts).items() if "->" in k or not k.startswith(shared)} == {
        k: n for k, n in truth.items() if "->" in k or not k.startswith(shared)
    }
    assert truth["<built-in method builtins.sorted> calls"] == 2
    assert truth["<method 'throw' of 'generator' objects> calls"] == 7


@on(EVERY)
@pytest.mark.untimed
def test_a_launched_command_is_traced_from_its_first_line(tmp_path, python):
    script = tmp_path / "script.py"
    script.write_text("def fib(n):\n    return n < 2 or fib(n - 1) + fib(n - 2)\nfib(10)\n")
    capture, result = trace_command(tmp_path, [python.path, script])
    (module,) = (f for f in capture.report["functions"] if label(f) == f"{script}:1:<module>")

    assert "by the hook, which adds" in result.stderr
    assert_exact(capture.report)
    assert module["calls"] == 1
    assert " 177/1 " in capture.text("--top", "0")
    assert not [
        f for f in capture.report["functions"] if f["name"] in ("enter", "calibration_loop")
    ]


@by(USDT_FEEDS)
def test_a_launched_command_can_be_traced_by_its_probes(tmp_path, feed):
    command = [feed.python.path, WORKLOADS / "tiny_calls.py", 1000]
    capture, _ = trace_command(tmp_path, command, "--via", "usdt", input="go\n")

    assert calls(capture.report, "tiny") == 1000


def thread_counts(capture):
    threads = []
    for thread in capture.report["threads"]:
        rows = capture.view("--thread", thread["tid"])["functions"]
        own = (row for row in rows if row["file"].endswith("counted_threads.py") and row["calls"])
        threads.append({row["name"]: [row["calls"], row["primitive_calls"]] for row in own})
    return threads


def workers(threads):
    return sorted(sorted(t.items()) for t in threads if "job" in t and "raw_job" not in t)


@pytest.fixture(scope="module")
def yappis_counts():
    with workload(CONDA_314, "counted_threads", "--yappi") as target:
        return target.go()["threads"]


@by(EVERY_FEED)
@pytest.mark.untimed
def test_each_threads_counts_equal_yappis(tmp_path, feed, yappis_counts):
    capture, _ = trace_workload(tmp_path, feed, "counted_threads")
    threads = thread_counts(capture)
    (raw,) = (thread for thread in threads if "raw_job" in thread)

    assert_exact(capture.report)
    assert workers(threads) == workers(yappis_counts)
    assert len(workers(yappis_counts)) == 5
    assert raw["leaf"] == [21000, 21000]


@by(FEED_KINDS)
@pytest.mark.untimed
def test_attaching_in_mid_call_starts_from_the_real_stack(tmp_path, feed):
    capture, _ = trace_workload(tmp_path, feed, "mid_call")
    edges = {
        (e["caller"]["name"], e["callee"]["name"]): e["calls"] for e in capture.report["edges"]
    }

    assert edges["inner", "fresh"] == edges["fresh", "leaf"] == 100
    assert edges["outer", "leaf"] == 1
    assert edges["<module>", "outer"] == edges["outer", "inner"] == 0
    # It never returns.
    assert edges["outer", "parked"] == 1
    assert capture.thread("MainThread")["last_function"]["name"] == "await_go"


@by([Feed(DEBIAN, "hook"), Feed(DEBIAN, "usdt"), Feed(CONDA_314, "hook")])
def test_greenlet_switches_leave_the_stack_right(tmp_path, feed):
    capture, truth = trace_workload(tmp_path, feed, "greenlet_calls")
    edges = {
        (e["caller"]["name"], e["callee"]["name"]): e["calls"] for e in capture.report["edges"]
    }

    assert edges["heavy", "hand_over"] == 50
    # With returns alone, a call that is open in a suspended greenlet can't be seen.
    assert edges["light", "hand_over"] == (100 if feed.is_timed else 99)
    assert edges["hand_over", "leaf"] == 150
    assert edges["work", "leaf"] == 1
    assert not [s for s in capture.stacks() if s.has("heavy") and (s.has("light") or s.has("work"))]
    if feed.is_timed:
        assert capture.function("heavy")["cpu_self"] / 1e9 == about(truth["heavy"], rel=0.15)


def assert_time_is_whole(capture, truth, feed):
    if feed.is_timed and IS_ALONE:
        stacks = capture.stacks()
        under_work = seconds(s for s in stacks if s.has("work") or s.has("<tree full>"))
        set_apart = seconds(
            s for s in stacks if s.frames[0] in ("<tracing overhead>", "<stolen CPU>")
        )
        assert under_work <= truth["elapsed"] + 0.01 <= under_work + set_apart + 0.011


@by(FEED_KINDS)
def test_too_deep_a_stack_is_folded_and_counted(tmp_path, feed):
    capture, truth = trace_workload(tmp_path, feed, "overflowing", "deep")
    folded = capture.function("<truncated>")["calls"]

    assert calls(capture.report, "descend") == 1024 - len(["<module>", "run_round", "work"])
    assert calls(capture.report, "descend") + folded == 3000 + len(["spin"])
    assert capture.report["lost"]["calls_too_deep"] == folded
    assert calls(capture.report, "afterwards") == 2
    assert not [s for s in capture.stacks() if s.has("afterwards") and s.has("descend")]
    assert_time_is_whole(capture, truth, feed)


@by(FEED_KINDS)
def test_a_full_tree_is_folded_and_counted(tmp_path, feed):
    capture, truth = trace_workload(
        tmp_path, feed, "overflowing", "wide", options=["--max-stacks", 200]
    )
    under_work = [s for s in capture.stacks() if s.has("<tree full>")]
    folded = capture.function("<tree full>")["calls"]
    named = calls(capture.report, "left") + calls(capture.report, "right")

    # The answer takes a few calls more.
    assert 0 < named < 200
    assert 2**11 - 1 <= named + folded < 2**11 + 10
    assert capture.report["lost"]["tree_full"] == folded
    assert "calls" in capture.report["estimated"]
    assert calls(capture.report, "afterwards") == 2
    assert under_work or not feed.is_timed
    assert "raise --max-stacks" in capture.text()
    assert_time_is_whole(capture, truth, feed)


@pytest.mark.untimed
def test_a_real_traces_pstats_has_cprofiles_counts(tmp_path):
    capture, _, truth = traced_and_true_counts(tmp_path, Feed(CONDA_314, "hook"), "call_patterns")
    run_pitviper("export", *capture.paths, "-f", "pstats", "-o", tmp_path / "a.prof")
    counts = {}

    def spell(key):
        return label(dict(zip(("file", "line", "name"), key, strict=True)))

    for callee, (primitive, total, _, _, callers) in pstats.Stats(
        str(tmp_path / "a.prof")
    ).stats.items():
        counts |= {f"{spell(callee)} calls": total, f"{spell(callee)} primitive": primitive}
        for caller, (edge_total, edge_primitive, _, _) in callers.items():
            edge = f"{spell(caller)} -> {spell(callee)}"
            counts |= {f"{edge} calls": edge_total, f"{edge} primitive": edge_primitive}

    assert not differences({key: n for key, n in without_scaffolding(counts).items() if n}, truth)
