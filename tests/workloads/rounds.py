"""On each go: computes, collects and sleeps, and tells what that took by its own clocks."""

import gc
import os
import time

from protocol import await_go, runqueue_seconds, spin, tell

COLLECTIONS = 7


def compute():
    return spin(0.6)


def rest():
    """It sleeps until a deadline, so a wait for a CPU before it blocks shortens the sleep."""
    start, queued = time.monotonic(), runqueue_seconds()
    time.sleep(0.5)
    slept, queued = time.monotonic() - start, runqueue_seconds() - queued
    return {"slept": slept, "blocked": min(0.5, slept - queued)}


gc.disable()
tell(pid=os.getpid())
while True:
    await_go()
    start = time.thread_time()
    computed = compute()
    for _ in range(COLLECTIONS):
        gc.collect()
    rested = rest()
    tell(computed=computed, cpu=time.thread_time() - start, collections=COLLECTIONS, **rested)
