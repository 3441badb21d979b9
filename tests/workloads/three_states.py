"""Computes, collects and waits in a selector by turns, until it is ended."""

import gc
import selectors

from protocol import tell


def compute():
    count = 0
    while count < 400_000:
        count += 1


kept = [[] for _ in range(200_000)]
selector = selectors.DefaultSelector()
selector.register(0, selectors.EVENT_READ)
tell()
while not selector.select(0.02):
    compute()
    gc.collect()
