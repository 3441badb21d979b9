"""Random recordings as the recorder writes them: measured times by account, and sample weights."""

import itertools
import random
from collections import Counter, defaultdict
from typing import NamedTuple

from .capture import Capture, file_of
from .trace_builder import (
    EXECUTOR,
    GC,
    UNKNOWN,
    Function,
    Trace,
    columns,
    encode,
    named,
    number,
    task,
)

MS = 10**6
PERIOD_NS = 10 * MS
START_UNIX_NS = 10**18
WAKE_UP = named("<wake-up>")
SERVE, SECRET = Function("serve"), Function("secret_step", "/src/vault/keys.py")
SHARED = [Function(name, line=line) for line, name in enumerate(["load", "price", "render"], 10)]
WAIT_ONLY = Function("await_reply", "/src/wire/socket.py")
# The first state of each is that of its time when no sample fell into it.
ACCOUNT_STATES = {
    "cpu": ["CPU", "CPU", "CPU", "GC"],
    "waking": ["CPU"],
    "poll": ["OTHER", "IDLE", "IO_WAIT"],
    "sleep": ["SLEEP"],
    "gil": ["GIL_WAIT"],
    "gc1": ["GC"],
    None: ["LOCK_WAIT", "SLEEP"],
}
LABEL_KEYS = """
    keys { name: "account" type: LABEL_STRING } keys { name: "gc_generation" }
    keys { name: "by_task" is_essential: true } keys { name: "task_stack" type: LABEL_STACK }
"""


def span(from_ns, to_ns):
    return "--from", f"{from_ns / 1000:.3f}us", "--to", f"{to_ns / 1000:.3f}us"


class Segment(NamedTuple):
    start_ns: int
    duration_ns: int
    weight_ns: int
    thread: int
    node: int
    task_node: int
    state: str
    account: str | None


class Recording:
    """Writes segments, and the samples that they add up to. The trace has their stacks."""

    def __init__(self, trace, segments, has_tasks=False):
        self.trace, self.has_tasks = trace, has_tasks
        self.segments = sorted(segments, key=lambda segment: segment.start_ns)
        self.duration_ns = max(thread.now_ns for thread in trace.threads) + 1

    def count(self, segments):
        rows = defaultdict(Counter)
        for segment, by_task in itertools.product(segments, range(1 + self.has_tasks)):
            _, duration_ns, weight_ns, thread, node, task_node, state, account = segment
            generation = 1 if account == "gc1" else 3 * (state == "GC")
            key = thread, task_node if by_task else node, state, (account, generation, by_task, 0)
            if not account:
                rows[key].update(time=duration_ns, samples=1)
                continue
            is_gc = account == "gc1"
            stand_in = self.trace.node([UNKNOWN, GC][: 1 + is_gc]), ACCOUNT_STATES[account][0]
            rows[thread, *stand_in, (account, int(is_gc), by_task, 0)].update(time=duration_ns)
            if weight_ns:
                rows[key].update(weight=weight_ns, samples=1)
        return rows

    def describe_window(self, segments, from_ns, to_ns):
        trace, sets = self.trace, {None: 0}
        rows = self.count(segments)
        samples = [(*key[:3], number(sets, key[3])) for key in rows]
        starts_ns = [from_ns, *(segment.start_ns for segment in segments)]
        events = [
            (
                *(s.thread, s.node, s.state),
                number(sets, (s.account, 0, 0, s.task_node * self.has_tasks)),
                *(s.start_ns - last_ns, s.duration_ns),
            )
            for s, last_ns in zip(segments, starts_ns, strict=False)
        ]
        labels = [
            [
                (key, value)
                for key, value in enumerate([trace.string(account or ""), *rest])
                if value
            ]
            for account, *rest in list(sets)[1:]
        ]

        def values(name, column, unit="NANOSECONDS"):
            return f'values {{ name: "{name}" unit: VALUE_{unit} value: {list(column)} }}'

        yield f"start_unix_ns: {START_UNIX_NS + from_ns} duration_ns: {to_ns - from_ns}"
        yield f"window_count: 1 sample_hz: {10**9 // PERIOD_NS} has_tasks: {self.has_tasks}"
        yield from trace.describe_functions()
        yield from trace.describe_threads()
        yield f"label_sets {{ size: {[len(pairs) for pairs in labels]} {LABEL_KEYS}"
        yield f"{columns('key value', list(itertools.chain(*labels)))} }}"
        yield f"sample_rows {{ {columns('thread node state label_set', samples)}"
        for name, unit in [
            ("time", "NANOSECONDS"),
            ("weight", "NANOSECONDS"),
            ("samples", "COUNT"),
        ]:
            yield values(name, (sums[name] for sums in rows.values()), unit)
        yield '} events { kind: "segment"'
        yield columns("thread node state label_set start_step_ns duration_ns", events)
        yield values("weight", (segment.weight_ns for segment in segments)) + "}"
        yield from (f'strings: "{text.decode()}"' for text in trace.strings)

    def save(self, path, from_ns=0, to_ns=None):
        """As one window, with the segments that start in it."""
        to_ns = to_ns or self.duration_ns
        segments = [segment for segment in self.segments if from_ns <= segment.start_ns < to_ns]
        path.write_bytes(file_of(encode("\n".join(self.describe_window(segments, from_ns, to_ns)))))
        return Capture(path)


class WeightedRecording(Recording):
    """Three processes, each with a long thread and with brief ones whose accounts are pooled.

    Each process has a function of its own, and a thread that runs nothing but SECRET.
    """

    def __init__(self, seed, has_tasks=False):
        self.choose, self.has_tasks = random.Random(seed), has_tasks
        self.trace, self.segments = Trace(), []
        self.measured_ns = Counter()  # by tid
        self.sampled_names = defaultdict(set)  # by pid
        for pid in (100, 200, 300):
            self.add_thread(f"main-{pid}", pid, pid, 300, start_ns=0)
            self.add_thread(f"hidden-{pid}", pid + 1, pid, 6, [SECRET])
            for tid in range(pid + 2, pid + 6):
                self.add_thread(f"brief-{tid}", tid, pid, self.choose.randint(8, 25))
        self.add_thread("starter", 399, 300, 6, [Function("start_up")], start_ns=0)
        super().__init__(self.trace, self.segments, has_tasks)

    def make_stack(self, pid, state, account):
        functions = [*SHARED, Function(f"only_in_{pid}"), SECRET]
        stack = self.choose.choices(functions, k=self.choose.randint(1, 3))
        stack = [SERVE, *stack] if self.choose.random() < 0.7 else stack
        if account == "waking":
            return [*stack, WAKE_UP]
        return stack + {"GC": [GC], "SLEEP": [WAIT_ONLY]}.get(state, [])

    def put_under_task(self, stack):
        if not self.has_tasks or stack[0] != SERVE:
            return stack
        owner = [task(SERVE, self.choose.choice(["reader", "writer"])), SERVE]
        return owner + [EXECUTOR] * (self.choose.random() < 0.2) + stack[1:]

    def add_thread(self, name, tid, pid, segment_cnt, only_stack=None, start_ns=None):
        choose, trace = self.choose, self.trace
        thread = trace.thread(name, tid, pid)
        thread.now_ns = choose.randrange(1000 * MS) if start_ns is None else start_ns
        for _ in range(segment_cnt):
            account = "cpu" if only_stack else choose.choice(["cpu", "cpu", *ACCOUNT_STATES])
            state = "CPU" if only_stack else choose.choice(ACCOUNT_STATES[account])
            stack = only_stack or self.make_stack(pid, state, account)
            duration_ns = choose.randrange(2 * MS if account == "waking" else 12 * MS)
            duration_ns *= choose.random() > 0.1
            is_sampled = account and choose.random() < 0.5
            weight_ns = (
                choose.choice([PERIOD_NS, choose.randint(1, PERIOD_NS)]) if is_sampled else 0
            )
            nodes = trace.node(stack), trace.node(self.put_under_task(stack))
            self.segments.append(
                Segment(thread.now_ns, duration_ns, weight_ns, thread.index, *nodes, state, account)
            )
            thread.now_ns += duration_ns
            self.measured_ns[tid] += duration_ns
            if is_sampled or not account:
                self.sampled_names[pid].update(function.name for function in stack)
