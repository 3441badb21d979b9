"""Computes and then sleeps, each in a function of its own, in a named thread."""

import sys
import time

from protocol import run_round, run_threads, spin


def compute():
    spin(0.2)


def rest():
    time.sleep(0.2)


def work():
    run_threads(worker=lambda: (compute(), rest()))
    return {
        "version": sys.version.split()[0],
        "jit": hasattr(sys, "_jit") and sys._jit.is_enabled(),
    }


run_round(work)
