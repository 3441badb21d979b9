"""Runs calls under another tool: other_tools.py cprofile|settrace|all_ids|late_profiler"""

import cProfile
import sys

from protocol import run_round, spin

tool = sys.argv[1]
seen = []
profiler = cProfile.Profile()


def leaf():
    pass


def on_event(frame, event, argument):
    if event == "call" and frame.f_code is leaf.__code__:
        seen.append(event)


def work():
    leaf()
    if tool == "late_profiler":
        sys.setprofile(on_event)
    for _ in range(99):
        leaf()
    spin(0.1)
    if tool == "cprofile":
        profiler.disable()
    counted = sum(entry.callcount for entry in profiler.getstats() if entry.code is leaf.__code__)
    return {"seen": len(seen) + counted}


if tool == "cprofile":
    profiler.enable()
elif tool == "settrace":
    sys.settrace(on_event)
elif tool == "all_ids":
    sys.settrace(on_event)
    for number in (3, 4):
        sys.monitoring.use_tool_id(number, "another")
run_round(work)
