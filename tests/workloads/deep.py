"""Computes, then sleeps, under a stack of exactly so many frames: deep.py FRAMES"""

import sys
import time
import traceback

from protocol import run_round, spin


def descend(levels):
    if levels > 1:
        return descend(levels - 1)
    time.sleep(0.3)
    return {"cpu": spin(0.3), "frames": len(traceback.extract_stack())}


def work():
    return descend(int(sys.argv[1]) - len(traceback.extract_stack()))


sys.setrecursionlimit(10000)
run_round(work)
