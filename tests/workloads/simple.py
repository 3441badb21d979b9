"""Computes and then sleeps, each in a function of its own, in a named thread."""

import sys
import time

from protocol import run_round, run_threads, runqueue_seconds, spin


def compute():
    spin(0.2)


def rest():
    """It sleeps until a deadline, so a wait for a CPU before it blocks shortens the sleep."""
    start, queued = time.monotonic(), runqueue_seconds()
    time.sleep(0.2)
    slept, queued = time.monotonic() - start, runqueue_seconds() - queued
    return {"slept": slept, "blocked": min(0.2, slept - queued)}


def work():
    threads = run_threads(worker=lambda: compute() or rest())
    return {
        **threads["worker"]["result"],
        "version": sys.version.split()[0],
        "jit": hasattr(sys, "_jit") and sys._jit.is_enabled(),
    }


run_round(work)
