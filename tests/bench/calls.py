"""Times a loop of calls: calls.py COUNT. Each line of input says how: plain or cprofile.

It answers with nanoseconds of CPU time for each call, which leaves out what the host stole.
"""

import cProfile
import json
import sys
import time

import pitviper  # noqa: F401

CALL_COUNT = int(sys.argv[1])
DEPTH = 20


def leaf(number):
    return number


def branch(number):
    return leaf(number) + leaf(number)


def many_calls(depth):
    if depth:
        return many_calls(depth - 1)
    for number in range(CALL_COUNT // 3):
        branch(number)
    return None


def timed():
    start = time.thread_time_ns()
    many_calls(DEPTH)
    return (time.thread_time_ns() - start) / CALL_COUNT


print("{}", flush=True)
for line in sys.stdin:
    print(
        json.dumps(cProfile.Profile().runcall(timed) if "cprofile" in line else timed()), flush=True
    )
