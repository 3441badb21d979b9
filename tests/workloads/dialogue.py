"""Two threads that wake each other over a socket, with microseconds of work in between."""

import socket
import threading
import time

from protocol import run_round

PARSE_TOTAL_NS = 300_000_000
near, far = socket.socketpair()


def echo():
    while far.recv(1):
        far.send(b"x")


def ask():
    near.send(b"x")
    near.recv(1)


def parse():
    total = 0
    for number in range(200):
        total += number


def work():
    parse_ns = 0
    while parse_ns < PARSE_TOTAL_NS:
        ask()
        # A thread's CPU clock takes a system call, which costs a tenth of what it would time.
        start_ns = time.perf_counter_ns()
        parse()
        parse_ns += time.perf_counter_ns() - start_ns
    return {"parse": parse_ns / 1e9}


threading.Thread(target=echo, daemon=True).start()
run_round(work)
