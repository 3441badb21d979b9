"""Half of the CPU is spent in one thread, and half in 1,200 that each run for under 2 ms.

A third of those collect garbage instead of computing: thread_per_request.py thread|fork
"""

import gc
import os
import random
import sys
import threading
import time

from protocol import run_round, spin

results = os.pipe()
gc.freeze()
kept = [[number] for number in range(8000)]


def handle(number):
    start = time.thread_time()
    if number % 3:
        spin(random.uniform(0.001, 0.002))
    else:
        while time.thread_time() - start < 0.001:
            gc.collect()
    return time.thread_time() - start


def answer(number):
    os.write(results[1], f"{handle(number):20.9f}".encode())


def dispatch(number):
    if sys.argv[1] == "thread":
        thread = threading.Thread(target=answer, args=(number,))
        thread.start()
        thread.join()
    elif not os.fork():
        answer(1)
        os._exit(0)
    else:
        os.wait()
    return float(os.read(results[0], 20))


def background():
    return spin(random.uniform(0.001, 0.002))


def work():
    spent = [(dispatch(number), background()) for number in range(1200)]
    handled, behind = zip(*spent)
    return {"handle": sum(handled), "background": sum(behind), "gc": sum(handled[::3])}


gc.disable()
run_round(work)
