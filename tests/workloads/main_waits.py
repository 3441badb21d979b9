"""A main thread that waits in one way, beside a thread that makes calls: main_waits.py WAY

Each go tells how often the wait has ended early.
"""

import asyncio
import ctypes
import os
import select
import socket
import sys
import termios
import threading
import time
import tty

from protocol import await_go, blocking_call, tell

libc = ctypes.CDLL(None)
never_readable, _ = os.pipe()
early_count = 0


def leaf():
    pass


def in_uvloop():
    import uvloop

    uvloop.new_event_loop().run_forever()


def in_gevent():
    import gevent

    gevent.sleep(1000)


def spinning():
    while True:
        pass


def alternating():
    """Python's own wait, and then at once one that a signal would cut short."""
    while True:
        time.sleep(0.0002)
        if libc.usleep(200):
            return


def short_c_sleeps():
    while not libc.usleep(100):
        pass


def long_write():
    """Nobody reads, so it has written a part when it blocks."""
    os.write(os.pipe()[1], bytes(1 << 20))


def on_socket(call):
    ours, theirs = socket.socketpair()
    theirs.send(b"half")
    call(ours)


def half_a_raw_read():
    """As from a serial port: it has one byte of two when it blocks."""
    theirs, ours = os.openpty()
    tty.setraw(ours)
    settings = termios.tcgetattr(ours)
    settings[tty.CC][termios.VMIN] = 2
    termios.tcsetattr(ours, termios.TCSANOW, settings)
    os.write(theirs, b"a")
    os.read(ours, 2)


WAYS = {
    "raw_terminal": half_a_raw_read,
    "terminal": lambda: os.read(os.openpty()[1], 80),
    "long_write": long_write,
    "long_send": lambda: on_socket(lambda ours: ours.send(bytes(1 << 24))),
    "whole_recv": lambda: on_socket(lambda ours: ours.recv(8, socket.MSG_WAITALL)),
    "sleep": lambda: time.sleep(1000),
    "event": threading.Event().wait,
    "read": lambda: os.read(never_readable, 1),
    "select": lambda: select.select([never_readable], [], []),
    "accept": lambda: socket.create_server(("127.0.0.1", 0)).accept(),
    "asyncio": lambda: asyncio.new_event_loop().run_forever(),
    "uvloop": in_uvloop,
    "gevent": in_gevent,
    "spinning": spinning,
    "alternating": alternating,
    "short_c_sleeps": short_c_sleeps,
    "c_sleep": lambda: libc.sleep(1000),
    "c_read": lambda: libc.read(never_readable, ctypes.create_string_buffer(1), 1),
    "c_poll": lambda: libc.poll(None, 0, 1_000_000),
}


def serve():
    while sys.argv[1] != "spinning" and blocking_call(os.getpid()) is None:
        time.sleep(0.01)
    while True:
        is_traced = "pitviper" in sys.modules and sys.modules["pitviper"].is_running()
        leaf()
        tell(early=early_count, is_traced=is_traced)
        await_go()


threading.Thread(target=serve, daemon=True).start()
while True:
    WAYS[sys.argv[1]]()
    early_count += 1
