"""Two threads wait for each other's lock. On go, a third takes the GIL and never lets it go."""

import itertools
import os
import threading
import time
import traceback

from protocol import await_go, await_parked, tell

locks = [threading.Lock(), threading.Lock()]
both_hold_one = threading.Barrier(2)


def take_both(first, second):
    with first:
        both_hold_one.wait()
        with second:
            pass


def tick():
    while True:
        time.sleep(0.001)


def hog():
    stack = [(f.filename, f.name, f.lineno + (f.name == "hog")) for f in traceback.extract_stack()]
    tell(stack=stack, tid=threading.get_native_id()), any(itertools.repeat(False))


def start(name, target, *arguments):
    thread = threading.Thread(target=target, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


await_parked(start("left", take_both, *locks), start("right", take_both, *reversed(locks)))
tell(pid=os.getpid())
await_go()
start("ticker", tick)
start("hog", hog)
await_go()
