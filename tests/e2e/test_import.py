"""Collapsed stacks as input: what they mean, and what is refused."""

import gzip
import re

import pytest

from harness.capture import Capture, run_pitviper, run_sanitized
from harness.environment import FIXTURES
from harness.import_examples import (
    AUSTIN,
    AUSTIN_CPU,
    EXAMPLES,
    PY_SPY,
    SAMPLER,
    pipe,
    report,
    save,
    states,
)

MS = 10**6
RECORDED = FIXTURES / "sampled-v1.pvp"


def rows(content, *arguments):
    functions = report(content, *arguments)["functions"]
    return {(f["short_file"], f["name"], f["line"]): (f["self"], f["total"]) for f in functions}


def threads(content):
    return {(t["pid"], t["tid"], t["name"]) for t in report(content)["threads"]}


def test_the_sampler():
    found = report(SAMPLER)

    assert (found["kind"], found["unit"], found["total"]) == ("imported", "samples", 100)
    assert states(SAMPLER) == {"cpu": 50, "gc": 20, "idle": 30}
    assert set(found["estimated"]) == {"cpu", "gc", "idle"}
    assert sum(row["self"] for row in found["functions"]) == 50
    assert rows(SAMPLER)["app.py", "Shop.churn", 0] == (40, 60)
    assert rows(SAMPLER, "--state", "gc")["app.py", "Shop.churn", 0] == (20, 20)
    assert rows(SAMPLER, "--lines")["app.py", "Shop.churn", 5] == (40, 60)
    assert rows(SAMPLER, "--lines")["größe.py", "Shop.churn", 0] == (10, 10)
    assert threads(SAMPLER) == {(0, 7, "unnamed"), (0, 8, "unnamed")}


def test_py_spy():
    found = report(PY_SPY, "--buckets")

    assert states(PY_SPY) == {"cpu": 70, "idle": 30}
    assert rows(PY_SPY, "--lines") == {
        ("app.py", "churn", 5): (60, 60),
        ("asyncio/runners.py", "run", 0): (0, 30),
        ("selectors.py", "select", 4): (0, 30),
        ("Program (x86)/größe.py", "churn", 7): (10, 10),
    }
    assert threads(PY_SPY) == {(7, 7, "MainThread"), (7, 0, "unnamed")}
    assert found["processes"] == [
        {"pid": 7, "command": "python app.py", "python": None, "labels": {}, "memory": None}
    ]
    assert found["buckets"] == {"gc": 0, "idle": 30, "app": 60, "Program (x86)": 10, "other": 0}
    assert any("No stack is marked as GC" in note for note in found["notes"])


def test_austin():
    found = report(AUSTIN)

    assert (found["unit"], found["clock"]) == ("nanoseconds", "wall")
    assert (found["duration"], found["frequency"]) == (90 * MS, 1000)
    assert states(AUSTIN) == {"cpu": 50 * MS, "gc": 20 * MS, "idle": 30 * MS}
    assert rows(AUSTIN)["selectors.py", "EpollSelector.select", 0] == (0, 30 * MS)
    assert rows(AUSTIN)["", "<unknown>", 0] == (10 * MS, 10 * MS)
    assert found["lost"] == {"inconsistent_frames": 1}
    assert any("Austin marks every thread" in note for note in found["notes"])


def test_a_file_has_only_the_clock_that_it_states():
    assert report(AUSTIN_CPU)["clock"] == "cpu"
    assert states(AUSTIN_CPU) == {"cpu": 80 * MS, "gc": 20 * MS}
    assert "only CPU time" in pipe(AUSTIN_CPU, "report", "--clock", "wall", status=1)
    assert "only wall time" in pipe(AUSTIN, "report", "--clock", "cpu", status=1)
    unstated = run_sanitized("export", "-", "-f", "collapsed", "--clock", "cpu", input=SAMPLER)
    assert "don't say whether a thread was on a CPU" in unstated.stderr
    assert "select" not in unstated.stdout


def test_austins_full_mode_tells_waits_apart():
    select = "P7;T0:7;selectors.py:select:4"
    content = f"# mode: full\n{select} 1,0,-8\n{select} 2,1,0\nP7;T0:7;a.py:f:1 4,1,9\n"

    assert states(content) == {"cpu": 1000, "idle": 2000, "other": 4000}


@pytest.mark.parametrize(
    ("stack", "state"),
    [
        ("selectors.py:select:4;app.py:callback:1", "cpu"),
        ("select (selectors.py:4);poll_impl (selectmodule.c:9);epoll_wait (libc.so.6)", "idle"),
        ("#main;work", "cpu"),
        ("orm.py:Query.select:4", "cpu"),
        ("my_selectors.py:select:4", "cpu"),
        ("subprocess.py:Popen._communicate:1;selectors.py:PollSelector.select:4", "io_wait"),
        ("a.py:f:1;<GC>;selectors.py:select:4", "gc"),
        ("<GC>", "gc"),
        ("<idle>", "idle"),
        ("main;;work", "cpu"),
        ("", "cpu"),
    ],
)
def test_the_state_of_a_stack(stack, state):
    assert states(f"{stack} 3\n") == {state: 3}


def test_py_spy_without_idle_has_a_note():
    def mentions_idle(content):
        return any("Without --idle" in note for note in report(content)["notes"])

    assert mentions_idle("churn (app.py:5) 9\n 1\n")
    assert not mentions_idle(PY_SPY)


def test_only_austins_headers_count():
    found = report("# interval: 10\n# mode: cpu\n#remark\nmain;work 10\n", "--rate", 100)

    assert (found["frequency"], found["clock"], found["total"]) == (100, "wall", 100 * MS)


def test_a_rate_makes_times():
    found = report(SAMPLER, "--rate", 3)

    assert (found["unit"], found["frequency"]) == ("nanoseconds", 3)
    assert (found["total"], found["cpu_samples"]) == (100 * 10**9 // 3, 70)
    assert "has times" in run_sanitized("report", RECORDED, "--rate", 3).stderr


def test_the_text_never_calls_a_count_a_time_or_a_wait_cpu():
    text = pipe(SAMPLER, "report") + pipe(SAMPLER, "report", "--tree", "--children", "churn")

    assert re.search(r"CPU or wait +50 +71.4%", text)
    assert re.search(r"samples +% +function\n +40 +40.0% +app.py:Shop.churn\n", text)
    assert "60 samples in total" in text
    assert not re.search(r"\d [nmu]?s\b|wall| CPU +%", text)


def test_pitvipers_own_export_comes_back_as_times():
    recorded = Capture(RECORDED)
    exported = run_pitviper("export", RECORDED, "-f", "collapsed").stdout
    line_cnt = len(exported.splitlines())

    assert report(exported)["states"] == pytest.approx(
        recorded.report["states"], abs=line_cnt * 1e3
    )
    assert report(exported)["total"] == pytest.approx(recorded.report["total"], abs=1e3)
    assert pipe(exported, "export", "-f", "collapsed") == exported


def test_exported_counts_come_back_as_counts():
    assert states(pipe(SAMPLER, "export", "-f", "collapsed")) == states(SAMPLER)


FORMS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "blanks": lambda data: b"\n" + data.replace(b"\n", b" \t\n\n  "),
    "tabs": lambda data: re.sub(rb" (\d+\n)", rb"\t\1", data),
    "no_last_newline": lambda data: data.rstrip(),
    "gzip": lambda data: gzip.compress(data[:50]) + gzip.compress(data[50:]),
}


@pytest.mark.parametrize("content", [SAMPLER, PY_SPY, AUSTIN], ids=["sampler", "py-spy", "austin"])
def test_ordinary_forms_read_alike(tmp_path, content):
    clean = Capture(save(tmp_path, content)).report

    for name, change in FORMS.items():
        assert report(change(content.encode())) == clean, name


def test_a_gzipped_capture():
    assert report(gzip.compress(RECORDED.read_bytes())) == Capture(RECORDED).report


def test_lines_and_their_ends_may_lie_across_reads():
    """A CRLF falls on each offset from the end of a megabyte, in one file or another."""
    for shift in range(7):
        content = " " * shift + "f;g 1\r\n" * 200_000
        assert "line 200001 " in pipe(content + "bad", "report", status=1)
    assert report(content)["total"] == 200_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1\r\n\r\n# note\r\nb\r\n", "standard input, line 4 ends in 'b', not in a count"),
        ("a 1\nb -2\n", "line 2 ends in '-2'"),
        ("a 1\nb 1,5\n", "line 2 ends in '1,5'"),
        ("a 1\nb 1,000\n", "line 2 ends in '1,000'"),
        ("a 1\n17\n", "line 2 ends in '17'"),
        ("a 1\nb \x1b[2J\n", "line 2 ends in '\\x1b[2J'"),
        ("a 1\nb\0 1\n", "line 2 has a zero byte. py-spy --nonblocking can write one"),
        ("a 1\n".encode("utf-16"), "If it is UTF-16, convert it"),
        (f"a 1\nb {2**64 + 1}\n", "line 2 has an impossibly large count"),
        (f"a {2**62}\nb 1\n", "line 2 has an impossibly large count"),
        (f"P1;T0:1 {2**61}\n", "over a century"),
        ("# mode: memory\nP1;T0:1 5\n", "line 1 says that its figures are bytes"),
        (AUSTIN + AUSTIN_CPU, "line 14 starts a recording on another clock"),
        (SAMPLER + AUSTIN, "line 10 is in Austin's form"),
        (AUSTIN + SAMPLER, "line 12 is not in Austin's form"),
        ("# mode: full\nP1;T0:1 5\n", "line 2 doesn't have as many figures"),
        ("\n# nothing\na 0\n", "has no samples"),
        (gzip.compress(SAMPLER.encode())[:-9], "is cut short"),
        (gzip.compress(SAMPLER.encode())[:-8] + bytes(8), "is damaged"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_bad_input(content, message):
    assert message in pipe(content, "report", status=1)


def test_limits(tmp_path):
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate(4 * 2**30 + 1)

    assert "limit of 4 GiB" in run_sanitized("report", sparse.name, status=1).stderr
    blank_lines = save(tmp_path, gzip.compress(b"\n" * 10**7, 1) * 11)
    assert "limit for a gzip file" in run_pitviper("report", blank_lines, status=1).stderr
    assert states("f;" * 65536 + " 1") == {"cpu": 1}
    assert "line 1 has more frames than the limit" in pipe("f;" * 65537 + " 1", "report", status=1)
    assert rows("f" * (8 * 2**20 - 2) + " 1") == {("", "f" * 4096 + "…", 0): (1, 1)}
    assert "limit of 8 MiB" in pipe("f" * (8 * 2**20 - 1) + " 1", "report", status=1)


def test_hostile_names_stay_text():
    name = b'</script>"\x1b[2J\xff'
    content = b'process 1:"%s";thread (1): %s;%s (%s:1) 1\n' % ((name,) * 4)
    spelled = '</script>"\x1b[2J\\xff'

    assert rows(content) == {(spelled, spelled, 0): (1, 1)}
    assert threads(content) == {(1, 1, spelled)}
    assert pipe(content, "report").count("\\x1b[2J\\xff") == 6


def test_files_add_up(tmp_path):
    paths = {name: save(tmp_path, content, name) for name, content in EXAMPLES.items()}
    counts = Capture(paths["sampler"], paths["py-spy"]).report
    twice = Capture(paths["austin"], paths["austin"]).report
    mixed = Capture(paths["austin"], paths["sampler"]).view("--rate", 1000)

    assert (counts["total"], counts["unit"]) == (200, "samples")
    assert any("different rates" in note for note in counts["notes"])
    assert (twice["total"], twice["duration"]) == (200 * MS, 180 * MS)
    assert (mixed["total"], mixed["duration"]) == (200 * MS, 0)


@pytest.mark.parametrize("command", ["report", "diff"])
@pytest.mark.parametrize(
    ("first", "second", "traits"),
    [
        ("austin", "austin-cpu", ["has only wall time", "has only CPU time"]),
        ("sampler", "austin", ["has counts of samples", "has times", "--rate"]),
        ("sampler", RECORDED, ["has counts of samples", "has times"]),
        ("austin", RECORDED, ["is imported", "is sampled"]),
        ("austin", FIXTURES / "traced-v2.pvp", ["is imported", "is traced"]),
    ],
)
def test_what_cant_be_added_is_refused(tmp_path, command, first, second, traits):
    paths = [save(tmp_path, EXAMPLES[n], n) if n in EXAMPLES else n for n in (first, second)]

    for order in (paths, paths[::-1]):
        message = run_sanitized(command, *order, status=1).stderr
        assert all(str(part) in message for part in (*traits, *paths)), message


def test_a_file_with_no_clock_does_not_join_two_others(tmp_path):
    paths = [save(tmp_path, EXAMPLES[name], name) for name in ("sampler", "austin", "austin-cpu")]

    assert "only CPU time" in run_sanitized("report", *paths, "--rate", 1000, status=1).stderr


def test_a_sum_that_would_overflow_is_refused(tmp_path):
    path = save(tmp_path, f"a {2**62}\n")

    assert "impossibly large" in run_sanitized("report", path, path, status=1).stderr


def test_filters_that_leave_nothing_say_so():
    def warnings(*filters):
        return run_sanitized("report", "-", *filters, input=SAMPLER).stderr

    assert "the filters leave no time" in warnings("--root", "select", "--thread", 8)
    assert warnings("--root", "select", "--thread", 7) == ""
