"""Two greenlets take turns, one computing three times as much as the other."""

import random

import greenlet

from protocol import run_round, spin

spent = {"heavy": 0, "light": 0}


def heavy_part():
    spent["heavy"] += spin(random.uniform(0, 0.0006))


def light_part():
    spent["light"] += spin(random.uniform(0, 0.0002))


def heavy():
    while sum(spent.values()) < 1.5:
        heavy_part()
        turns[1].switch()


def light():
    while True:
        light_part()
        turns[0].switch()


def work():
    turns[0].switch()
    return spent


turns = [greenlet.greenlet(heavy), greenlet.greenlet(light)]
run_round(work)
