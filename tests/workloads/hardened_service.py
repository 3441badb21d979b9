"""A service under its own load and a seccomp filter: hardened_service.py FILTER

It answers requests from a pool of threads and forks now and then, and checks every result. Each go
reports on it.
"""

import asyncio
import ctypes
import gc
import json
import os
import socket
import sys
import threading
import warnings

import sandbox
from protocol import await_go, tell

CLIENT_COUNT = 6
FILTERS = {
    "none": lambda: None,
    "ordinary": lambda: (sandbox.deny_write_execute(), sandbox.forbid("kill", "memfd_create")),
    "killing": lambda: sandbox.forbid("kill", "mmap", 3, 1),
    "refusing": lambda: sandbox.forbid("refuse", "madvise", 2, 16 | 2),
}

facts = {"answers": 0, "wrong": 0}
libc = ctypes.CDLL(None)
# Python takes address space 1 MiB at a time, so with full arenas any one object could cost that.
# These keep a nearly empty arena, and a leak of objects is seen in their count instead.
arena_keepers = [bytes(400) for _ in range(5000)][::1250]


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


async def handle(reader, writer):
    while line := await reader.readline():
        writer.write(b"%d\n" % fib(json.loads(line)))


def load(connection):
    answers, pace = connection.makefile("rb"), threading.Event()
    while not pace.wait(0.02):
        connection.sendall(b"10\n")
        facts["wrong"] += answers.readline() != b"55\n"
        facts["answers"] += 1


def check_child():
    if not (pid := os.fork()):
        os._exit(fib(10))
    facts["wrong"] += os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) != 55


def run_main_thread():
    """A signal must not cut its sleeps in C short."""
    for turn in range(10**9):
        facts["wrong"] += libc.usleep(5000) != 0
        if turn % 20 == 0:
            check_child()
        if asked.is_set():
            asked.clear()
            # Without a GIL only a collection frees a code object, and it may be long in coming.
            if sys.abiflags == "t":
                gc.collect()
            # It keeps up to 4,096 names alive, and each run of a script brings new ones.
            sys._clear_type_cache()
            left = [repr(callback) for callback in gc.callbacks]
            tell(**facts, left=left, blocks=sys.getallocatedblocks())


def listen():
    while True:
        await_go()
        asked.set()


warnings.simplefilter("ignore")
asked = threading.Event()
loop = asyncio.new_event_loop()
server = loop.run_until_complete(asyncio.start_server(handle, "127.0.0.1", 0))
threading.Thread(target=loop.run_forever, daemon=True).start()
for _ in range(CLIENT_COUNT):
    client = socket.create_connection(server.sockets[0].getsockname())
    threading.Thread(target=load, args=(client,), daemon=True).start()
threading.Thread(target=listen, daemon=True).start()
FILTERS[sys.argv[1]]()
tell()
run_main_thread()
