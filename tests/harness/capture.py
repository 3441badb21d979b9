"""Reads a capture the way users' scripts do: through report --json and export -f collapsed."""

import json
import struct
import subprocess
import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from .environment import PITVIPER, SANITIZED, TIMEOUT_S, clean_env

MAGIC = b"\x89PVP\r\n\x1a\n"
HEADER = struct.Struct("<8sIII")
CHUNK_HEADER = struct.Struct("<III")
WAIT_FRAMES = {
    "idle": "<idle>",
    "gil_wait": "<GIL wait>",
    "lock_wait": "<lock wait>",
    "io_wait": "<I/O wait>",
    "sleep": "<sleep>",
    "runqueue": "<runqueue>",
    "other": "<other wait>",
    "parked": "<parked>",
}


def run_pitviper(*arguments, status=0, program=(PITVIPER,), env=None, text=True, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("timeout", TIMEOUT_S)
    result = subprocess.run(
        [str(word) for word in (*program, *arguments)],
        env=clean_env(**(env or {})),
        stderr=subprocess.PIPE,
        text=text,
        check=False,
        **options,
    )
    assert result.returncode == status, result.stderr
    return result


def file_of(*bodies, is_finished=True, level=6):
    """A capture of format 6, with a chunk for each message."""
    start = MAGIC + struct.pack("<II", 6, len(bodies) if is_finished else 0)
    parts = [start, struct.pack("<I", zlib.crc32(start))]
    for body in bodies:
        compressed = zlib.compress(body, level)
        sizes = struct.pack("<II", len(body), len(compressed))
        parts += [sizes, struct.pack("<I", zlib.crc32(sizes + compressed)), compressed]
    return b"".join(parts)


def bodies_of(data):
    """The messages of a capture's whole chunks, unpacked without pitviper."""
    if len(data) >= HEADER.size and HEADER.unpack_from(data)[1] < 6:
        return [zlib.decompress(data[HEADER.size :])]
    bodies, at = [], HEADER.size
    while at + CHUNK_HEADER.size <= len(data):
        start = at + CHUNK_HEADER.size
        at = start + CHUNK_HEADER.unpack_from(data, at)[1]
        if at <= len(data):
            bodies.append(zlib.decompress(data[start:at]))
    return bodies


def body_of(path):
    return b"".join(bodies_of(path.read_bytes()))


def run_sanitized(*arguments, **options):
    return run_pitviper(*arguments, program=[SANITIZED], **options)


@dataclass(frozen=True)
class Stack:
    tid: int
    frames: tuple
    seconds: float

    @property
    def names(self):
        """Of the functions, and the named frames as they are."""
        return tuple(
            f.rsplit(":", 2)[-2] if ":" in f and f[-1].isdigit() else f for f in self.frames
        )

    @property
    def is_wake_up(self):
        return self.frames[-1] == "<wake-up>"

    @property
    def titles(self):
        """The same, but a task's frame is whole."""
        pairs = zip(self.frames, self.names, strict=True)
        return tuple(frame if frame.startswith("<task>:") else name for frame, name in pairs)

    def has(self, name):
        return any(n == name or n.endswith(f".{name}") for n in self.names)


def parse_collapsed(text):
    stacks = []
    for line in text.splitlines():
        frames, microseconds = line.rsplit(" ", 1)
        thread, *rest = frames.split(";")
        stacks.append(Stack(int(thread.removeprefix("tid:")), tuple(rest), int(microseconds) / 1e6))
    return stacks


def seconds(stacks):
    return sum(stack.seconds for stack in stacks)


def heaviest(stacks):
    weights = Counter()
    for stack in stacks:
        weights[stack.frames] += stack.seconds
    return weights.most_common(1)[0][0]


def state_seconds(thread):
    return {state: time_ns / 1e9 for state, time_ns in thread["states"].items()}


class Capture:
    def __init__(self, *paths):
        self.paths = paths

    def view(self, *arguments):
        return json.loads(run_pitviper("report", *self.paths, "--json", *arguments).stdout)

    @cached_property
    def report(self):
        return self.view()

    def text(self, *arguments):
        return run_pitviper("report", *self.paths, *arguments).stdout

    def stacks(self, *arguments):
        export = run_pitviper("export", *self.paths, "-f", "collapsed", *arguments)
        return parse_collapsed(export.stdout)

    def thread(self, name_or_tid):
        (thread,) = (t for t in self.report["threads"] if name_or_tid in (t["name"], t["tid"]))
        return thread

    def states(self, name_or_tid):
        return state_seconds(self.thread(name_or_tid))

    def function(self, name):
        (row,) = (f for f in self.report["functions"] if f["name"].split(".")[-1] == name)
        return row

    @property
    def lost_share(self):
        return sum(self.report["lost"].values()) / self.report["cpu_samples"]
