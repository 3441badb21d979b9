"""Sleeps tens of thousands of times a second in two places, and once, in between, for long."""

import ctypes
import random
import time

from protocol import run_round, run_threads

PR_SET_TIMERSLACK = 29
spent = {"often": 0, "seldom": 0, "once": 0}


def often():
    for _ in range(random.randrange(40)):
        time.sleep(0.00002)


def seldom():
    time.sleep(0.0004)


def once():
    time.sleep(0.1)


def timed(function):
    """Counts the time off the CPU."""
    start = time.monotonic() - time.thread_time()
    function()
    spent[function.__name__] += time.monotonic() - time.thread_time() - start


def storm():
    ctypes.CDLL(None).prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0)
    for half in range(2):
        end = time.monotonic() + 2
        while time.monotonic() < end:
            timed(often)
            timed(seldom)
        if not half:
            timed(once)
    return spent


run_round(lambda: run_threads(storm=storm))
