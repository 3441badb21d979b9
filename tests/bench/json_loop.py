"""Each go parses some JSON many times. With a number of MiB, it first fills a heap that large."""

import gc
import json
import sys
import time

import pitviper  # noqa: F401

from protocol import await_go, tell

TEXT = json.dumps([{"id": n, "name": f"item {n}", "tags": ["a", str(n)]} for n in range(200)])


class Order:
    def __init__(self, number):
        self.number, self.name, self.lines = number, f"order {number}", [{"price": number / 3}]


def resident_mib():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) / 256


gc.disable()
orders = []
while sys.argv[1:] and resident_mib() < int(sys.argv[1]):
    orders += map(Order, range(100_000))
tell(orders=len(orders))
while True:
    await_go()
    start = time.perf_counter()
    for _ in range(100):
        json.loads(TEXT)
    tell(seconds=time.perf_counter() - start)
