"""Two greenlets in the same functions. One computes right after each switch, with no call."""

import time

import greenlet

from protocol import run_round

ROUNDS = 50
spent = {"heavy": 0.0}


def leaf():
    pass


def hand_over(other):
    leaf()
    turns[other].switch()


def heavy():
    for _ in range(ROUNDS):
        turns[1].switch()
        start = time.thread_time()
        for _ in range(100_000):
            pass
        spent["heavy"] += time.thread_time() - start
        hand_over(1)


def light():
    while True:
        hand_over(0)


def work():
    turns[0].switch()
    leaf()
    return spent


turns = [greenlet.greenlet(heavy), greenlet.greenlet(light)]
run_round(work)
