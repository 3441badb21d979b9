"""What must hold of any profile, on random ones. A seed gives the same profile every time."""

import json
import random
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from harness.capture import WAIT_FRAMES, Capture, run_pitviper
from harness.host_examples import NOON, S
from harness.trace_builder import GC, UNKNOWN, Function, Line, Trace, named, region
from harness.weighted_examples import WeightedRecording, span

US = 1000
FUNCTIONS = [
    Function(name, f"/src/{package}/{file}", line)
    for line, name in enumerate(["load", "Shop.price", "<lambda>", "größe"], 1)
    for package, file in [("shop", "app.py"), ("lib", "app.py"), ("lib", "my util.py")]
]
# A state's stack must tell it in a collapsed file, so a collection never waits here.
# The builder writes format 2, which has no parked time.
STATES = ["CPU"] * 4 + ["GC"] * 2 + [state.upper() for state in WAIT_FRAMES if state != "parked"]
VIEWS = [(), ("--clock", "cpu"), ("--pid", "10"), ("--exclude", "price"), ("--root", "load")]

every_profile = pytest.mark.parametrize(
    ("kind", "seed"), [(kind, seed) for kind in ("SAMPLED", "TRACED") for seed in range(4)]
)


class RandomProfile:
    """Keeps its own sums. All have the same few threads and functions, so they overlap."""

    def __init__(self, path, kind, seed, unit_ns=1):
        self.choose, self.kind = random.Random(seed), kind
        self.states, self.selves, self.totals = Counter(), Counter(), Counter()
        self.calls = Counter()
        trace = Trace()
        trace.start_unix_ns = NOON + self.choose.randrange(100) * 1000 * S + seed * 100 * S
        for pid, tid in [(10, 10), (10, 11), (20, 20), (20, 21)][: self.choose.randint(1, 4)]:
            thread = trace.thread(f"thread {tid}", tid, pid, self.choose.randrange(100))
            self.add(thread, [FUNCTIONS[0]], "CPU", 1000 * unit_ns)
            for _ in range(self.choose.randrange(1, 60)):
                state = self.choose.choice(STATES)
                time_ns = self.choose.randint(1, 10 ** self.choose.randint(0, 5)) * unit_ns
                self.add(thread, self.make_stack(state), state, time_ns)
        self.capture = trace.save(path, kind=kind, lost=["unreadable"] * (seed % 2))

    def make_stack(self, state):
        others = [region("setup"), named("<built-in method len>", "BUILTIN")]
        pool = [*FUNCTIONS, UNKNOWN, *(others if self.kind == "TRACED" else [])]
        stack = self.choose.choices(pool, k=self.choose.randint(1, 8))
        if state == "GC":
            stack += [GC, *self.choose.choices(FUNCTIONS, k=self.choose.randrange(3))]
        return stack

    def add(self, thread, stack, state, time_ns):
        is_sampled = self.kind == "SAMPLED"
        calls = 0 if is_sampled or stack[-1] == GC else self.choose.randint(1, 9)
        frames = [
            Line(f, f.line + self.choose.randrange(3)) if is_sampled and f in FUNCTIONS else f
            for f in stack
        ]
        thread.add(frames, time_ns, state, calls=calls, waits=1)
        places = [(function.file, function.name) for function in stack]
        self.states[state.lower()] += time_ns
        self.selves[places[-1]] += 0 if state in ("GC", "IDLE") else time_ns
        self.calls[places[-1]] += calls
        self.totals.update(dict.fromkeys(set(places) - {(GC.file, GC.name)}, time_ns))


def by_function(report, figure):
    sums = Counter()
    for row in report["functions"]:
        sums[row["file"] or "", row["name"]] += row[figure]
    return +sums


def export(capture, path, format_name, *arguments):
    run_pitviper("export", *capture.paths, "-f", format_name, "-o", path, *arguments)
    return Capture(path)


def in_any_order(value):
    """Rows that tie are listed as they were met, which is no part of the figures."""
    if isinstance(value, dict):
        return {key: in_any_order(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted(map(in_any_order, value), key=lambda item: json.dumps(item, sort_keys=True))
    return value


@every_profile
def test_a_report_has_the_figures_that_went_in(tmp_path, kind, seed):
    profile = RandomProfile(tmp_path / "a.pvp", kind, seed)
    report = profile.capture.report

    assert +Counter(report["states"]) == profile.states
    assert by_function(report, "self") == +profile.selves
    assert by_function(report, "total") == profile.totals
    if kind == "TRACED":
        assert by_function(report, "calls") == +profile.calls


@every_profile
def test_selves_and_gc_and_idle_add_up_to_the_total_in_every_view(tmp_path, kind, seed):
    capture = RandomProfile(tmp_path / "a.pvp", kind, seed).capture
    lines = [("--lines",)] if kind == "SAMPLED" else []

    for view in [*VIEWS, *lines, ("--from", "1us")]:
        report = capture.view(*view)
        states, rows = report["states"], report["functions"]
        in_threads = sum(sum(thread["states"].values()) for thread in report["threads"])
        in_generations = sum(generation["time"] for generation in report["gc"]["generations"])

        assert sum(row["self"] for row in rows) + states["gc"] + states["idle"] == report["total"]
        assert sum(states.values()) == in_threads == report["total"], view
        assert in_generations == states["gc"], view
        assert all(row["self"] <= row["total"] <= report["total"] for row in rows), view


@every_profile
def test_buckets_add_up_to_the_total(tmp_path, kind, seed):
    profile = RandomProfile(tmp_path / "a.pvp", kind, seed)

    assert sum(profile.capture.view("--buckets")["buckets"].values()) == profile.states.total()


@every_profile
def test_collapsed_stacks_come_back_with_the_same_figures(tmp_path, kind, seed):
    profile = RandomProfile(tmp_path / "a.pvp", kind, seed, unit_ns=US)
    stacks = export(profile.capture, tmp_path / "a.txt", "collapsed", "--paths")
    report = stacks.view("--rate", 10**6)

    assert +Counter(report["states"]) == profile.states
    assert by_function(report, "self") == +profile.selves
    assert by_function(report, "total") == profile.totals


@every_profile
def test_exports_keep_the_total(tmp_path, kind, seed):
    profile = RandomProfile(tmp_path / "a.pvp", kind, seed)
    total_ns = profile.states.total()

    for folding in [(), ("--fold",)]:
        stacks = export(profile.capture, tmp_path / "a.txt", "collapsed", *folding)
        assert abs(stacks.view("--rate", 10**6)["total"] - total_ns) <= US / 2, folding
    assert export(profile.capture, tmp_path / "b.pvp", "capture").report == profile.capture.report


@every_profile
def test_merging_is_associative_and_commutative_and_adds_up(tmp_path, kind, seed):
    profiles = [RandomProfile(tmp_path / f"{i}.pvp", kind, 3 * seed + i) for i in range(3)]
    a, b, c = (profile.capture.paths[0] for profile in profiles)
    (ab,) = export(Capture(a, b), tmp_path / "ab.pvp", "capture").paths
    (bc,) = export(Capture(b, c), tmp_path / "bc.pvp", "capture").paths
    left, right, backwards = Capture(ab, c), Capture(a, bc), Capture(c, b, a)

    assert left.report == right.report
    assert in_any_order(left.report) == in_any_order(backwards.report)
    assert +Counter(left.report["states"]) == sum((p.states for p in profiles), Counter())
    assert by_function(left.report, "total") == sum((p.totals for p in profiles), Counter())
    timelines = [run_pitviper("export", *s.paths, "-f", "chrome").stdout for s in (left, right)]
    assert timelines[0] == timelines[1]


def thread_totals(report):
    return +Counter({row["tid"]: sum(row["states"].values()) for row in report["threads"]})


@pytest.mark.parametrize("seed", range(4))
def test_scaling_keeps_each_threads_measured_total(tmp_path, seed):
    recording = WeightedRecording(seed)
    capture = recording.save(tmp_path / "a.pvp")
    views = {(): range(400), ("--pid", 200): range(200, 300), ("--thread", 303): [303]}

    for view, tids in views.items():
        report = capture.view(*view)
        measured_ns = +Counter({tid: recording.measured_ns[tid] for tid in tids})

        assert thread_totals(report) == measured_ns, view
        assert report["total"] == measured_ns.total(), view


@pytest.mark.parametrize("seed", range(4))
def test_merged_windows_report_as_one_window_with_the_same_rows(tmp_path, seed):
    recording = WeightedRecording(seed)
    whole = recording.save(tmp_path / "whole.pvp")
    edges_ns = [0, *sorted(random.Random(seed).sample(range(S), 3)), recording.duration_ns]
    windows = Capture(
        *(recording.save(tmp_path / f"{e[0]}.pvp", *e).paths[0] for e in pairwise(edges_ns))
    )

    for view in [(), ("--pid", 100), ("--thread", 203), ("--root", "serve")]:
        merged, single = windows.view(*view), whole.view(*view)
        for key in ("total", "states", "threads", "functions", "gc", "cpu_samples"):
            assert in_any_order(merged[key]) == in_any_order(single[key]), (view, key)


@pytest.mark.parametrize("seed", range(4))
def test_no_function_appears_in_a_process_that_has_no_sample_of_it(tmp_path, seed):
    recording = WeightedRecording(seed)
    capture = recording.save(tmp_path / "a.pvp")
    stand_ins = {"<unknown>", "<GC>", *WAIT_FRAMES.values()}

    for view in [(), span(1, recording.duration_ns), ("--pid", 200)]:
        names = defaultdict(set)
        for stack in capture.stacks(*view):
            names[stack.tid // 100 * 100].update(stack.names)

        assert "only_in_200" in names[200]
        for pid, shown in names.items():
            assert shown - stand_ins <= recording.sampled_names[pid], (view, pid)


@pytest.mark.parametrize("seed", range(4))
def test_a_range_that_is_the_whole_changes_nothing(tmp_path, seed):
    """The recording's last nanosecond is empty, so the second range is cut and lacks nothing."""
    recording = WeightedRecording(seed)
    capture = recording.save(tmp_path / "a.pvp")

    for to_ns, is_cut in [(recording.duration_ns, False), (recording.duration_ns - 1, True)]:
        report = capture.view(*span(0, to_ns))

        assert report["range"]["cut"] == is_cut
        assert report["states"] == capture.report["states"]
        assert thread_totals(report) == thread_totals(capture.report)
        for figure in ("self", "total", "cpu_self", "cpu_total"):
            assert by_function(report, figure) == by_function(capture.report, figure)


@pytest.mark.parametrize("seed", range(4))
def test_adjoining_ranges_add_up_to_the_whole(tmp_path, seed):
    """Where an account has several states, only samples part them, so those add up together."""
    recording = WeightedRecording(seed)
    capture = recording.save(tmp_path / "a.pvp")
    edges_ns = [0, random.Random(seed).randrange(1, S), recording.duration_ns]
    parts = [capture.view(*span(*edges)) for edges in pairwise(edges_ns)]
    groups = [["cpu", "gc"], ["other", "idle", "io_wait"], ["sleep"], ["gil_wait"], ["lock_wait"]]

    assert sum(map(thread_totals, parts), Counter()) == thread_totals(capture.report)
    for states in groups:
        first, second, whole = (
            sum(report["states"][state] for state in states) for report in [*parts, capture.report]
        )
        assert first + second == whole > 0, states
