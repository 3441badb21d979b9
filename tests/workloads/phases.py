"""Goes through phases of random length, and tells when each began and ended."""

import gc
import random
import threading
import time

from protocol import run_round, stolen_seconds

kept = [[] for _ in range(300_000)]


def compute(end):
    """Lasts longer on a busy machine, so that its samples are sure to fill a small history."""
    cpu_end = time.thread_time() + 0.19
    while time.time() < end or time.thread_time() < cpu_end:
        pass


def rest(end):
    time.sleep(end - time.time())


def doze(end):
    while time.time() < end:
        time.sleep(0.001)


def collect(end):
    while time.time() < end:
        gc.collect()


def delegate(end):
    """Its thread has ended by the time that anyone asks."""
    thread = threading.Thread(target=compute, args=[end], name="helper")
    thread.start()
    thread.join()


def work():
    phases, stolen = [], stolen_seconds()
    for function in (delegate, compute, rest, doze, collect):
        start = time.time()
        function(start + random.uniform(0.2, 0.3))
        phases.append({"name": function.__name__, "start": start, "end": time.time()})
    return {"phases": phases, "stolen": stolen_seconds() - stolen}


run_round(work)
