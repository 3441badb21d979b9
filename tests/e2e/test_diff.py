"""Comparing captures, which needs neither root nor BPF."""

import json
import random
import re

import pytest

from harness.capture import run_sanitized
from harness.environment import FIXTURES
from harness.trace_builder import Function, Trace, named
from harness.trace_examples import hostile_trace
from harness.viewer import unpack_page

SAMPLED = FIXTURES / "sampled-v1.pvp"
MS = 1_000_000
SAMPLE_MS = 10


def diff(*arguments, status=0):
    return run_sanitized("diff", *arguments, status=status)


def changes(*arguments):
    return json.loads(diff(*arguments, "--json").stdout)


def points(report, figure):
    return {row["name"]: round(row[figure]["points"], 6) for row in report["functions"]}


def traced(path, idle_ms, line=1, **work_ms):
    trace = Trace()
    thread = trace.thread()
    with thread.call(Function("main", line=line)):
        thread.run("select", idle_ms * MS, "IDLE")
        with thread.call("handle"):
            for name, time_ms in work_ms.items():
                thread.run(Function(name, line=line), time_ms * MS)
    return trace.save(path).paths[0]


def sampled(path, **sample_cnts):
    trace = Trace()
    thread = trace.thread()
    for name, sample_cnt in sample_cnts.items():
        with thread.call(name, calls=0):
            thread.spend(sample_cnt * SAMPLE_MS * MS)
            thread.sample("CPU").update(waits=sample_cnt)
    return trace.save(path, timeline=False, kind="SAMPLED").paths[0]


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """One second, and then two of a release in which the functions have moved."""
    folder = tmp_path_factory.mktemp("releases")
    return (
        traced(folder / "old.pvp", 500, render=300, query=150, gone=50),
        traced(folder / "new.pvp", 800, line=9, render=840, query=300, new=60),
    )


def test_changes_are_for_each_second_and_survive_moved_lines(releases):
    report = changes(*releases)
    selves = {"render": 12, "gone": -5, "new": 3, "query": 0, "main": 0, "handle": 0, "select": 0}

    assert points(report, "self") == selves
    assert points(report, "total") == {**selves, "handle": 10, "select": -10}
    assert [row["name"] for row in report["functions"][:3]] == ["render", "gone", "new"]
    assert report["states"]["idle"] == pytest.approx(
        {"before": 500 * MS, "after": 800 * MS, "points": -10, "margin": 0, "is_noise": False}
    )


def test_a_point_is_of_the_views_total_before(releases):
    report = changes(*releases, "--clock", "cpu")

    assert points(report, "self")["render"] == 24
    assert report["total"]["points"] == pytest.approx(20)


def test_the_text_has_times_for_each_second(releases):
    rows = [re.split("  +", line.strip()) for line in diff(*releases).stdout.splitlines()]

    assert ["300 ms", "420 ms", "+12.0", "-", "shop/app.py:render"] in rows
    assert not [row for row in rows if row[-1] == "shop/app.py:query"]


@pytest.mark.parametrize(("limit", "status"), [("5", 3), ("11.9", 3), ("12.1", 0)])
def test_growth_past_the_limit_exits_with_3(releases, limit, status):
    result = diff(*releases, "--fail-above", limit, status=status)

    assert ("shop/app.py:render (self time) grew by 12.0" in result.stderr) == bool(status)
    assert "Change by state" in result.stdout


def test_more_idle_time_is_no_failure_unless_it_is_asked_about(releases):
    old, new = releases

    assert not diff(new, old, "--fail-above", 6).stderr
    assert "grew by 10.0" in diff(new, old, "--fail-above", 6, "--state", "idle", status=3).stderr


@pytest.mark.parametrize("clock", ["wall", "busy"])
def test_a_loaded_machine_is_no_failure_and_a_failure_names_its_function(tmp_path, clock):
    def job(name, queued_ms, sleep_ms):
        trace = Trace()
        thread = trace.thread()
        with thread.call("<module>"), thread.call("fetch"):
            thread.spend(sleep_ms * MS, "SLEEP")
            thread.spend(queued_ms * MS, "RUNQUEUE")
        return trace.save(tmp_path / name).paths[0]

    old, queued, slow = job("a.pvp", 10, 500), job("b.pvp", 400, 500), job("c.pvp", 10, 900)
    gate = ("--per", "run", "--clock", clock, "--fail-above", 5)

    diff(old, queued, *gate)
    diff(old, queued, *gate, "--state", "runqueue", status=3)
    assert "fetch (self time) grew" in diff(old, slow, *gate, status=3).stderr


def test_growth_that_is_spread_over_callees_fails_on_the_cpu_clock(tmp_path):
    new = traced(tmp_path / "new.pvp", 0, a=100, b=100, c=100)
    trace = Trace()
    thread = trace.thread()
    thread.run("other", 100 * MS)
    with thread.call("handle"):
        for name in "abc":
            thread.run(name, 300 * MS)
    old = trace.save(tmp_path / "old.pvp").paths[0]

    assert points(changes(old, new), "self")["a"] < 5
    assert "(total time)" in diff(old, new, "--clock", "cpu", "--fail-above", 5, status=3).stderr


@pytest.mark.parametrize(("scale", "status"), [(1, 0), (100, 3)])
def test_the_same_change_is_noise_in_few_samples_and_real_in_many(tmp_path, scale, status):
    old = sampled(tmp_path / "old.pvp", hot=30 * scale, rest=70 * scale)
    new = sampled(tmp_path / "new.pvp", hot=40 * scale, rest=60 * scale)
    hot = next(row["self"] for row in changes(old, new)["functions"] if row["name"] == "hot")
    result = diff(old, new, "--fail-above", 5, status=status)

    assert hot["margin"] == pytest.approx(3 * (70 / scale) ** 0.5)
    assert hot["is_noise"] == ("(noise)" in result.stdout) == (not status)
    assert ("record for longer" in result.stderr) == (not status)


def test_two_draws_from_one_program_differ_only_by_noise(tmp_path):
    names = [f"f{n}" for n in range(60)]
    paths = []
    for seed, sample_cnt in enumerate((3000, 9000)):
        draws = random.Random(seed).choices(names, range(5, 65), k=sample_cnt)
        paths.append(sampled(tmp_path / f"{seed}.pvp", **{n: draws.count(n) for n in names}))
    selves = [row["self"] for row in changes(*paths)["functions"]]

    assert all(change["is_noise"] for change in selves)
    assert max(abs(change["points"]) / change["margin"] for change in selves) > 0.5


def test_measured_states_have_no_margin_until_a_filter_cuts_them():
    whole, cut = changes(SAMPLED, SAMPLED), changes(SAMPLED, SAMPLED, "--root", ":spin:")

    assert set(points(whole, "total").values()) == {0}
    assert whole["states"]["cpu"]["margin"] == whole["total"]["margin"] == 0
    assert cut["total"]["margin"] > cut["states"]["cpu"]["margin"] > 0
    assert changes(SAMPLED, SAMPLED, "--exclude", "<sleep>")["states"]["cpu"]["margin"] == 0


@pytest.mark.parametrize("label", ["<inferred>", "<unknown>"])
def test_time_that_no_sample_fell_into_has_a_margin(tmp_path, label):
    trace = Trace()
    for tid in range(10, 110):
        thread = trace.thread(tid=tid)
        with thread.call(named(label), calls=0):
            thread.run("job", MS // 2, calls=0)
    trace.thread().run("rest", 950 * MS, calls=0)
    trace.threads[-1].run("select", 50 * MS, "IDLE", calls=0)
    old = sampled(tmp_path / "old.pvp", rest=100)
    new = trace.save(tmp_path / "new.pvp", timeline=False, kind="SAMPLED").paths[0]
    job = next(row["self"] for row in changes(old, new)["functions"] if row["name"] == "job")

    # 50 ms are five sampling periods.
    assert (job["points"], job["margin"]) == pytest.approx((5, 3 * 5**0.5))


def test_the_profilers_own_frames_are_no_failure(tmp_path):
    trace = Trace()
    thread = trace.thread()
    thread.run(named("<tracing overhead>"), 50 * MS)
    with thread.call("main"), thread.call("handle"):
        thread.run("a", 50 * MS)
    new = trace.save(tmp_path / "new.pvp", estimated=["calls"], lost=["tree_full"]).paths[0]
    result = diff(traced(tmp_path / "old.pvp", 0, a=100), new, "--clock", "cpu", "--fail-above", 5)

    assert re.search(r"\+50.0 +- +<tracing overhead>", result.stdout)
    for text in (result.stdout, unpack_page(diff(new, new, "-o", "-").stdout)):
        assert "100 ms; estimated: calls; lost: 1 tree_full" in text


def test_a_state_that_neither_has_passes(releases):
    assert not diff(*releases, "--state", "gc", "--fail-above", 5).stderr


def test_other_feeds_and_empty_views_are_refused(releases, tmp_path):
    trace = Trace(feed="usdt")
    trace.thread().run("select", MS, "IDLE")
    idle = trace.save(tmp_path / "a.pvp").paths[0]

    assert "different feeds (hook and usdt)" in diff(releases[0], idle, status=1).stderr
    assert "nothing to compare" in diff(idle, idle, "--clock", "cpu", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["{old}"], 2, "name two captures"),
        (["-", "-"], 2, "only one capture"),
        (["{old}", "{new}", "--fail-above", "nan"], 2, "percentage points"),
        (["{old}", "{new}", "-o", "{new}"], 2, "would replace the input"),
        (["{old}", "{new}", "-o", "-", "--json"], 2, "both need standard output"),
        (["{old}", str(SAMPLED)], 1, "old.pvp, which is traced"),
        (["{old}", "{new}", "--root", ":gone:"], 1, "new.pvp: --root ':gone:' matches no frame"),
    ],
)
def test_what_cannot_be_compared_is_refused(releases, arguments, status, message):
    words = [word.format(old=releases[0], new=releases[1]) for word in arguments]

    assert message in diff(*words, status=status).stderr


def test_names_stay_text(releases, tmp_path):
    hostile = hostile_trace().save(tmp_path / "<script>.pvp").paths[0]
    text = diff(releases[0], hostile, "--top", 0).stdout

    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
