"""Other profilers' files that are not plain collapsed stacks."""

import cProfile
import gzip
import json
import subprocess

import pytest

from harness.capture import Capture, run_pitviper, run_sanitized
from harness.environment import DEBIAN, DEPS, FIXTURES, TIMEOUT_S, require
from harness.go_pprof import total
from harness.import_examples import pipe, report, save
from harness.processes import workload

RECORDED = FIXTURES / "sampled-v1.pvp"
MS = 10**6
OLD_AUSTIN = """\
P41;T7f01;<module> (job.py);L40;busy (job.py);L31 3000
P41;T7f01;<module> (job.py);L40;busy (job.py);L32 2000
"""
GO_PROGRAM = """\
package main

import ("os"; "runtime/pprof"; "time")

//go:noinline
func spin() { for end := time.Now().Add(time.Second / 3); time.Now().Before(end); {} }

func main() { pprof.StartCPUProfile(os.Stdout); spin(); pprof.StopCPUProfile() }
"""


def selves(found):
    return {(row["name"], row["line"]): row["self"] for row in found["functions"] if row["self"]}


def totals(found):
    return {(row["name"], row["file"]): row["total"] for row in found["functions"]}


def speedscope(*profiles):
    frames = [{"name": "main", "file": "app.py"}, {"name": "work", "file": "app.py", "line": 3}]
    return json.dumps({"shared": {"frames": frames}, "profiles": profiles}, indent=1)


def test_older_austins_markers_are_lines():
    assert selves(report(OLD_AUSTIN)) == {("busy", 0): 5 * MS}
    assert selves(report(OLD_AUSTIN, "--lines")) == {("busy", 31): 3 * MS, ("busy", 32): 2 * MS}


@pytest.mark.parametrize("first_line", ["", "main;load 2\n"])
def test_fractions_keep_their_proportions(first_line):
    found = selves(report(f"{first_line}main;parse 31.0\nmain;render 12.5\n"))

    assert found["parse", 0] / found["render", 0] == 31 / 12.5
    assert found.get(("load", 0), 0) / found["parse", 0] == (2 / 31 if first_line else 0)


def test_two_counts_are_refused_by_name():
    error = pipe("main;parse 120 80\nmain;render 40 95\nmain 10 10\n", "report", status=1)

    assert "two counts" in error and "pitviper diff" in error
    assert selves(report("main;step 1 80\nmain;render 95\n"))["step 1", 0] == 80


@pytest.mark.parametrize("form", ["pprof", "speedscope"])
def test_an_export_reads_back_with_the_same_figures(tmp_path, form):
    path = tmp_path / "exported"
    run_pitviper("export", RECORDED, "-f", form, "-o", path)
    original, found = Capture(RECORDED).report, report(path.read_bytes())
    change = json.loads(run_sanitized("diff", path, path, "--json").stdout)["total"]

    assert found["states"] == original["states"]
    assert totals(found) == totals(original)
    assert (change["before"], change["points"]) == (original["total"], 0)


@pytest.mark.full_only
def test_a_pprof_file_of_gos_has_the_total_that_go_gives_it(tmp_path):
    source = save(tmp_path, GO_PROGRAM, "spin.go")
    path = save(tmp_path, subprocess.check_output(["go", "run", source], timeout=TIMEOUT_S), "cpu")
    found = Capture(path).report

    assert (found["clock"], found["total"]) == ("cpu", total(path, "-unit=ns")) != ("cpu", 0)
    assert Capture(path).function("spin")["total"] > found["total"] / 2


@pytest.mark.usefixtures("ptrace")
def test_py_spys_speedscope_file(tmp_path):
    py_spy, path = DEPS / "peers" / "bin" / "py-spy", tmp_path / "spy.json"
    require(py_spy.exists(), "py-spy; scripts/test fetches it with micromamba")
    with workload(DEBIAN, "three_states") as target:
        options = f"record -f speedscope -r 200 -d 1 -p {target.pid} -o".split()
        subprocess.run([py_spy, *options, path], capture_output=True, timeout=TIMEOUT_S, check=True)
    (profile,) = json.loads(path.read_text())["profiles"]

    assert profile["unit"] == "seconds"
    assert Capture(path).report["total"] == pytest.approx(sum(profile["weights"]) * 1e9)
    assert Capture(path).function("compute")["total"] > 0


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: gzip.compress(text.encode("utf-8-sig"))]
)
def test_speedscopes_samples_and_events(encode):
    steps = [("O", 0, 0), ("O", 1, 2), ("C", 1, 5), ("C", 0, 9)]
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in steps]
    document = speedscope(
        {"type": "evented", "name": "a", "unit": "milliseconds", "events": events},
        {"type": "sampled", "name": "b", "unit": "seconds", "samples": [[0, 1]], "weights": [0.5]},
    )
    found = report(encode(document))

    assert selves(found) == {("main", 0): 6 * MS, ("work", 0): 503 * MS}
    assert {thread["name"] for thread in found["threads"]} == {"a", "b"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (speedscope({"unit": "seconds", "samples": [[2]], "weights": [1]}), "frame is missing"),
        (speedscope({"unit": "seconds", "samples": [[0]], "weights": [-1]}), "impossible"),
        (speedscope({"unit": "bytes", "samples": [[0]], "weights": [1]}), "of times"),
        (speedscope()[:-9], "cut short"),
        ('{"traceEvents": []}', "speedscope"),
        (b"MOJ\x03\x01austin\x003.7\x00", "mojo2austin"),
        (b"PERFILE2h\0\0\0", "stackcollapse-perf.pl"),
        ("python3 412 [001] 5123.456789: 250000 cpu-clock:\n\t51f0 main (/a)\n", "perf script"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_what_is_not_read_is_named(content, message):
    assert message in pipe(content, "report", status=1)


def test_a_pstats_file_is_named(tmp_path):
    cProfile.run("sorted(range(9))", tmp_path / "a.prof")

    assert "is a pstats file" in run_sanitized("report", tmp_path / "a.prof", status=1).stderr


def test_a_pprof_file_that_was_cut_short_is_refused():
    whole = gzip.decompress(run_pitviper("export", RECORDED, "-f", "pprof", text=False).stdout)

    assert "copy it again" in pipe(whole[:-3], "report", status=1).lower()
