"""Computes, collects and waits in a selector by turns, until it is ended.

The turns are short, so that a second holds many of each even on a busy machine.
"""

import gc
import selectors

from protocol import tell


def compute():
    count = 0
    while count < 100_000:
        count += 1


kept = [[] for _ in range(50_000)]
selector = selectors.DefaultSelector()
selector.register(0, selectors.EVENT_READ)
tell()
while not selector.select(0.01):
    compute()
    gc.collect()
