"""Long sleeps, long collections and computing, all of which a window's end can fall into."""

import gc
import threading
import time

from protocol import await_parked, run_round, run_threads, spin

kept = [[number] for number in range(1500000)]


def busy():
    for _ in range(4):
        spin(0.25)
        time.sleep(0.17)
        gc.collect()


def napper():
    time.sleep(0.9)


parked = threading.Thread(target=threading.Event().wait, name="parked", daemon=True)
parked.start()
await_parked(parked)
gc.disable()
run_round(lambda: {**run_threads(busy=busy), **run_threads(napper=napper)})
