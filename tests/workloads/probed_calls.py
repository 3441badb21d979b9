"""On each go, makes many tiny calls and tells the CPU time that they took."""

import time

from protocol import await_go, tell


def tiny():
    pass


tell()
while True:
    await_go()
    start = time.process_time()
    for _ in range(200_000):
        tiny()
    tell(cpu=time.process_time() - start)
