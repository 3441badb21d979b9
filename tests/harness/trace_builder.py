"""Writes traced captures with protoc, so that the reading side is tested without the tracer."""

import struct
import subprocess
import zlib
from collections import Counter, defaultdict
from contextlib import contextmanager
from typing import NamedTuple

from .capture import Capture
from .environment import ROOT

PROTOC = ["protoc", f"--proto_path={ROOT}/userspace/profile", "capture.proto"]


class Function(NamedTuple):
    name: str | bytes
    file: str | bytes = "/src/shop/app.py"
    line: int = 1
    kind: str = "PYTHON"


def named(name, kind="NAMED"):
    return Function(name, "", 0, kind)


GC = named("<GC>", "GC_MARKER")


def region(name):
    return named(f"<region {name}>", "REGION")


def columns(names, rows):
    return " ".join(
        f"{name}: [{','.join(str(row[i]) for row in rows)}]" for i, name in enumerate(names.split())
    )


def number(indexes, key):
    return indexes.setdefault(key, len(indexes))


class Thread:
    """Is told what it does, and keeps its own clock."""

    def __init__(self, trace, name, tid, pid, switches):
        self.trace, self.name, self.tid, self.pid, self.switches = trace, name, tid, pid, switches
        self.index = len(trace.threads)
        self.stack = [0]
        self.last_node = 0
        self.now_ns = 0
        self.collecting = False

    def enter(self, function, calls=1, resumes=0):
        frame = number(self.trace.functions, function)
        self.stack.append(number(self.trace.nodes, (self.stack[-1], frame)))
        self.sample(self.on_cpu).update(calls=calls, resumes=resumes)
        self.spend(0)

    def leave(self):
        self.stack.pop()
        if len(self.stack) > 1:
            self.spend(0)

    @contextmanager
    def call(self, function, **counts):
        self.enter(Function(function) if isinstance(function, str) else function, **counts)
        yield
        self.leave()

    @contextmanager
    def collection(self):
        self.collecting = True
        self.enter(GC, calls=0)
        yield
        self.collecting = False
        self.leave()

    def run(self, function, time_ns, state=None, **counts):
        with self.call(function, **counts):
            self.spend(time_ns, state)

    def spend(self, time_ns, state=None):
        self.last_node = self.stack[-1]
        self.sample(state or self.on_cpu).update(time=time_ns, waits=int(bool(state)))
        self.trace.timeline.append(
            (self.index, self.last_node, state or self.on_cpu, self.now_ns, time_ns)
        )
        self.now_ns += time_ns

    @property
    def on_cpu(self):
        return "GC" if self.collecting else "CPU"

    def sample(self, state):
        return self.trace.samples[self.index, self.stack[-1], state]


class Trace:
    def __init__(self, feed="hook"):
        self.feed = feed
        self.strings = {b"": 0}
        self.functions = {}
        self.nodes = {None: 0}
        self.samples = defaultdict(Counter)
        self.threads = []
        self.timeline = []

    def thread(self, name="MainThread", tid=7, pid=7, switches=0):
        self.threads.append(Thread(self, name, tid, pid, switches))
        return self.threads[-1]

    def string(self, text):
        return number(self.strings, text.encode() if isinstance(text, str) else text)

    def describe_functions(self):
        for name, file, line, kind in self.functions:
            short_file = file.removeprefix("/src/") if isinstance(file, str) else file
            yield (
                f"functions {{ kind: {kind} name: {self.string(name)} file: {self.string(file)}"
                f" short_file: {self.string(short_file)} first_line: {line} }}"
            )
        frames = [(index, function.line) for function, index in self.functions.items()]
        yield f"frames {{ {columns('function line', frames)} }}"
        yield f"nodes {{ {columns('parent frame', list(self.nodes)[1:])} }}"

    def describe_threads(self):
        pids = {}
        for thread in self.threads:
            yield (
                f"threads {{ process: {number(pids, thread.pid)} tid: {thread.tid}"
                f" start_boot_ns: {thread.index} name: {self.string(thread.name)}"
                f" switches: {thread.switches} last_node: {thread.last_node} }}"
            )
        for pid in pids:
            yield (
                f"processes {{ pid: {pid} command: {self.string('python app.py')}"
                f" python: {self.string('3.11.2')} }}"
            )

    def describe(self, timeline, estimated, lost, kind):
        samples = [
            (*key, 0, sums["time"], sums["waits"], sums["calls"], sums["resumes"])
            for key, sums in self.samples.items()
        ]
        sample_columns = "thread node state gc_generation time sample_count calls resumes"
        segments = sorted(self.timeline, key=lambda segment: segment[3]) if timeline else []

        yield f"kind: {kind} window_count: 1 duration_ns: {max(t.now_ns for t in self.threads)}"
        if kind == "TRACED":
            feed = self.string(self.feed)
            yield f"tracing {{ feed: {feed} call_cost_ns: 85 memory_bytes: {3 << 20} }}"
        else:
            yield "sample_hz: 100"
        yield from self.describe_functions()
        yield from self.describe_threads()
        yield f"samples {{ {columns(sample_columns, samples)} }}"
        yield f"timeline {{ {columns('thread node state start_ns duration_ns', segments)} }}"
        yield from (f"estimated: {self.string(figure)}" for figure in estimated)
        yield from (f"losses {{ cause: {self.string(cause)} count: 1 }}" for cause in lost)
        for text in self.strings:
            yield 'strings: "' + "".join(f"\\{byte:03o}" for byte in text) + '"'

    def save(self, path, timeline=True, estimated=(), lost=(), kind="TRACED"):
        message = "\n".join(self.describe(timeline, estimated, lost, kind)).encode()
        body = subprocess.check_output([*PROTOC, "--encode=pvp.Capture"], input=message)
        compressed = zlib.compress(body)
        header = struct.pack("<8sIII", b"\x89PVP\r\n\x1a\n", 2, len(body), len(compressed))
        path.write_bytes(header + compressed)
        return Capture(path)
