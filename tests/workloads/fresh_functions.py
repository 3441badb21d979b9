"""Calls one new function after another, until a file has grown twice: fresh_functions.py FILE"""

import itertools
import os
import sys

from protocol import run_threads, tell

numbers = itertools.count()


def nothing():
    pass


def call_a_new_function():
    exec(compile("pass", f"fresh_{next(numbers)}.py", "exec"))


def call_until_grown():
    sizes = {0}
    while len(sizes) < 3:
        call_a_new_function()
        # Enough to fill the hook's buffer, so that the call is in the kernel's tree at once.
        for _ in range(1000):
            nothing()
        if os.path.exists(sys.argv[1]):
            sizes.add(os.path.getsize(sys.argv[1]))


# The recorder reads this thread's calls first. While it does, the other thread makes more.
for _ in range(10000):
    call_a_new_function()
run_threads(caller=call_until_grown)
tell(count=next(numbers))
