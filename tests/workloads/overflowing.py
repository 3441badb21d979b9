"""Stacks that are too deep, or too many: overflowing.py deep|wide"""

import sys
import time

from protocol import run_round, spin

DEPTH = 3000
LEVELS = 10


def descend(left):
    if left:
        descend(left - 1)
    else:
        spin(0.05)
        time.sleep(0.05)


def left(levels):
    if levels:
        left(levels - 1)
        right(levels - 1)


def right(levels):
    if levels:
        left(levels - 1)
        right(levels - 1)
    else:
        time.sleep(0.0001)


def afterwards():
    pass


def work():
    afterwards()
    start = time.monotonic()
    descend(DEPTH - 1) if sys.argv[1] == "deep" else left(LEVELS)
    elapsed = time.monotonic() - start
    afterwards()
    return {"elapsed": elapsed}


sys.setrecursionlimit(2 * DEPTH)
run_round(work)
