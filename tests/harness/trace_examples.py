"""Traces whose right answers are known: from cProfile, or because they are scripted."""

import cProfile
import sys

from .trace_builder import Function, Trace, named, region

US = 1000


class Program:
    """Runs on a clock of its own, so that two profilers must agree to the nanosecond."""

    def __init__(self):
        self.now_ns = 0

    def fib(self, n):
        self.now_ns += 3
        return n if n < 2 else self.fib(n - 1) + self.fib(n - 2)

    def even(self, n):
        self.now_ns += 50
        return n == 0 or self.odd(n - 1)

    def odd(self, n):
        self.now_ns += 700
        self.fib(n)
        return n != 0 and self.even(n - 1)

    def walk(self, depth):
        self.now_ns += 11
        yield depth
        if depth:
            yield from self.walk(depth - 1)
        self.now_ns += 13

    def weigh(self, item):
        self.now_ns += 170
        return self.fib(item)

    def fails(self):
        self.now_ns += 19
        raise ValueError

    def instant(self):
        pass

    def main(self):
        self.now_ns += 1000
        self.fib(10)
        self.even(7)
        self.odd(2)
        sorted(self.walk(3), key=self.weigh)
        try:
            self.fails()
        except ValueError:
            self.instant()


def function_of(code):
    if isinstance(code, str):
        return named(code, "BUILTIN")
    return Function(code.co_qualname, code.co_filename, code.co_firstlineno)


def trace_program():
    program, trace, seen_frames = Program(), Trace(), set()
    thread = trace.thread()

    def on_event(frame, event, argument):
        if frame.f_code is trace_program.__code__:
            return
        if program.now_ns > thread.now_ns:
            thread.spend(program.now_ns - thread.now_ns)
        if event == "call":
            is_resume = frame in seen_frames
            seen_frames.add(frame)
            thread.enter(function_of(frame.f_code), int(not is_resume), int(is_resume))
        elif event == "c_call":
            thread.enter(function_of(f"<built-in method builtins.{argument.__name__}>"))
        else:
            thread.leave()

    sys.setprofile(on_event)
    program.main()
    sys.setprofile(None)
    return trace


def cprofile_program():
    """Returns cProfile's own pstats dictionary, in nanoseconds and with qualified names."""
    program = Program()
    profiler = cProfile.Profile(lambda: program.now_ns, 1.0)
    profiler.runcall(program.main)
    profiler.create_stats()

    def qualify(key):
        return key if key[0] == "~" else (*key[:2], f"Program.{key[2]}")

    return {
        qualify(key): (*entry[:4], {qualify(caller): edge for caller, edge in entry[4].items()})
        for key, entry in profiler.stats.items()
        if "_lsprof" not in key[2]
    }


def server_trace():
    """With waits, a collection, a finalizer, regions, and a call that was open at the start."""
    trace = Trace()
    main = trace.thread("MainThread", tid=7, switches=5)
    with main.call("serve", calls=0):
        main.spend(10 * US)
        main.run("select", 4000 * US, "IDLE")
        for _ in range(2):
            with main.call("handle"):
                main.spend(100 * US)
                with main.call(region("db")):
                    main.spend(20 * US)
                    main.run("query", 300 * US, "IO_WAIT")
                with main.collection():
                    main.spend(50 * US)
                    main.spend(1 * US, "RUNQUEUE")
                    main.run("Row.__del__", 7 * US)
    main.run(named("<tracing overhead>"), 3 * US, calls=0)

    worker = trace.thread("worker", tid=9, switches=2)
    with worker.call("work"):
        worker.run("query", 900 * US)
        worker.spend(30 * US, "SLEEP")
    worker.run("query", 5 * US)

    trace.thread("child", tid=8, pid=8, switches=40).run("accept", 2000 * US, "LOCK_WAIT")
    return trace


HOSTILE_NAMES = [
    "two\nlines",
    "\x1b[2J\r",
    "(1) alias",
    "(2)",
    " spaced",
    "spaced",
    "",
    'a "quote" \\ # é',
    b"\xff\x00",
]


def hostile_trace():
    """Each name is that of a function and of its file. The nth takes n microseconds."""
    trace = Trace()
    thread = trace.thread("main\n\x1b[2J")
    with thread.call("main"):
        for n, name in enumerate(HOSTILE_NAMES, 1):
            thread.run(Function(name, name, -n), n * US)
    return trace
