"""A thread for each call shape computes, sleeps and then blocks for good, all on one line.

On that same line it asks Python for its stack, which is the truth that it tells.
"""

import functools
import threading
import time
from traceback import extract_stack

from call_shapes import ALL
from protocol import await_parked, run_round

arrived, forever = threading.Lock(), threading.Lock()
stacks = {}


def stop_here(name, armed):
    # Only C functions are called, so this frame is the leaf throughout.
    keep, burn, nap = stacks.setdefault, functools.partial(sum, range(2000000)), time.sleep
    if armed:
        keep(name, extract_stack()), burn(), nap(0.01), arrived.release(), forever.acquire()


def visit(shape):
    # Often enough for the interpreter to specialise the calls.
    for count in range(101):
        shape(functools.partial(stop_here, shape.__name__, count == 100))


def work():
    forever.acquire()
    arrived.acquire()
    for shape in ALL:
        thread = threading.Thread(target=visit, args=(shape,), name=shape.__name__, daemon=True)
        thread.start()
        arrived.acquire()
        await_parked(thread)
    return {name: [(f.filename, f.name, f.lineno) for f in stack] for name, stack in stacks.items()}


run_round(work)
