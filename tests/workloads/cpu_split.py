"""Spends about 60, 30 and 10% of its CPU in three functions, in phases of random length."""

import random
import time

from protocol import run_round, spin


def large():
    return spin(random.uniform(0, 0.012))


def medium():
    return spin(random.uniform(0, 0.006))


def small():
    return spin(random.uniform(0, 0.002))


def work():
    spent = {"large": 0, "medium": 0, "small": 0}
    end = time.thread_time() + 2.5
    while time.thread_time() < end:
        for function in (large, medium, small):
            spent[function.__name__] += function()
    return spent


run_round(work)
