"""Calls one new function after another, until a file has grown twice: fresh_functions.py FILE"""

import itertools
import os
import sys
import time

from protocol import run_threads, tell

# A chunk is made every 4 s, and only the calls around that moment matter.
REST_S = 2.5

start_s = time.monotonic()
numbers = itertools.count()


def nothing():
    pass


def call_a_new_function():
    exec(compile("pass", f"fresh_{next(numbers)}.py", "exec"))


def file_size():
    return os.path.getsize(sys.argv[1]) if os.path.exists(sys.argv[1]) else 0


def call_until_grown():
    earlier_size = file_size()
    while file_size() == earlier_size:
        call_a_new_function()
        # Enough to fill the hook's buffer, so that the call is in the kernel's tree at once.
        for _ in range(1000):
            nothing()


def call_during_two_chunks():
    """A chunk that is written during a rest doesn't count."""
    time.sleep(max(0, start_s + REST_S - time.monotonic()))
    call_until_grown()
    time.sleep(REST_S)
    call_until_grown()


# The recorder reads this thread's calls first. While it does, the other thread makes more.
for _ in range(10000):
    call_a_new_function()
run_threads(caller=call_during_two_chunks)
tell(count=next(numbers))
