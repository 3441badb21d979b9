"""Now and then a wait of 30 ms, amid thousands of brief ones on the same socket."""

import os
import socket
import time

from protocol import run_round

ours, theirs = socket.socketpair()


def cache_get():
    for _ in range(5000):
        ours.send(b"x")
        ours.recv(1)


def slow_query():
    ours.send(b"s")
    ours.recv(1)


def work():
    wall = {cache_get: 0.0, slow_query: 0.0}
    for _ in range(15):
        for function in wall:
            start = time.perf_counter()
            function()
            wall[function] += time.perf_counter() - start
    return {function.__name__: seconds for function, seconds in wall.items()}


if not os.fork():
    ours.close()
    while message := theirs.recv(1):
        if message == b"s":
            time.sleep(0.03)
        theirs.send(b"x")
    os._exit(0)
run_round(work)
