"""Collects cycles whose finalizers compute, and also frees such objects by reference count."""

import gc
import threading

from protocol import run_round, spin


class Slow:
    def __del__(self):
        spin(0.02)


def by_collection():
    for _ in range(10):
        cycle = Slow()
        cycle.itself = cycle
        del cycle
        gc.collect()


def by_reference_count():
    for _ in range(10):
        Slow()


def work():
    by_collection()
    by_reference_count()
    return {}


gc.disable()
# A thread that a stop-the-world pause has no need to wake.
threading.Thread(target=threading.Event().wait, daemon=True).start()
run_round(work)
