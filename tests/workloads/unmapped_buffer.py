"""Takes the hook's buffer out of the page tables, as reclaim would, while it holds events."""

import ctypes
import time

MADV_DONTNEED = 4
PAGE = 4096


def meanwhile():
    pass


def later():
    pass


with open("/proc/self/maps") as maps:
    (block,) = (int(line.split("-")[0], 16) for line in maps if "/dev/zero" in line)
# See struct block.
first_buffer = block + 64
written = ctypes.c_uint64.from_address(first_buffer)
madvise = ctypes.CDLL(None).madvise
while not 300 < written.value % 1024 < 330:
    (lambda: None)()
for _ in range(200):
    meanwhile()
    # On each round, since a sample may replay the events at any moment.
    madvise(ctypes.c_void_p(block + PAGE), ctypes.c_size_t(3 * PAGE), MADV_DONTNEED)
time.sleep(0.2)
for _ in range(10_000):
    later()
