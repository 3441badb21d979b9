"""Runs a module's work() for a tracer, and then for cProfile.

counted.py MODULE [--builtins] [--together]: with --together, cProfile runs in the first round too.
"""

import cProfile
import gc
import importlib
import sys
from collections import Counter

from protocol import await_go, tell


def label(code):
    if isinstance(code, str):
        return code
    return f"{code.co_filename}:{code.co_firstlineno}:{code.co_name}"


def count_with_cprofile():
    profiler = cProfile.Profile()
    profiler.enable(builtins="--builtins" in sys.argv)
    work()
    profiler.disable()
    counts = Counter()
    for entry in profiler.getstats():
        rows = [(f"{label(entry.code)} -> {label(row.code)}", row) for row in entry.calls or []]
        for key, row in [(label(entry.code), entry), *rows]:
            counts[f"{key} calls"] += row.callcount
            counts[f"{key} primitive"] += row.callcount - row.reccallcount
    return +counts


work = importlib.import_module(sys.argv[1]).work
# Collections would run finalizers at other places in each run. The first run fills the caches.
gc.disable()
work()
tell()
await_go()
count_with_cprofile() if "--together" in sys.argv else work()
tell()
await_go()
tell(**count_with_cprofile())
await_go()
