"""Grows at a steady pace from its go: climb.py BYTES_PER_SECOND PAUSE_AT_BYTES

The pace goes by the clock, so it makes up for time in which it had no CPU. At that resident size it
answers, and it grows further only at the next go.
"""

import mmap
import sys
import time

from protocol import await_go, run_round

BYTES_PER_S, PAUSE_AT_BYTES = map(int, sys.argv[1:])
kept = []


class Grown:
    __slots__ = ("a", "b", "c", "d")


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * mmap.PAGESIZE


def climb(top_bytes):
    start, start_bytes = time.monotonic(), resident_bytes()
    while (size := resident_bytes()) < top_bytes:
        if size > start_bytes + (time.monotonic() - start) * BYTES_PER_S:
            time.sleep(0.02)
        else:
            kept.append([Grown() for _ in range(2000)])
    return {}


run_round(lambda: climb(PAUSE_AT_BYTES))
climb(2 * PAUSE_AT_BYTES)
await_go()
