"""Computes and then sleeps, each in a function of its own, in a named thread."""

import sys
import time

from protocol import run_round, run_threads, spin


def compute():
    spin(0.2)


def rest():
    start = time.monotonic()
    time.sleep(0.2)
    return time.monotonic() - start


def work():
    threads = run_threads(worker=lambda: compute() or rest())
    return {
        "slept": threads["worker"]["result"],
        "version": sys.version.split()[0],
        "jit": hasattr(sys, "_jit") and sys._jit.is_enabled(),
    }


run_round(work)
