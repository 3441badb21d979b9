"""On each go: computes, collects and sleeps, and tells what that took by its own clocks."""

import gc
import os
import time

from protocol import await_go, spin, tell

COLLECTIONS = 7


def compute():
    return spin(0.6)


def rest():
    start = time.monotonic()
    time.sleep(0.5)
    return time.monotonic() - start


gc.disable()
tell(pid=os.getpid())
while True:
    await_go()
    start = time.thread_time()
    computed = compute()
    for _ in range(COLLECTIONS):
        gc.collect()
    slept = rest()
    tell(computed=computed, cpu=time.thread_time() - start, slept=slept, collections=COLLECTIONS)
