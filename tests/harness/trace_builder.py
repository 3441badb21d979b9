"""Writes captures with protoc, so that the reading side is tested without the recorder."""

import subprocess
import zlib
from collections import Counter, defaultdict
from contextlib import contextmanager
from typing import NamedTuple

from .capture import HEADER, Capture
from .environment import ROOT

PROTOC = ["protoc", f"--proto_path={ROOT}/userspace/profile", "capture.proto"]


def encode(message_text):
    return subprocess.check_output([*PROTOC, "--encode=pvp.Capture"], input=message_text.encode())


def capture_of(message_text, version=1):
    """In one of the formats 1 to 5."""
    body = encode(message_text)
    compressed = zlib.compress(body)
    return HEADER.pack(b"\x89PVP\r\n\x1a\n", version, len(body), len(compressed)) + compressed


class Function(NamedTuple):
    name: str | bytes
    file: str | bytes = "/src/shop/app.py"
    line: int = 1
    kind: str = "PYTHON"


class Line(NamedTuple):
    """A sampled frame."""

    function: Function
    line: int


class Process(NamedTuple):
    pid: int
    command: str | bytes = "python app.py"
    python: str = "3.11.2"
    labels: tuple = ()
    start_boot_ns: int = 0


def named(name, kind="NAMED"):
    return Function(name, "", 0, kind)


PACKAGES = "/venv/site-packages"
GC = named("<GC>", "GC_MARKER")


EXECUTOR = named("<executor>")
UNKNOWN = named("<unknown>")


def task(coroutine, name=None):
    spelled = f"<task>:{name or coroutine.name}:0"
    return Line(coroutine._replace(name=spelled, kind="TASK"), 0)


def region(name):
    return named(f"<region {name}>", "REGION")


def columns(names, rows):
    return " ".join(
        f"{name}: [{','.join(str(row[i]) for row in rows)}]" for i, name in enumerate(names.split())
    )


def describe_samples(samples, **more):
    figures = {"time": "time", "sample_count": "waits", "calls": "calls", "resumes": "resumes"}
    figures |= more
    rows = [(*key, 0, *(sums[name] for name in figures.values())) for key, sums in samples.items()]
    return columns(f"thread node state gc_generation {' '.join(figures)}", rows)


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
            (self.index, self.last_node, state or self.on_cpu, self.now_ns, time_ns, 0)
        )
        self.now_ns += time_ns

    def add(self, stack, time_ns=0, state="CPU", by_task=None, **figures):
        """Adds to both sets of samples. by_task is the stack in the second, where it differs."""
        nodes = self.trace.node(stack), self.trace.node(by_task or stack)
        for samples, node in zip((self.trace.samples, self.trace.task_samples), nodes, strict=True):
            samples[self.index, node, state].update(time=time_ns, **figures)
        self.trace.timeline.append((self.index, nodes[0], state, self.now_ns, time_ns, nodes[1]))
        self.now_ns += time_ns

    def suspend(self, stack, time_ns, **figures):
        key = self.index, self.trace.node(stack), "AWAITING"
        self.trace.task_samples[key].update(time=time_ns, **figures)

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
        self.task_samples = defaultdict(Counter)
        self.threads = []
        self.processes = {}
        self.timeline = []
        self.start_unix_ns = 0

    def thread(self, name="MainThread", tid=7, pid=7, switches=0):
        self.threads.append(Thread(self, name, tid, pid, switches))
        return self.threads[-1]

    def process(self, pid, labels=(), **facts):
        """Returns its main thread. The labels are a dict, or pairs."""
        pairs = tuple(labels.items() if isinstance(labels, dict) else labels)
        self.processes[pid] = Process(pid, labels=pairs, **facts)
        return self.thread(tid=pid, pid=pid)

    def program(self, command, cpu_ns, labels=None):
        """Adds the CPU time of a program that isn't Python, as record --all does."""
        key = (command, len(self.processes))
        self.processes[key] = Process(0, command, "", tuple((labels or {}).items()), key[1] + 1)
        self.thread(command, tid=0, pid=key).run(named(f"[{command}]"), cpu_ns, calls=0)

    def node(self, stack):
        node = 0
        for frame in stack:
            node = number(self.nodes, (node, number(self.functions, frame)))
        return node

    def string(self, text):
        return number(self.strings, text.encode() if isinstance(text, str) else text)

    def describe_functions(self):
        for frame in self.functions:
            name, file, line, kind = getattr(frame, "function", frame)
            short_file = (
                file.removeprefix("/src/").removeprefix(f"{PACKAGES}/")
                if isinstance(file, str)
                else file
            )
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
        for key in pids:
            pid, command, python, labels, start_boot_ns = self.processes.get(key) or Process(key)
            spelled = " ".join(
                f"labels {{ key: {self.string(name)} value: {self.string(value)} }}"
                for name, value in labels
            )
            yield (
                f"processes {{ pid: {pid} start_boot_ns: {start_boot_ns} {spelled}"
                f" command: {self.string(command)} python: {self.string(python)} }}"
            )

    def describe(self, timeline, estimated, lost, kind):
        segments = sorted(self.timeline, key=lambda segment: segment[3]) if timeline else []

        duration_ns = max((thread.now_ns for thread in self.threads), default=0)
        yield f"kind: {kind} window_count: 1 duration_ns: {duration_ns}"
        yield f"start_unix_ns: {self.start_unix_ns}"
        if kind == "TRACED":
            feed = self.string(self.feed)
            yield f"tracing {{ feed: {feed} call_cost_ns: 85 memory_bytes: {3 << 20} }}"
        else:
            yield "sample_hz: 100"
        yield from self.describe_functions()
        yield from self.describe_threads()
        yield f"samples {{ {describe_samples(self.samples)} }}"
        segment_columns = "thread node state start_ns duration_ns"
        if self.task_samples:
            more = {"task_time": "spawned", "longest_step": "step"}
            yield f"task_samples {{ {describe_samples(self.task_samples, **more)} }}"
            segment_columns += " task_node"
        yield f"timeline {{ {columns(segment_columns, segments)} }}"
        yield from (f"estimated: {self.string(figure)}" for figure in estimated)
        yield from (f"losses {{ cause: {self.string(cause)} count: 1 }}" for cause in lost)
        for text in self.strings:
            yield 'strings: "' + "".join(f"\\{byte:03o}" for byte in text) + '"'

    def save(self, path, timeline=True, estimated=(), lost=(), kind="TRACED", damage=str):
        """damage may change the message, which it gets as text."""
        message = damage("\n".join(self.describe(timeline, estimated, lost, kind)))
        path.write_bytes(capture_of(message, version=3 if self.task_samples else 2))
        return Capture(path)
