"""Reading captures, which needs neither root nor BPF."""

import gzip
import json
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness.capture import HEADER, Capture, body_of, run_pitviper, run_sanitized
from harness.environment import FIXTURES, require
from harness.trace_builder import PROTOC, capture_of

VERSION_1 = FIXTURES / "sampled-v1.pvp"
FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")

SMALL = """
strings: ["", "f", "/a.py", "Main"]
functions { name: 1 file: 2 short_file: 2 first_line: 3 }
frames { function: [0] line: [4] }
nodes { parent: [0, 1] frame: [0, 0] }
processes { pid: 7 }
threads { tid: 8 name: 3 }
samples { thread: [0] node: [2] state: [SLEEP] gc_generation: [0] time: [5000] sample_count: [1] }
"""


def read(data, *arguments, status):
    result = run_sanitized(*arguments, "-", input=data, text=False, status=status)
    return (result.stderr if status else result.stdout).decode()


def assert_contains(actual, expected):
    """Later releases may add keys, and nothing else."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


@pytest.mark.parametrize(
    ("path", "view"),
    [
        (VERSION_1, []),
        (FIXTURES / "traced-v2.pvp", []),
        (FIXTURES / "tasks-v3.pvp", ["--clock", "task", "--tasks"]),
        (FIXTURES / "incident-v4.pvp", []),
        (FIXTURES / "native-v5.pvp", []),
        (FIXTURES / "chunks-v6.pvp", []),
    ],
    ids=["1", "2", "3", "4", "5", "6"],
)
def test_each_format_version_opens_whole(path, view):
    export = run_pitviper("export", path, "-f", "collapsed", *view).stdout
    report = Capture(path).view(*view)

    assert_contains(report, json.loads(path.with_suffix(".json").read_text()))
    assert export == path.with_suffix(".collapsed").read_text()


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*-v[1-5].pvp")), ids=lambda path: path.stem)
def test_an_earlier_format_has_the_figures_that_its_last_writer_reported(path):
    reports = json.loads(gzip.decompress((FIXTURES / "reports-v5.json.gz").read_bytes()))

    for view, expected in reports[path.name].items():
        assert_contains(Capture(path).view(*view.split()), expected)


def test_protoc_reads_the_same_figures():
    body = body_of(VERSION_1)
    lines = subprocess.check_output([*PROTOC, "--decode=pvp.Capture"], input=body).splitlines()

    times = [int(line.split()[1]) for line in lines if line.startswith(b"  time:")]
    assert sum(times) == Capture(VERSION_1).report["total"]


def test_a_capture_written_by_protoc_is_read():
    exported = read(capture_of(SMALL), "export", "-f", "collapsed", status=0)
    (function,) = json.loads(read(capture_of(SMALL), "report", "--json", status=0))["functions"]

    assert exported == "tid:8;a.py:f:4;a.py:f:4;<sleep> 5\n"
    assert (function["line"], function["self"], function["total"]) == (3, 5000, 5000)


def test_flamegraph_pl_reads_the_export():
    require(FLAMEGRAPH.exists(), "flamegraph.pl")
    export = run_pitviper("export", VERSION_1, "-f", "collapsed").stdout
    drawn = subprocess.run(
        ["perl", FLAMEGRAPH], input=export, capture_output=True, text=True, check=True
    )

    assert drawn.stderr == ""
    assert f"all ({round(Capture(VERSION_1).report['total'] / 1000):,} samples" in drawn.stdout
    assert "(GC) (" in drawn.stdout


def test_several_captures_add_up():
    once, twice = Capture(VERSION_1).report, Capture(VERSION_1, VERSION_1).report

    assert twice["states"] == {state: 2 * time for state, time in once["states"].items()}
    assert len(twice["threads"]) == len(once["threads"])


@pytest.mark.parametrize("size", [1, 7, 8, HEADER.size - 1, HEADER.size, 100, -1])
def test_a_cut_capture(size):
    assert "is cut short" in read(VERSION_1.read_bytes()[:size], "report", status=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"\x89PNG\r\n\x1a\n", "is not a pitviper capture"),
        (lambda data: b"Dear Sir\n", "is neither a pitviper capture nor collapsed stacks"),
        (lambda data: data.replace(b"\r\n", b"\n"), "copy it as binary"),
        (
            lambda data: data[:8] + struct.pack("<I", 7) + data[12:],
            "version 7, and this pitviper reads up to version 6. Upgrade",
        ),
        (lambda data: data[:12] + struct.pack("<I", 2**31) + data[16:], "over the limit"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "checksum"),
        (lambda data: data + data, "other data follows"),
    ],
)
def test_a_foreign_newer_or_damaged_capture(change, message):
    assert message in read(change(VERSION_1.read_bytes()), "report", status=1)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("name: 1", "name: 9"),
        ("function: [0]", "function: [1]"),
        ("line: [4]", "line: []"),
        ("parent: [0, 1]", "parent: [0, 2]"),
        ("frame: [0, 0]", "frame: [0, 5]"),
        ("tid: 8", "tid: 8 process: 1"),
        ("tid: 8", "tid: 8 gc_pauses { generation: 4 }"),
        ("thread: [0]", "thread: [1]"),
        ("node: [2]", "node: [0]"),
        ("node: [2]", "node: [3]"),
        ("[SLEEP]", "[9]"),
        ("gc_generation: [0]", "gc_generation: [4]"),
        ("time: [5000]", f"time: [{2**63}]"),
        ("time: [5000]", "time: []"),
    ],
)
def test_a_capture_that_contradicts_itself(right, wrong):
    assert "is damaged" in read(capture_of(SMALL.replace(right, wrong)), "report", status=1)


def test_invalid_text_in_a_capture_stays_text():
    data = capture_of(SMALL.replace('"f"', r'"\377\000\033[2J"'))

    assert r"a.py:\xff\x00\x1b[2J:3" in read(data, "report", status=0)
    report = json.loads(read(data, "report", "--json", status=0))
    assert report["functions"][0]["name"] == "\\xff\\x00\x1b[2J"


def test_a_missing_file_and_a_folder(tmp_path):
    assert "No such file" in run_pitviper("report", tmp_path / "a.pvp", status=1).stderr
    assert "a directory with no captures" in run_pitviper("report", tmp_path, status=1).stderr


def test_export_writes_a_file_but_never_over_its_input(tmp_path):
    capture = shutil.copy(VERSION_1, tmp_path)
    run_pitviper("export", capture, "-f", "collapsed", "-o", tmp_path / "out.txt")
    run_pitviper("export", capture, "-f", "collapsed", "-o", capture, status=2)

    assert (tmp_path / "out.txt").read_text() == VERSION_1.with_suffix(".collapsed").read_text()
    assert Path(capture).read_bytes() == VERSION_1.read_bytes()


@pytest.mark.parametrize("command", [["report"], ["export", "-f", "collapsed"]])
def test_a_full_output_is_an_error(command):
    with open("/dev/full", "w") as full:
        assert "No space left" in run_pitviper(*command, VERSION_1, stdout=full, status=1).stderr


def test_a_filter_that_matches_nothing_says_what_there_is():
    assert "MainThread (pid" in run_pitviper("report", VERSION_1, "--thread", "x", status=1).stderr
