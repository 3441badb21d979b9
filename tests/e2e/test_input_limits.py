"""A small file that would cost a great deal is refused cheaply, and a large real one opens."""

import gzip
import json
import random
import subprocess
import zlib

import pytest

from harness.capture import HEADER, Capture, file_of, run_pitviper
from harness.environment import PITVIPER
from harness.processes import Child

MIB = 2**20
REFUSAL_MAX_BYTES = 512 * 10**6
TOO_COSTLY = "unpacks to more than the limit of 128 MiB of memory plus 256 times its size"
TOO_PACKED = "unpacks to more than the limit for a gzip file of its size"
SHORT_LINES = "limit of 5 million lines that average under 16 bytes"
SHORT_FRAMES = "limit of 1 million frames that average under 4 bytes"
# The numbers of capture.proto's fields.
KIND, DURATION, STRING, FUNCTION, FRAMES, NODES = 1, 4, 9, 10, 11, 12
PROCESS, THREAD, SAMPLES, TIMELINE, INCIDENT, UNKNOWN = 13, 14, 15, 21, 24, 99
LABEL_SETS, SAMPLE_ROWS, EVENTS = 27, 28, 29


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def packed(numbers):
    return b"".join(map(varint, numbers))


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def columns(number, *contents):
    return field(number, b"".join(field(i, content) for i, content in enumerate(contents, 1)))


def capture(body, level=6):
    compressed = zlib.compress(body, level)
    return HEADER.pack(b"\x89PVP\r\n\x1a\n", 2, len(body), len(compressed)) + compressed


def padded(body):
    """Random bytes make the file 1 MB, and its compression look ordinary."""
    return capture(field(UNKNOWN, random.Random(1).randbytes(10**6)) + body)


def chain(depth, thread_cnt=1, kind=0):
    """A function that calls itself, and a sample of 1 us at each depth in each thread."""
    count = depth * thread_cnt
    return b"".join(
        [
            field(KIND, kind) + field(DURATION, 1) + field(STRING, b"") + field(STRING, b"f"),
            field(FUNCTION, field(2, 1)) + columns(FRAMES, b"\0", b"\0"),
            columns(NODES, packed(range(depth)), bytes(depth)) + field(PROCESS, field(1, 7)),
            *(field(THREAD, field(2, tid)) for tid in range(thread_cnt)),
            columns(
                SAMPLES,
                b"".join(varint(thread) * depth for thread in range(thread_cnt)),
                packed(range(1, depth + 1)) * thread_cnt,
                *(bytes(count), bytes(count), varint(1000) * count, bytes(count)),
            ),
        ]
    )


def deep_lines(count):
    return b"".join(b"%d;%sb 1\n" % (number, b"a;" * 65000) for number in range(count))


def refusal(tmp_path, *arguments, **options):
    """Returns the message, once it is sure that the refusal took little memory."""
    measure = ["/usr/bin/time", "--quiet", "-f", "%M", "-o", tmp_path / "peak", PITVIPER]
    result = run_pitviper(*arguments, program=measure, status=1, text=False, **options)

    assert int((tmp_path / "peak").read_text()) * 1024 < REFUSAL_MAX_BYTES
    assert result.stdout == b""
    return result.stderr.decode()


TRACE_OF_ONE_NODE = field(KIND, 1) + columns(NODES, b"\0", b"\0") + field(THREAD, b"")
INCIDENT_AT_5000 = field(INCIDENT, field(9, field(3, bytes(9)) + field(5, 5000)))
TRACE_OF_MANY_NODES = field(KIND, 1) + columns(NODES, bytes(1000)) + field(THREAD, b"") * 1000
COSTLY = {
    "many chunks": (lambda: file_of(*[field(THREAD, b"") * 100_000] * 100), TOO_COSTLY),
    "a costly last chunk": (lambda: file_of(chain(9), field(THREAD, b"") * 8 * MIB), TOO_COSTLY),
    "unfinished": (lambda: file_of(field(THREAD, b"") * 8 * MIB, is_finished=False), TOO_COSTLY),
    "empty chunks": (lambda: gzip.compress(file_of(*[field(DURATION, 1)] * 50_000)), TOO_COSTLY),
    "label sets": (lambda: file_of(columns(LABEL_SETS, bytes(60 * MIB))), TOO_COSTLY),
    "events": (lambda: file_of(TRACE_OF_MANY_NODES + columns(EVENTS, bytes(2 * MIB))), TOO_COSTLY),
    "columns": (
        lambda: file_of(
            TRACE_OF_MANY_NODES + field(SAMPLE_ROWS, field(5, field(4, bytes(10**6))) * 60)
        ),
        TOO_COSTLY,
    ),
    "incidents of all chunks": (
        lambda: file_of(*[chain(5000) + INCIDENT_AT_5000 * 500] * 2),
        "impossibly deep",
    ),
    "zeros": (lambda: capture(bytes(64 * MIB)), "not valid protobuf"),
    "threads": (lambda: capture(field(THREAD, b"") * 8 * MIB), TOO_COSTLY),
    "padded threads": (lambda: padded(field(THREAD, b"") * 8 * MIB), TOO_COSTLY),
    "strings": (lambda: padded(field(STRING, b"") * 12 * MIB), TOO_COSTLY),
    "labels": (lambda: padded(field(PROCESS, field(6, b"") * 8 * MIB)), TOO_COSTLY),
    "one value again": (lambda: padded(field(DURATION, 1) * 16 * MIB), TOO_COSTLY),
    "invalid text": (lambda: capture(field(STRING, b"\xff" * 30 * MIB)), TOO_COSTLY),
    "samples": (lambda: padded(TRACE_OF_ONE_NODE + columns(SAMPLES, bytes(60 * MIB))), TOO_COSTLY),
    "timeline": (lambda: padded(columns(TIMELINE, bytes(60 * MIB))), TOO_COSTLY),
    "merges": (lambda: capture(columns(SAMPLES, b"\0") * 200_000), "not valid protobuf"),
    "incidents": (lambda: capture(chain(5000) + INCIDENT_AT_5000 * 1000), "impossibly deep"),
    "gzipped capture": (lambda: gzip.compress(capture(bytes(48 * MIB), 0), 6), TOO_COSTLY),
    "blank lines": (lambda: b"\n" * 6 * MIB, SHORT_LINES),
    "tiny frames": (lambda: deep_lines(20), SHORT_FRAMES),
    "gzipped tiny frames": (lambda: gzip.compress(deep_lines(20)) * 30, SHORT_FRAMES),
    "gzipped tiny lines": (lambda: gzip.compress(b"a 1\n" * MIB) * 90, TOO_PACKED),
    "gzipped long lines": (lambda: gzip.compress(b"f" * 7 * MIB + b" 1\n") * 500, TOO_PACKED),
    "gzipped names": (
        lambda: gzip.compress(b"".join(b"%d%s 1\n" % (i, b"\xff" * 4000) for i in range(12000)), 6),
        TOO_PACKED,
    ),
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_file_is_refused(name, tmp_path):
    make, message = COSTLY[name]
    (tmp_path / "input").write_bytes(make())

    assert message in refusal(tmp_path, "report", tmp_path / "input")


@pytest.mark.parametrize("name", ["padded threads", "gzipped tiny frames", "gzipped tiny lines"])
def test_a_pipe_has_the_same_limits(name, tmp_path):
    make, message = COSTLY[name]

    assert message in refusal(tmp_path, "report", "-", input=make())


@pytest.mark.parametrize("line", ["", "#", "a 1"])
def test_a_pipe_with_no_end_is_refused(line, tmp_path):
    with Child(["yes", line], stdout=subprocess.PIPE) as endless:
        assert SHORT_LINES in refusal(tmp_path, "report", "-", stdin=endless.process.stdout)


def test_rules_with_no_end_are_refused(tmp_path):
    assert "over 1 MiB" in refusal(tmp_path, "report", "-", "--rules", "/dev/zero")


@pytest.mark.parametrize("form", ["collapsed", "pprof", "speedscope"])
def test_very_deep_stacks_open_but_are_not_all_spelled_out(form, tmp_path):
    (path := tmp_path / "a.pvp").write_bytes(capture(chain(65536)))

    assert Capture(path).report["total"] == 65536 * 1000
    assert "limit of 50 million frames" in refusal(tmp_path, "export", path, "-f", form)


def test_a_trace_whose_threads_are_all_alike_opens(tmp_path):
    """As by CPython 3.11's probes, which give no times. It packs as well as the costly files."""
    (path := tmp_path / "a.pvp").write_bytes(capture(chain(1500, 1200, kind=1)))

    assert path.stat().st_size < 100_000
    assert Capture(path).report["total"] == 1500 * 1200 * 1000


def test_a_capture_that_is_written_opens_however_regular_it_is(tmp_path):
    body = chain(1500, 1200)
    (tmp_path / "packed.pvp").write_bytes(capture(body))
    (tmp_path / "stored.pvp").write_bytes(capture(body, 0))
    run_pitviper("export", "stored.pvp", "-f", "capture", "-o", "new.pvp", cwd=tmp_path)

    assert TOO_COSTLY in refusal(tmp_path, "report", tmp_path / "packed.pvp")
    assert Capture(tmp_path / "new.pvp").report["total"] == 1500 * 1200 * 1000


def test_a_large_capture_is_checked_to_its_end(tmp_path):
    data = capture(field(UNKNOWN, b"a" * 33 * MIB) + chain(3), 1)
    (tmp_path / "whole.pvp").write_bytes(data)
    (tmp_path / "damaged.pvp").write_bytes(data[:-1] + bytes([data[-1] ^ 1]))

    assert Capture(tmp_path / "whole.pvp").report["total"] == 3000
    assert "checksum" in refusal(tmp_path, "report", tmp_path / "damaged.pvp")


def test_a_long_idle_recording_of_austins_opens_gzipped():
    stack = "P7;T0:7;" + ";".join(f"/usr/lib/asyncio/base_events.py:run{i}:{i}" for i in range(20))
    times_us = random.Random(1).choices(range(150, 160), k=10_000)
    member = gzip.compress("".join(f"{stack} {time_us}\n" for time_us in times_us).encode())
    result = run_pitviper("report", "-", "--json", input=member * 40, text=False)

    assert json.loads(result.stdout)["total"] == 40 * sum(times_us) * 1000


def test_many_empty_members_change_nothing():
    data = gzip.compress(b"a ") + gzip.compress(b"") * 100_000 + gzip.compress(b"7\n")
    result = run_pitviper("report", "-", "--json", input=data, text=False)

    assert json.loads(result.stdout)["total"] == 7
