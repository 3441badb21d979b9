"""Steady work beside thousands of wake-ups a second: wake_ups.py naps|ping_pong|one_cpu"""

import os
import sys
import time

from protocol import run_round, stay_on_one_cpu

there, back = os.pipe(), os.pipe()


def steady():
    total = 0
    for number in range(200_000):
        total += number


def naps():
    for _ in range(500):
        time.sleep(0.00005)


def ping_pong():
    for _ in range(2000):
        os.write(there[1], b"x")
        os.read(back[0], 1)


def work():
    cpu = {steady: 0.0, naps if sys.argv[1] == "naps" else ping_pong: 0.0}
    while cpu[steady] < 1:
        for function in cpu:
            start = time.thread_time()
            function()
            cpu[function] += time.thread_time() - start
    return {function.__name__: seconds for function, seconds in cpu.items()}


# A switch on one CPU is another path through the scheduler than a wake-up from idle.
if sys.argv[1] == "one_cpu":
    stay_on_one_cpu()
if not os.fork():
    os.close(there[1])
    while os.read(there[0], 1):
        os.write(back[1], b"x")
    os._exit(0)
run_round(work)
