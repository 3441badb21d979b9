"""Short-lived threads want the GIL, and take no lock, while deep stacks use up the walks."""

import _thread
import os
import time


def chatter(depth):
    while not depth:
        time.sleep(0.00001)
    chatter(depth - 1)


def visit():
    for _ in range(20):
        time.sleep(0.0001)


for _ in range(8):
    _thread.start_new_thread(chatter, (300,))
for _ in range(300):
    _thread.start_new_thread(visit, ())
    sum(range(20000))
    time.sleep(0.001)
os._exit(0)
