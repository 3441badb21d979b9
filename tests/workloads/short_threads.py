"""Starts 60 threads, a few at a time. Each lives briefly, in a function named after it."""

import ctypes
import threading

from protocol import run_round, spin

# time.sleep fixes its deadline first, so a thread that is preempted before it blocks sleeps less.
scope = {"spin": spin, "usleep": ctypes.CDLL(None).usleep}
for number in range(60):
    exec(f"def job_{number}(): spin(0.01); usleep(50_000)", scope)


def work():
    names = {}
    for first in range(0, 60, 3):
        threads = [
            threading.Thread(target=scope[f"job_{number}"], name=f"job_{number}")
            for number in range(first, first + 3)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
            names[thread.name] = thread.native_id
    return names


run_round(work)
