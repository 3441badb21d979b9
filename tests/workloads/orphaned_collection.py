"""The first thread ends in the middle of another's collection, and takes the GC probes along."""

import ctypes
import gc
import threading
import time

from protocol import spin, tell

is_collecting = threading.Event()


class Lingerer:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        spin(0.1)
        is_collecting.set()
        # Long enough for a few of the recorder's ticks, at one of which it takes the probes off.
        time.sleep(2)
        spin(0.1)


def collector():
    Lingerer()
    start = time.thread_time()
    gc.collect()
    gc_seconds = time.thread_time() - start
    spin(0.3)
    tell(gc=gc_seconds, cpu=time.thread_time() - gc_seconds)


gc.disable()
threading.Thread(target=collector, name="collector").start()
is_collecting.wait()
ctypes.CDLL(None).pthread_exit(0)
