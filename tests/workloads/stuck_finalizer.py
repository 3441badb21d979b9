"""A collection never ends, since its finalizer blocks. Others compute: main, and a forked child."""

import gc
import os
import threading
import warnings

from protocol import await_parked, run_round, spin


class Stuck:
    def __del__(self):
        threading.Event().wait()


def collect():
    cycle = Stuck()
    cycle.itself = cycle
    del cycle
    gc.collect()


def work():
    spin(0.5)
    if not os.fork():
        spin(0.3)
        os._exit(0)
    return {"child": os.wait()[0]}


warnings.simplefilter("ignore", DeprecationWarning)
collector = threading.Thread(target=collect, name="collector", daemon=True)
collector.start()
await_parked(collector)
run_round(work)
