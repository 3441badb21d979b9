"""Each line of input names a change to make to the heap."""

import collections
import ctypes
import gc
import mmap
import os
import sys
import threading
import types

from protocol import tell

COUNT = 200_000
SIZE = 64 << 20
KEPT = []
LEAK = {}


class Steady:
    def __init__(self):
        self.parts = [None]


class Leaked:
    def __init__(self):
        self.body = b"x" * 600 + os.urandom(1)


def churn():
    """Replaces each object again and again, amid temporaries, while their number stays."""

    def replace():
        # Without the GIL, an object that another thread drops lives on until its maker runs.
        queue = collections.deque(Steady() for _ in range(COUNT))
        is_full.set()
        while True:
            queue.append(Steady())
            queue.popleft()
            {str(number): (number, [number] * number) for number in range(20)}

    is_full = threading.Event()
    threading.Thread(target=replace, daemon=True).start()
    is_full.wait()


def leak():
    LEAK.update((len(LEAK), Leaked()) for _ in range(1000))


def crowd(count=5 * COUNT):
    KEPT.append([Steady() for _ in range(count)])
    KEPT.append([{"body": Leaked()} for _ in range(count // 20)])


def small_crowd():
    """Still larger than a leak, both by type and by holder."""
    crowd(COUNT // 2)


def fragment():
    KEPT.append([b"%0450d" % number for number in range(SIZE // 512)][::4])


def call_malloc():
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    ctypes.memset(malloc(SIZE), 1, SIZE)


def share():
    KEPT.append(mmap.mmap(-1, SIZE))
    ctypes.memset(ctypes.addressof(ctypes.c_char.from_buffer(KEPT[-1])), 1, SIZE)


def leave_untouched():
    KEPT.append(bytes(SIZE))


def make_arrays():
    import numpy

    full = numpy.ones((SIZE // 8 // 1024, 1024), order="F")
    objects = numpy.array([Steady() for _ in range(1000)])
    KEPT.extend([full, full[::2], full.T, numpy.zeros(SIZE // 8), objects])


def count_tracked():
    """Types whose every object the collector tracks."""
    import argparse  # noqa: F401

    kinds = [types.FunctionType, types.ModuleType, types.CellType, property, set]
    gc.collect()
    return {kind.__name__: list(map(type, gc.get_objects())).count(kind) for kind in kinds}


def name_oddly():
    KEPT.append(type("\x1b[2J\n->", (), {})())
    setattr(KEPT[-1], "hunter2@example.com", [Steady()])


tell(count=COUNT, size=SIZE)
for line in sys.stdin:
    tell(**globals()[line.strip()]() or {})
