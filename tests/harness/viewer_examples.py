"""Captures for the tests of pages."""

import random

from .trace_builder import Function, Trace, named, region
from .trace_examples import HOSTILE_NAMES, US

# Each hostile name, and how a page must spell it.
MARKUP_NAMES = [
    "</script><script>document.title='run'</script>",
    "<img src=x onerror=\"document.title='run'\">",
    "<!-- &amp; ]]> @DATA@ a;b",
    "__proto__",
]
SPELLINGS = {
    **{name: name for name in [*HOSTILE_NAMES, *MARKUP_NAMES]},
    "two\nlines": r"two\x0alines",
    "\x1b[2J\r": r"\x1b[2J\x0d",
    b"\xff\x00": r"\xff\x00",
    "gnp.\u202eexe": r"gnp.\u202eexe",
}


class TraceWithExtras(Trace):
    """Also has notes, and says where each process's GC figures came from."""

    def __init__(self, notes=(), gc_sources=None):
        super().__init__()
        self.notes, self.gc_sources = notes, gc_sources or {}

    def describe_threads(self):
        yield from (f"notes: {self.string(note)}" for note in self.notes)
        for line in super().describe_threads():
            for pid, source in self.gc_sources.items():
                if line.startswith(f"processes {{ pid: {pid} "):
                    yield f"{line.removesuffix('}')} gc_source: {source} }}"
                    break
            else:
                yield line


def markup_trace():
    """Each name is that of a function, its file, its thread and a note. The nth takes n us."""
    trace = TraceWithExtras(notes=list(SPELLINGS))
    for n, name in enumerate(SPELLINGS, 1):
        thread = trace.thread(name, tid=n)
        with thread.call(Function(name, name, n)), thread.collection():
            thread.spend(n * US)
    return trace


def tangled_trace():
    """Random calls among a few functions, so with every kind of recursion, region and finalizer."""
    choose = random.Random(1)
    functions = [*map(Function, "abcde"), region("r"), region("s"), named("len", "BUILTIN")]
    trace = Trace()

    def act(thread, depth):
        waits = ["RUNQUEUE"] if thread.collecting else ["IDLE", "IO_WAIT", "GIL_WAIT", "SLEEP"]
        thread.spend(choose.randrange(1, 1000), choose.choice([None, None, choose.choice(waits)]))
        for _ in range(choose.randrange(4) if depth < 6 else 0):
            resumes = int(choose.random() < 0.2)
            with (
                thread.collection()
                if choose.random() < 0.15 and not thread.collecting
                else thread.call(choose.choice(functions), calls=1 - resumes, resumes=resumes)
            ):
                act(thread, depth + 1)

    for tid in (7, 8, 9):
        thread = trace.thread(f"worker {tid}", tid=tid)
        for function in functions[:4] * 2:
            with thread.call(function):
                act(thread, 1)
    return trace


def cut_to(trace, from_ns, to_ns):
    """Leaves the samples that a recording of only this range would have, without calls."""
    trace.samples.clear()
    for thread, node, state, start_ns, duration_ns, _ in trace.timeline:
        kept_ns = min(start_ns + duration_ns, to_ns) - max(start_ns, from_ns)
        trace.samples[thread, node, state].update(time=max(kept_ns, 0))
    return trace


def shop_trace():
    """One millisecond in round shares, so that a test knows where each frame is drawn."""
    trace = Trace()
    thread = trace.thread()
    with thread.call("main"):
        with thread.call("render"):
            thread.spend(100 * US)
            thread.run("escape", 300 * US)
            with thread.call("render"):
                thread.run("escape", 200 * US)
        with thread.call("query"):
            thread.spend(250 * US, "IO_WAIT")
            thread.run("escape", 50 * US)
        thread.spend(100 * US)
    return trace


def crowded_trace():
    """Of 300 threads, each with four functions of its own. The nth thread takes 4n us."""
    trace = Trace()
    for n in range(1, 301):
        thread = trace.thread(f"pool-{n}", tid=1000 + n, pid=1000 + n % 3)
        for k in range(4):
            thread.run(f"task_{n}_{k}", n * US)
    return trace
