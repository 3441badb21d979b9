"""Imports from the real profilers, and imports in exports and in diff."""

import json
import pstats
import re
import subprocess
from collections import Counter

import pytest
from pytest import approx

from harness.capture import Capture, run_sanitized
from harness.environment import DEBIAN, DEPS, TIMEOUT_S, Python, require
from harness.go_pprof import pprof, total
from harness.import_examples import AUSTIN, EXAMPLES, SAMPLER, pipe, report, save
from harness.processes import workload

PEERS = DEPS / "peers" / "bin"
SAMPLER_PYTHON = Python("3.15")


def peer(name):
    require((PEERS / name).exists(), f"{name}; scripts/test fetches it with micromamba")
    return PEERS / name


def command_of(profiler, pid, path):
    if profiler == "py-spy":
        options = f"record -f raw -r 200 -d 1 --idle --threads -p {pid} -o"
        return [peer("py-spy"), *options.split(), path]
    if profiler == "austin":
        return [peer("austin"), *f"--gc -i 5ms -x 1 -p {pid} -o".split(), path]
    options = f"-m profiling.sampling attach --blocking -r 200 -d 1 --collapsed {pid} -o"
    return [SAMPLER_PYTHON.path, *options.split(), path]


@pytest.mark.usefixtures("bpf")  # for root, which may read another process
@pytest.mark.parametrize("profiler", ["sampler", "py-spy", "austin"])
def test_what_the_real_profiler_writes(tmp_path, profiler):
    path = tmp_path / "stacks"
    with workload(SAMPLER_PYTHON if profiler == "sampler" else DEBIAN, "three_states") as target:
        command = command_of(profiler, target.pid, path)
        subprocess.run(command, capture_output=True, timeout=TIMEOUT_S, check=False)
    sums = Counter()
    for stack, count in re.findall(r"^([^#\n].*) (\d+)$", path.read_text(), re.MULTILINE):
        is_idle = re.search(r"(Selector\.select:-?\d+|;select \(selectors.py:\d+\))$", stack)
        state = "gc" if re.search("<GC>|:GC:", stack) else "idle" if is_idle else "cpu"
        sums[state] += int(count) * (1000 if profiler == "austin" else 1)
    imported = Capture(path)

    assert set(sums) == {"cpu", "idle"} | (set() if profiler == "py-spy" else {"gc"})
    assert {state: time for state, time in imported.report["states"].items() if time} == sums
    assert imported.function("compute")["short_file"] == "three_states.py"
    assert [thread["tid"] for thread in imported.report["threads"]] == [target.pid]


@pytest.mark.parametrize(
    ("name", "options", "sample_type"),
    [
        ("sampler", [], "samples/count"),
        ("sampler", ["--clock", "cpu"], "samples/count"),
        ("py-spy", ["--rate", 100], "time/nanoseconds"),
        ("austin", [], "wall/nanoseconds"),
        ("austin-cpu", [], "cpu/nanoseconds"),
    ],
)
def test_totals_agree_in_every_format(tmp_path, name, options, sample_type):
    def export(format_name):
        pipe(EXAMPLES[name], "export", "-f", format_name, "-o", tmp_path / format_name, *options)
        return tmp_path / format_name

    expected = report(EXAMPLES[name], *options)["total"]
    has_counts = sample_type.endswith("count")
    collapsed = sum(int(line.split()[-1]) for line in export("collapsed").read_text().splitlines())
    profiles = json.loads(export("speedscope").read_text())["profiles"]
    annotate = ["callgrind_annotate", "--auto=no", export("callgrind")]
    annotated = subprocess.check_output(annotate, text=True, timeout=TIMEOUT_S)

    assert collapsed * (1 if has_counts else 1000) == expected
    assert total(export("pprof")) == expected
    assert f"Samples:\n{sample_type}[dflt]\n" in pprof("-raw", tmp_path / "pprof")
    assert sum(sum(profile["weights"]) for profile in profiles) == expected
    assert {profile["unit"] for profile in profiles} == {"none" if has_counts else "nanoseconds"}
    assert re.search(rf"^ *{expected:,} .*PROGRAM TOTALS", annotated, re.MULTILINE)
    assert re.search(
        f"Events shown: +{'samples' if has_counts else 'ns'}$", annotated, re.MULTILINE
    )
    if not has_counts:
        assert pstats.Stats(str(export("pstats"))).total_tt == approx(expected / 1e9)


def test_pstats_needs_a_rate():
    assert "--rate" in pipe(SAMPLER, "export", "-f", "pstats", status=1)


def diff(folder, before, after, *options, status=0):
    paths = save(folder, before, "before"), save(folder, after, "after")
    return run_sanitized("diff", *paths, *options, status=status).stdout


def change_of(name, text):
    (row,) = (row for row in json.loads(text)["functions"] if row["name"] == name)
    return row["self"]


def test_without_durations_diff_compares_shares(tmp_path):
    before, after = "a.py:f:1 2500\na.py:g:2 7500\n", "a.py:f:3 1600\na.py:g:4 2400\n"
    text = diff(tmp_path, before, after, "--json")
    grown = change_of("f", text)

    assert (json.loads(text)["unit"], json.loads(text)["divided_by"]) == ("samples", "total")
    assert (grown["before"], grown["after"], grown["points"]) == (2500, 1600, approx(15))
    assert grown["margin"] == approx(300 * (4100 * 9900 / 14000**2 * (1 / 10000 + 1 / 4000)) ** 0.5)
    assert json.loads(text)["total"]["margin"] == 0
    assert re.search(r"25.0% +40.0% +\+15.0 .*a.py:f\n", diff(tmp_path, before, after))
    diff(tmp_path, before, after, "--fail-above", 5, status=3)


def test_a_few_samples_are_noise(tmp_path):
    text = diff(tmp_path, "g 2\n", "f 2\n", "--json", "--fail-above", 5)

    assert change_of("f", text)["is_noise"]


def test_diff_says_what_it_cant_know(tmp_path):
    def messages(before, after, *options, status=0):
        paths = save(tmp_path, before, "before"), save(tmp_path, after, "after")
        result = run_sanitized("diff", *paths, *options, status=status)
        return result.stdout + result.stderr

    times = messages("f 9000\n", "g 9000\n", "--rate", 10**6, "--fail-above", 5, status=3)
    assert "no sample counts, so no margins" in times and "may be noise" in times
    assert "different profilers" in messages(SAMPLER, EXAMPLES["py-spy"])
    assert not re.search("different profilers|no margins", messages(SAMPLER, SAMPLER))


def test_with_durations_diff_compares_rates(tmp_path):
    text = diff(tmp_path, AUSTIN, AUSTIN.replace("duration: 90000", "duration: 45000"), "--json")
    grown = change_of("Shop.churn", text)

    assert json.loads(text)["divided_by"] == "duration"
    assert (grown["points"], grown["margin"]) == (approx(40), approx(3 * (800 + 4 * 800) ** 0.5))
