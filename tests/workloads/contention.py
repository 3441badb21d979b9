"""Three threads compete for one CPU, without the GIL, and nap in between."""

import functools
import hashlib
import os
import random
import time

from protocol import run_round, run_threads

BLOCK = bytes(1 << 20)


def hash_and_nap(rounds, nap_seconds):
    for _ in range(rounds):
        hashlib.sha1(BLOCK)
        if nap_seconds:
            time.sleep(random.uniform(0, nap_seconds))


os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
run_round(
    lambda: run_threads(
        steady=functools.partial(hash_and_nap, 1200, 0),
        restless=functools.partial(hash_and_nap, 800, 0.0005),
        drowsy=functools.partial(hash_and_nap, 300, 0.01),
    )
)
