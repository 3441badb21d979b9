"""Format 6: chunks, label sets, typed values and events. It needs neither root nor BPF."""

import json
import subprocess

import pytest

from harness.capture import (
    HEADER,
    Capture,
    bodies_of,
    body_of,
    file_of,
    run_pitviper,
    run_sanitized,
)
from harness.environment import FIXTURES
from harness.trace_builder import PROTOC, encode

SECOND = 10**9
UNKNOWN_NOTE = "A later pitviper recorded more than this one knows"
UNFINISHED_NOTE = "This capture is unfinished"

# One second of CPU time, measured as a whole. f has three quarters of the weight, and g the rest.
WINDOW = """
start_unix_ns: 1000000000 duration_ns: 1000000000 sample_hz: 100 window_count: 1
strings: ["", "f", "/a.py", "Main", "g", "<unknown>", "cpu", "3.11.2", "GET /"]
functions { name: 1 file: 2 short_file: 2 first_line: 3 }
functions { name: 4 file: 2 short_file: 2 first_line: 9 }
functions { name: 5 kind: NAMED }
frames { function: [0, 1, 2] line: [4, 10, 0] }
nodes { parent: [0, 0, 0] frame: [0, 1, 2] }
processes { pid: 7 python: 7 }
threads { tid: 8 name: 3 }
label_sets { size: [1] key: [0] value: [6] keys { name: "account" type: LABEL_STRING } }
sample_rows {
  thread: [0, 0, 0] node: [1, 2, 3] state: [CPU, CPU, CPU] label_set: [1, 1, 1]
  values { name: "time" value: [0, 0, 1000000000] }
  values { name: "weight" value: [30, 10, 0] }
  values { name: "samples" unit: VALUE_COUNT value: [3, 1, 0] }
}
"""
NEXT_WINDOW = WINDOW.replace("start_unix_ns: 1", "start_unix_ns: 2").replace("30, 10", "10, 110")
SEGMENTS = """
events { kind: "segment" thread: [0, 0] node: [1, 2] start_step_ns: [0, 500000000]
  duration_ns: [500000000, 500000000] }
"""


def changed(*pairs, text=WINDOW):
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


def report_of(data, *arguments):
    return json.loads(
        run_sanitized("report", "--json", *arguments, "-", input=data, text=False).stdout
    )


def refusal_of(data):
    return run_sanitized("report", "-", input=data, text=False, status=1).stderr.decode()


def self_times(report):
    return {function["name"]: function["self"] for function in report["functions"]}


@pytest.fixture(scope="module")
def windows():
    return encode(WINDOW), encode(NEXT_WINDOW)


def test_weights_share_out_the_measured_time(windows):
    report = report_of(file_of(windows[0]))

    assert self_times(report) == {"f": 0.75 * SECOND, "g": 0.25 * SECOND}
    assert (report["cpu_samples"], report["notes"]) == (4, [])


def test_chunks_are_joined_before_they_are_scaled(windows):
    report = report_of(file_of(*windows))

    assert self_times(report) == {"f": 0.5 * SECOND, "g": 1.5 * SECOND}
    assert (report["duration"], len(report["threads"]), report["notes"]) == (2 * SECOND, 1, [])


def test_a_group_of_brief_processes_has_the_gc_that_its_own_report_has():
    """Each of four has 2 ms, and two have a sample, of which one is in a collection."""
    others = "".join(
        f"processes {{ pid: {n + 7} python: 7 }} threads {{ process: {n} tid: {n + 8} name: 3 }}"
        for n in (1, 2, 3)
    )
    rows = """sample_rows {
      thread: [0, 1, 2, 3, 0, 1] node: [3, 3, 3, 3, 1, 2] state: [CPU, CPU, CPU, CPU, GC, CPU]
      label_set: [1, 1, 1, 1, 1, 1]
      values { name: "time" value: [2000000, 2000000, 2000000, 2000000, 0, 0] }
      values { name: "weight" value: [0, 0, 0, 0, 10000000, 10000000] }
    }"""
    data = file_of(encode(WINDOW.partition("sample_rows")[0] + others + rows))
    report = report_of(data, "--by", "python")
    (group,) = report["groups"]

    assert group["states"] == report["states"]
    assert (group["states"]["gc"], group["states"]["cpu"]) == (4_000_000, 4_000_000)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_the_chunks_timelines_become_one(order, tmp_path):
    starts = [changed(("start_unix_ns: 1", f"start_unix_ns: {i + 1}")) for i in order]
    (path := tmp_path / "a.pvp").write_bytes(file_of(*(encode(s + SEGMENTS) for s in starts)))
    events = json.loads(run_sanitized("export", path, "-f", "chrome").stdout)["traceEvents"]

    begins_us = [round(event["ts"]) for event in events if event["ph"] == "B"]
    assert begins_us == list(range(0, 3_000_000, 500_000))


def test_a_finished_capture_that_is_cut_anywhere_is_an_error(windows):
    data, first_sz = file_of(*windows), len(file_of(windows[0]))

    for size in (HEADER.size, HEADER.size + 5, first_sz - 1, first_sz, first_sz + 12, -1):
        assert "is cut short" in refusal_of(data[:size])
    assert "other data follows" in refusal_of(data + data[HEADER.size :])


@pytest.mark.parametrize("at", [12, 16, 20, 28, 40, -1])
def test_a_finished_capture_with_a_wrong_bit_is_an_error(at, windows):
    data = bytearray(file_of(*windows))
    data[at] ^= 2

    assert "checksum" in refusal_of(bytes(data))


def test_an_unfinished_capture_opens_up_to_its_last_whole_chunk(windows):
    data, first_sz = file_of(*windows, is_finished=False), len(file_of(windows[0]))
    first = data[:first_sz]

    for broken in (first, data[: first_sz + 5], data[:-1], data[:-1] + b"?", first + bytes(4096)):
        report = report_of(broken)
        assert (report["total"], report["duration"]) == (SECOND, SECOND)
        assert [note.startswith(UNFINISHED_NOTE) for note in report["notes"]] == [True]
    assert report_of(data)["total"] == 2 * SECOND
    assert "has no data yet" in refusal_of(first[:-1])


NEW_SET = ("size: [1] key: [0] value: [6]", "size: [1, 2] key: [0, 0, 1] value: [6, 6, 8]")
IN_NEW_SET = ("label_set: [1, 1, 1]", "label_set: [1, 2, 1]")


def with_key(key):
    return changed(NEW_SET, IN_NEW_SET, ("LABEL_STRING }", f"LABEL_STRING }} keys {{ {key} }}"))


@pytest.mark.parametrize(
    "text",
    [
        with_key('name: "tenant" type: LABEL_STRING'),
        with_key('name: "later" type: 7'),
        changed(("[3, 1, 0] }", '[3, 1, 0] } values { name: "live" unit: 2 value: [1, 2, 3] }')),
        WINDOW + 'events { kind: "memory" process: [0] values { name: "rss" unit: 2 value: [9] } }',
    ],
    ids=["label", "type of label", "value", "event"],
)
def test_what_a_later_release_adds_changes_no_figure(text, windows):
    report, plain = report_of(file_of(encode(text))), report_of(file_of(windows[0]))

    assert [note.startswith(UNKNOWN_NOTE) for note in report["notes"]] == [True]
    assert report | {"notes": []} == plain


def test_rows_with_an_unknown_essential_label_are_left_out():
    report = report_of(file_of(encode(with_key('name: "copy" is_essential: true'))))

    assert self_times(report) == {"f": SECOND}
    assert report["notes"][0].startswith(UNKNOWN_NOTE)


def test_an_unknown_state_or_account_keeps_its_time():
    in_state = report_of(file_of(encode(changed(("[CPU, CPU, CPU]", "[11, 11, 11]")))))
    in_account = report_of(file_of(encode(changed(('"cpu"', '"later"')))))

    assert in_state["states"]["other"] == in_state["total"] == SECOND
    assert self_times(in_account)["<unknown>"] == in_account["total"] == SECOND
    assert all(report["notes"][0].startswith(UNKNOWN_NOTE) for report in (in_state, in_account))


@pytest.mark.parametrize(
    "change",
    [
        ("size: [1]", "size: [2]"),
        ("size: [1]", "size: [0]"),
        ("key: [0]", "key: [1]"),
        ("value: [6]", "value: [99]"),
        ("value: [6]", "value: []"),
        ("LABEL_STRING", "LABEL_STACK"),
        ('"account" type: LABEL_STRING', '"gc_generation"'),
        ('"account" type: LABEL_STRING', '"by_task"'),
        ('"account" type: LABEL_STRING', '"task_stack" type: LABEL_STACK'),
        ("label_set: [1, 1, 1]", "label_set: [1, 1, 2]"),
        ("label_set: [1, 1, 1]", "label_set: [1]"),
        ("node: [1, 2, 3]", "node: []"),
        ("[CPU, CPU, CPU]", "[CPU, CPU, AWAITING]"),
        ("unit: VALUE_COUNT", "unit: VALUE_BYTES"),
        ('"weight"', '"weight" combining: COMBINE_LAST'),
        ('"weight"', '"time"'),
        ("[30, 10, 0]", "[30]"),
        ("[30, 10, 0]", f"[30, {2**62}, 0]"),
        ("[0, 500000000]", "[5, -1]"),
        ("[0, 500000000]", "[-1, 5]"),
    ],
)
def test_a_chunk_that_contradicts_itself(change):
    assert "is damaged" in refusal_of(file_of(encode(changed(change, text=WINDOW + SEGMENTS))))


def test_chunks_that_contradict_each_other(windows):
    large = encode(changed(("[30, 10, 0]", f"[30, {2**61}, 0]")))

    assert "different kinds" in refusal_of(file_of(windows[0], encode(WINDOW + "kind: TRACED")))
    assert "impossibly large" in refusal_of(file_of(large, large))


@pytest.mark.parametrize("old", sorted(FIXTURES.glob("*.pvp")), ids=lambda path: path.stem)
def test_a_copy_in_format_6_has_the_same_figures(old, tmp_path):
    run_sanitized("export", old, "-f", "capture", "-o", new := tmp_path / "new.pvp")
    views = [[], ["--clock", "task", "--tasks"]] if "tasks" in old.name else [[]]

    assert HEADER.unpack_from(new.read_bytes())[1:3] == (6, 1)
    for view in views:
        assert Capture(new).view(*view) == Capture(old).view(*view)
        for form in ("collapsed", "speedscope"):
            exports = [
                run_pitviper("export", "-", "-f", form, *view, input=path.read_bytes(), text=False)
                for path in (old, new)
            ]
            assert exports[0].stdout == exports[1].stdout


def test_a_copy_keeps_raw_weights_and_has_no_empty_column(windows, tmp_path):
    (old := tmp_path / "old.pvp").write_bytes(file_of(*windows))
    run_sanitized("export", old, "-f", "capture", "-o", new := tmp_path / "new.pvp")
    text = subprocess.check_output([*PROTOC, "--decode=pvp.Capture"], input=body_of(new)).decode()

    assert len(bodies_of(new.read_bytes())) == 1
    assert 'name: "weight" value: 40 value: 120 value: 0' in " ".join(text.split())
    assert '"calls"' not in text
    assert Capture(new).report == Capture(old).report
