"""Two of gevent's greenlets that compute and sleep in turn: gevent_workers.py LOOP BACKEND"""

import os
import random
import sys
import time

os.environ["GEVENT_LOOP"] = sys.argv[1]
os.environ["GEVENT_BACKEND"] = sys.argv[2]

import gevent

from protocol import run_round, runqueue_seconds, spin

ROUND_COUNT = 150
spent = {"heavy": 0, "light": 0}


def heavy_part():
    spent["heavy"] += spin(random.uniform(0, 0.003))


def light_part():
    spent["light"] += spin(random.uniform(0, 0.001))


def heavy():
    for _ in range(ROUND_COUNT):
        heavy_part()
        gevent.sleep(0.003)


def light():
    for _ in range(ROUND_COUNT):
        light_part()
        gevent.sleep(0.004)


def blocked_seconds():
    return time.monotonic() - time.thread_time() - runqueue_seconds()


def work():
    start = blocked_seconds()
    gevent.joinall([gevent.spawn(heavy), gevent.spawn(light)])
    return {"spent": spent, "blocked": blocked_seconds() - start, "rounds": ROUND_COUNT}


gevent.sleep(0.001)
run_round(work)
