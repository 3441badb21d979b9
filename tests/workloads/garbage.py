"""One thread makes garbage, and times collections by gc.callbacks. Another only computes.

With "yielding", finalizers give the GIL away in mid-collection, so the other thread runs while
the interpreter says that it is collecting. With "unforced", the GIL changes hands only when a
thread sleeps, and so never in the callbacks that measure the truth. With "slow_callbacks", it
often changes hands in a callback. With "napping", finalizers wake up so often that it takes much
of the CPU time.
"""

import collections
import gc
import sys
import threading
import time

from protocol import run_round, run_threads

CPU_SECONDS = float(sys.argv[1])
YIELDING = "yielding" in sys.argv
UNFORCED = "unforced" in sys.argv
NAPS_S = [0.00001] * 200 if "napping" in sys.argv else [0.004]
done = threading.Event()
by_thread = collections.defaultdict(float)
generations = [{"cpu": 0, "pauses": 0, "longest": 0} for _ in range(3)]
started = [0.0, 0.0]


def on_collection(phase, info):
    if phase == "start":
        started[0] = time.monotonic()
        started[1] = time.thread_time()
        return
    cpu = time.thread_time() - started[1]
    generation = generations[info["generation"]]
    generation["longest"] = max(generation["longest"], time.monotonic() - started[0])
    generation["cpu"] += cpu
    generation["pauses"] += 1
    by_thread[threading.current_thread().name] += cpu


def linger(phase, info):
    count = 0
    while count < 3000:
        count += 1


class Yielder:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        for nap_s in NAPS_S:
            time.sleep(nap_s)


def allocate(kept):
    for number in range(20000):
        kept.append([number])


def collector():
    while time.thread_time() < CPU_SECONDS:
        kept = []
        for _ in range(10):
            allocate(kept)
            if YIELDING:
                Yielder()
            if UNFORCED:
                time.sleep(0.0005)
    done.set()


def bystander():
    # Integers only: allocating a container could make this thread the one that collects.
    count = 0
    while not done.is_set():
        while count < 20000:
            count += 1
        count = 0
        time.sleep(0.001)


def work():
    gc.collect(0)
    gc.callbacks.append(on_collection)
    if "slow_callbacks" in sys.argv:
        gc.callbacks.append(linger)
    threads = run_threads(collector=collector, bystander=bystander)
    gc.disable()
    return {"threads": threads, "gc": by_thread, "generations": generations}


# Fewer and longer collections, so that the callbacks' own time doesn't blur the truth.
gc.set_threshold(5000, 4, 4)
if UNFORCED and getattr(sys, "_is_gil_enabled", lambda: True)():
    # A free-threaded build collects seldom enough as it is.
    gc.set_threshold(20000, 4, 4)
if "emulated" in sys.argv:
    # The truth also has the probes' traps, and any handover of the GIL in the last callback.
    # Under emulation those take up to milliseconds, so make both rare.
    gc.set_threshold(40000, 1, 1)
if UNFORCED or "emulated" in sys.argv:
    sys.setswitchinterval(1)
run_round(work)
