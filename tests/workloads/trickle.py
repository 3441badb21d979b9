"""A thread that is busy at first, and then runs too little for a sample in most short windows."""

import gc
import time

from protocol import run_round, run_threads, spin


def trickle():
    spin(0.2)
    for _ in range(8):
        time.sleep(0.1)
        spin(0.002)


gc.disable()
run_round(lambda: run_threads(quiet=trickle, collector=gc.collect))
