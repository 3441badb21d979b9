"""Does little but call and return, so that samples fall into every step of changing frames.

Tells which functions really call which, as sys.setprofile sees it. With the argument
"endless", it tells that first, and then works until it is ended.
"""

import gc
import math
import sys
import time

from call_shapes import SYNCHRONOUS
from protocol import run_round, tell

edges = set()


def label(code):
    return getattr(code, "co_qualname", code.co_name)


def note_edge(frame, event, _):
    if event == "call":
        edges.add((label(frame.f_back.f_code), label(frame.f_code)))


def leaf():
    pass


def churn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for shape in SYNCHRONOUS:
            shape(leaf)


def work():
    churn(1.5)
    return {"edges": sorted(edges)}


# A collection can call weak references' callbacks from anywhere.
gc.disable()
sys.setprofile(note_edge)
churn(0.01)
sys.setprofile(None)
if sys.argv[1:] == ["endless"]:
    tell(edges=sorted(edges))
    churn(math.inf)
run_round(work)
