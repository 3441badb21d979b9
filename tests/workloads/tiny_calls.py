"""A function that only makes tiny calls, and says how much CPU time that took: tiny_calls.py N"""

import sys
import time

from protocol import await_go, tell


def tiny():
    pass


def many_calls():
    for _ in range(int(sys.argv[1])):
        tiny()


tell()
while True:
    await_go()
    start = time.thread_time()
    many_calls()
    tell(cpu=time.thread_time() - start)
