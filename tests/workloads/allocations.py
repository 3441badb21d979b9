"""Each line of input names a way to allocate. So does each argument, and it then exits."""

import ctypes
import json
import os
import sys
import threading
import tracemalloc

from protocol import tell

MB = 1_000_000
CACHE = []


def parse():
    return json.loads(json.dumps([{"k": number} for number in range(200)]))


def scratch():
    return len(b"y" * (200 * MB))


def remember():
    CACHE.append(b"x" * MB)


def leak():
    """150 MB, beside a larger block that is freed at once."""
    for turn in range(150):
        parse()
        remember()
        if turn == 100:
            scratch()


def make_kept(number):
    return b"%0200d" % number


def make_passing(number):
    return b"%0200d" % number


def leak_small():
    """Each kept object fills the hole that a passing one of its size has left."""
    for number in range(200_000):
        make_passing(number), make_passing(number)
        CACHE.append(make_kept(number))


def leak_small_traced():
    tracemalloc.start()
    leak_small()
    sizes = tracemalloc.take_snapshot().statistics("lineno")
    tracemalloc.stop()
    return {"line": sizes[0].traceback[0].lineno, "size": sizes[0].size}


def in_threads():
    def keep_40():
        CACHE.extend(b"t" * (4 * MB) for _ in range(10))

    threads = [threading.Thread(target=keep_40) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def in_child():
    pid = os.fork()
    if not pid:
        CACHE.clear()
        CACHE.append(b"c" * (30 * MB))
        os._exit(0)
    os.waitpid(pid, 0)
    return {"child": pid}


def keep_40():
    CACHE.append(b"k" * (40 * MB))


def forget():
    CACHE.clear()


def call_malloc():
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    ctypes.memset(malloc(60 * MB), 1, 60 * MB)


def make_arrays():
    import numpy

    CACHE.append(numpy.ones(5 * MB))
    numpy.zeros(10 * MB).sum()


def allocators():
    """The address of each one's malloc()."""
    found = []
    for domain in range(3):
        allocator = (ctypes.c_void_p * 5)()
        ctypes.pythonapi.PyMem_GetAllocator(domain, allocator)
        found.append(allocator[1])
    return {"functions": found}


def start_tracemalloc():
    tracemalloc.start()


def spike_and_exit():
    scratch()
    with open("/proc/self/status") as file:
        tell(peak=next(int(line.split()[1]) * 1024 for line in file if "VmHWM" in line))
    os._exit(0)


def stop_tracemalloc():
    tracemalloc.stop()


for name in sys.argv[1:]:
    globals()[name]()
if not sys.argv[1:]:
    tell()
    for line in sys.stdin:
        tell(**globals()[line.strip()]() or {})
