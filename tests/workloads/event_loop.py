"""An event loop that computes and waits in turn: event_loop.py epoll|poll|select|uvloop SECONDS"""

import asyncio
import random
import selectors
import socket
import sys
import time

from protocol import run_round, run_threads, spin

SELECTORS = {
    "epoll": selectors.EpollSelector,
    "poll": selectors.PollSelector,
    "select": selectors.SelectSelector,
}


def new_loop(kind):
    if kind == "uvloop":
        import uvloop

        return uvloop.new_event_loop()
    return asyncio.SelectorEventLoop(SELECTORS[kind]())


def read_with_timeout():
    """Blocks the loop in poll(), which is not idling. Returns for how long."""
    start = time.monotonic()
    quiet, other_end = socket.socketpair()
    with quiet, other_end:
        quiet.settimeout(0.2)
        try:
            quiet.recv(1)
        except socket.timeout:
            return time.monotonic() - start
    raise AssertionError("nothing was sent")


async def serve():
    end = time.monotonic() + float(sys.argv[2])
    while time.monotonic() < end:
        spin(random.uniform(0, 0.002))
        await asyncio.sleep(random.uniform(0, 0.004))
    return read_with_timeout() if "blocking" in sys.argv else 0


loop = new_loop(sys.argv[1])
run_round(lambda: run_threads(loop=lambda: loop.run_until_complete(serve())))
