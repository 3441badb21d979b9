"""Functions that sleep, spin, collect and idle among thousands of other calls."""

import asyncio
import gc
import threading
import time

from protocol import run_round, runqueue_seconds, stolen_seconds

truth = {}


def tiny():
    pass


def crowd():
    for _ in range(2777):
        tiny()


def sleeps_and_spins():
    start, start_cpu = time.monotonic(), time.thread_time()
    time.sleep(0.2)
    while time.thread_time() - start_cpu < 0.1:
        for _ in range(20_000):
            pass
    truth.update(wall=time.monotonic() - start, cpu=time.thread_time() - start_cpu)


class Cycle:
    def __init__(self):
        self.me = self

    def __del__(self):
        pass


def collects():
    Cycle()
    start = time.thread_time()
    for _ in range(3):
        gc.collect()
    truth["gc"] = time.thread_time() - start


def idles():
    loop.run_until_complete(asyncio.sleep(0.15))


def body():
    stolen = stolen_seconds()
    for step in (sleeps_and_spins, collects, idles):
        crowd()
        step()
    crowd()
    truth.update(
        thread_cpu=time.thread_time(), runqueue=runqueue_seconds(), stolen=stolen_seconds() - stolen
    )


def work():
    thread = threading.Thread(target=body, name="worker")
    start = time.monotonic()
    thread.start()
    thread.join()
    return {**truth, "lifetime": time.monotonic() - start}


gc.disable()
heap = [[number] for number in range(400_000)]
loop = asyncio.new_event_loop()
run_round(work)
